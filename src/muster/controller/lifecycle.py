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

from muster.controller.operator import Operator
from muster.controller.options import Options
from muster.controller.telemetry.endpoints import serving
from muster.kube.client import Client
from muster.kube.kubeconfig import Config
from muster.kube.lease import Lease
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
        operator, lease = Operator(client, options), None
        client.transport.on_answer = partial(_record_response, operator, URL(server).authority)
        await stack.enter_async_context(
            serving(options, operator.metrics, operator.health, operator.is_ready)
        )
        if election := options.election:
            lease = Lease(
                await stack.enter_async_context(Client(config)),
                election.namespace or config.namespace,
                election.name,
                f"{socket.gethostname()}_{uuid.uuid4()}",
                election.timing,
            )
            client.transport.may_write = lease.is_held
            operator.metrics.follow_lease(election.name, lease.is_held)
            stack.push_async_callback(lease.release)
        stack.push_async_callback(_finish, operator)

        log.info("starting", server=server, namespace=options.namespace or "all")
        await _until_one_ends(operator.watch(), _lead(operator, lease))


def _record_response(operator: Operator, host: str, method: str, code: int) -> None:
    operator.metrics.request_answered(host, method, code)
    operator.health.request_answered()


async def _lead(operator: Operator, lease: Lease | None) -> None:
    if lease:
        log.info("waiting for the lease")
        await lease.acquire()
        log.info("leading")
    await _until_one_ends(
        operator.work(), operator.recorder.run(), *([lease.keep()] if lease else [])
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
