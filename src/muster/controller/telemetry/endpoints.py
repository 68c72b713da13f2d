"""The operator's HTTP endpoints: /metrics, /healthz and /readyz."""

from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

import prometheus_client as prometheus
import structlog
from aiohttp import web

from muster.controller.options import Address, Options, explaining_bind_errors
from muster.controller.telemetry.health import Check, Health
from muster.controller.telemetry.metrics import Metrics

log = structlog.get_logger()


@asynccontextmanager
async def serving(
    options: Options, metrics: Metrics, health: Health, why_not_ready: Check
) -> AsyncIterator[None]:
    async def scrape(_: web.Request) -> web.Response:
        body = prometheus.generate_latest(metrics.registry)
        return web.Response(body=body, headers={"Content-Type": "text/plain; version=0.0.4"})

    async def liveness(_: web.Request) -> web.Response:
        if problem := health.problem():
            log.error(f"wedged: {problem}")
        return _probe_response(problem)

    async def readiness(_: web.Request) -> web.Response:
        return _probe_response(why_not_ready())

    # Each address serves only its own paths, so metrics bound to localhost stay private.
    routes: dict[Address | None, list[web.RouteDef]] = defaultdict(list)
    routes[options.metrics_address] += [web.get("/metrics", scrape)]
    routes[options.probe_address] += [web.get("/healthz", liveness), web.get("/readyz", readiness)]
    async with AsyncExitStack() as stack:
        for address in filter(None, routes):
            await stack.enter_async_context(_listening(address, routes[address]))
        yield


def _probe_response(problem: str | None) -> web.Response:
    return web.Response(status=503 if problem else 200, text=problem or "ok")


@asynccontextmanager
async def _listening(address: Address, routes: list[web.RouteDef]) -> AsyncIterator[None]:
    app, (host, port) = web.Application(), address
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        advice = "set --metrics-bind-address and --health-probe-bind-address to free ports, or to 0"
        with explaining_bind_errors(address, advice):
            await web.TCPSite(runner, host, port).start()
        log.info("listening", paths=[each.path for each in routes], port=runner.addresses[0][1])
        yield
    finally:
        await runner.cleanup()
