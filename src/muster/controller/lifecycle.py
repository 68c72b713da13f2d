"""Starting the operator, leader election, and graceful shutdown."""

import asyncio
import socket
import uuid
from collections.abc import Coroutine
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any

import structlog
from yarl import URL

from muster.controller.obstacles.reporting import Obstacles
from muster.controller.operator import Operator
from muster.controller.options import Options
from muster.controller.supervisors.channel import Channel, open_channel
from muster.controller.telemetry.endpoints import serving
from muster.install.leases import lease_metadata
from muster.kube.client import Client
from muster.kube.kubeconfig import Config
from muster.kube.lease import Lease
from muster.kube.lease_thread import ThreadedLease, lease_in_thread
from muster.kube.pacing import RateLimit

log = structlog.get_logger()

FINISH_SECONDS = 5


async def operate(config: Config, options: Options, stop: asyncio.Event) -> None:
    """Run jobs until `stop` is set, then finish the writes that are under way."""
    await _until_one_ends(stop.wait(), _operate(config, options))
    log.info("stopped")


async def _operate(config: Config, options: Options) -> None:
    rate, server = options.queries_per_second, config.cluster.server
    async with AsyncExitStack() as stack:
        rate_limit = RateLimit(rate, options.burst) if rate else None
        client = await stack.enter_async_context(Client(config, rate_limit=rate_limit))
        # An unreachable server is retried, but credentials that cannot be loaded are fatal.
        await client.transport.credentials.current()
        # This client is never busy, and may write on a standby too.
        own_client = await stack.enter_async_context(Client(config))
        operator, lease, election = Operator(client, options), None, options.election
        client.transport.on_answer = partial(_record_response, operator, URL(server).authority)
        obstacles = Obstacles(operator, options, client, own_client)
        await stack.enter_async_context(
            serving(options, operator.metrics, operator.health, obstacles.why_not_ready)
        )
        channel = None
        if address := options.supervisor_address:
            opening = open_channel(address, config, operator.cache, operator.supervisors)
            channel = await stack.enter_async_context(opening)
            operator.metrics.registry.register(channel)
        if election:
            identity = f"{socket.gethostname()}_{uuid.uuid4()}"
            metadata = lease_metadata(identity, options.namespace or "", options.kinds)
            place = election.namespace or config.namespace, election.name
            terms = *place, identity, election.timing, metadata
            lease = await stack.enter_async_context(
                lease_in_thread(config, lambda its: Lease(its, *terms), client.transport.on_refusal)
            )
            client.transport.may_write = lease.is_held
            operator.metrics.follow_lease(election.name, lease.is_held)
            stack.push_async_callback(lease.release)
        stack.push_async_callback(_finish, operator)

        log.info("starting", server=server, namespace=options.namespace or "all")
        work = [operator.watch(), _lead(operator, lease, channel), *obstacles.tasks()]
        if not options.namespace:
            work.append(operator.metrics.by_namespace.follow_namespaces(client))
        await _until_one_ends(*work)


def _record_response(operator: Operator, host: str, method: str, code: int) -> None:
    operator.metrics.request_answered(host, method, code)
    operator.health.request_answered()


async def _lead(operator: Operator, lease: ThreadedLease | None, channel: Channel | None) -> None:
    if lease:
        log.info("waiting for the lease")
        await lease.acquire()
        log.info("leading")
    # The channel starts first, so that the first reconciles know that supervisors are heard.
    holds_lease = lease.is_held if lease else lambda: True
    answering = [channel.lead(holds_lease, operator.is_ready)] if channel else []
    await _until_one_ends(
        *answering, operator.work(), operator.recorder.run(), *([lease.keep()] if lease else [])
    )


async def _finish(operator: Operator) -> None:
    log.info("stopping")
    with suppress(TimeoutError):
        await asyncio.wait_for(operator.finish(), FINISH_SECONDS)


async def _until_one_ends(*work: Coroutine[Any, Any, object]) -> None:
    tasks = [asyncio.create_task(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
