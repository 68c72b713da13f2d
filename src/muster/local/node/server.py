"""The kubelet's HTTPS port, where the API server comes for logs."""

import ssl
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path

from aiohttp import web

from muster.local.node.clock import now
from muster.local.node.logs import Selection
from muster.local.node.machine import NODE_ADDRESS
from muster.local.node.pods.container import NoLogError
from muster.local.node.pods.worker import PodWorker

FindPod = Callable[[str, str], PodWorker | None]


@asynccontextmanager
async def serving(pki: Path, find: FindPod) -> AsyncIterator[int]:
    """Serve on a free port, to clients that have a certificate from the cluster's authority."""

    async def logs(request: web.Request) -> web.StreamResponse:
        return await _send_log(request, find)

    application = web.Application()
    application.router.add_get("/containerLogs/{namespace}/{pod}/{container}", logs)
    application.router.add_route("*", "/{verb}{rest:.*}", _refuse)
    runner = web.AppRunner(
        application, access_log=None, handler_cancellation=True, shutdown_timeout=0.5
    )
    await runner.setup()
    try:
        await web.TCPSite(runner, NODE_ADDRESS, 0, ssl_context=_tls(pki)).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


def _tls(pki: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pki / "node.crt", pki / "node.key")
    context.load_verify_locations(pki / "ca.crt")
    context.verify_mode = ssl.CERT_REQUIRED
    return context


async def _send_log(request: web.Request, find: FindPod) -> web.StreamResponse:
    namespace, name, container = request.match_info.values()
    pod = find(namespace, name)
    try:
        if pod is None or container not in pod.containers:
            raise NoLogError("is waiting to start: ContainerCreating")
        log = pod.containers[container].log(previous=request.query.get("previous") == "true")
        selection = _selection(request.query)
    except NoLogError as error:
        raise web.HTTPBadRequest(text=f'container "{container}" in pod "{name}" {error}') from None
    except (ValueError, OverflowError) as error:
        raise web.HTTPBadRequest(text=f"the log options make no sense: {error}") from None
    response = web.StreamResponse(headers={"Content-Type": "text/plain"})
    with suppress(ConnectionError):
        await response.prepare(request)
        async with aclosing(log.read(selection)) as chunks:
            async for chunk in chunks:
                await response.write(chunk)
    return response


def _selection(query: Mapping[str, str]) -> Selection:
    since = datetime.fromisoformat(query["sinceTime"]) if "sinceTime" in query else None
    if "sinceSeconds" in query:
        since = now() - timedelta(seconds=int(query["sinceSeconds"]))
    return Selection(
        follow=query.get("follow") == "true",
        timestamps=query.get("timestamps") == "true",
        since=since,
        tail_lines=int(query["tailLines"]) if "tailLines" in query else None,
        limit_bytes=int(query["limitBytes"]) if "limitBytes" in query else None,
    )


async def _refuse(request: web.Request) -> web.StreamResponse:
    verb = request.match_info["verb"]
    raise web.HTTPBadRequest(text=f"{verb} is not supported by the local node; only logs are")
