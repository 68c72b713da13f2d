"""The endpoint's life: every replica listens, and only the leader answers."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, asynccontextmanager

import structlog
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from muster.controller.cache.store import Cache
from muster.controller.clock import wall_clock
from muster.controller.options import Address, explaining_bind_errors
from muster.controller.supervisors.callers import Callers
from muster.controller.supervisors.endpoint import Endpoint
from muster.controller.supervisors.exchange import Exchange
from muster.controller.supervisors.tokens import TokenVerifier
from muster.kube.client import Client
from muster.kube.kubeconfig import Config

log = structlog.get_logger()

BACKLOG = 8192
"""After a failover, all supervisors connect at once. The kernel may allow fewer."""
SYNC_LOOK_SECONDS = 0.1
FORGET_SECONDS = 60
_CODES = (200, 204, 400, 401, 403, 404, 405, 408, 413, 429, 500, 503)


class Channel(Collector):
    def __init__(self, cache: Cache, exchange: Exchange, verifier: TokenVerifier) -> None:
        self._exchange = exchange
        self._verifier = verifier
        self._callers = Callers(verifier)
        self.endpoint = Endpoint(cache, exchange, self._callers)

    async def lead(self, holds_lease: Callable[[], bool], has_synced: Callable[[], bool]) -> None:
        """Answer supervisors until cancelled, and then send them off to find the next leader."""
        self.endpoint.is_leading = holds_lease
        try:
            # Supervisors are refused until the caches have synced, which must not count as silence.
            self._exchange.listening_since = wall_clock()
            while not has_synced():
                await asyncio.sleep(SYNC_LOOK_SECONDS)
                self._exchange.listening_since = wall_clock()
            while True:
                await asyncio.sleep(FORGET_SECONDS)
                self._callers.forget_expired()
        finally:
            self.endpoint.is_leading = lambda: False
            self.endpoint.connections.close_all()

    def collect(self) -> Iterator[Metric]:
        endpoint, connections = self.endpoint, self.endpoint.connections
        answers = CounterMetricFamily(
            "muster_supervisor_requests", "Answers to supervisors", labels=["code"]
        )
        for code in _CODES:
            answers.add_metric([str(code)], endpoint.answers[code])
        yield answers
        yield GaugeMetricFamily(
            "muster_supervisors_connected", "Pods that have a connection", connections.pods
        )
        yield CounterMetricFamily(
            "muster_supervisor_connections_dropped", "Closed for a limit", connections.dropped
        )
        yield GaugeMetricFamily(
            "muster_supervisor_keys_failing",
            "1 while the cluster's public keys cannot be read",
            self._verifier.is_failing,
        )


@asynccontextmanager
async def open_channel(
    address: Address, config: Config, cache: Cache, exchange: Exchange
) -> AsyncIterator[Channel]:
    # With a client of its own, a read of the keys never waits behind a wide job's writes.
    async with Client(config) as client, aclosing(TokenVerifier(client)) as verifier:
        channel, (host, port) = Channel(cache, exchange, verifier), address
        connections, loop = channel.endpoint.connections, asyncio.get_running_loop()
        advice = "set --supervisor-bind-address to a free port, or to 0"
        with explaining_bind_errors(address, advice):
            server = await loop.create_server(connections, host, port, backlog=BACKLOG)
        log.info("listening for supervisors", port=server.sockets[0].getsockname()[1])
        try:
            yield channel
        finally:
            server.close()
            connections.close_all()
