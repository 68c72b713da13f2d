"""A proxy on loopback, in front of the real API server, that goes wrong when a test tells it to.

`proxy.inject("watch", refuse(429))` fails the next watch. A fault is an async function that takes
an `Exchange` and returns the response.
"""

import asyncio
import json
import ssl
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace

import aiohttp
import msgspec
from aiohttp import web
from yarl import URL

from muster.kube import kubeconfig

ALWAYS = float("inf")


class Exchange:
    """One request on its way through."""

    def __init__(self, request, body, session, url):
        self.request, self.body, self._session, self._url = request, body, session, url
        self.path, self.query = url.path, dict(request.query)
        reading = "watch" if "watch" in self.query else "list" if "limit" in self.query else "get"
        self.verb = reading if request.method == "GET" else request.method.lower()
        self.code = None
        """The status code from the API server, whether or not the client received it."""

    @asynccontextmanager
    async def send(self):
        headers = {k: v for k, v in self.request.headers.items() if k in _PASSED_ON}
        url = self._url.with_query(self.query)
        sending = self._session.request(self.request.method, url, data=self.body, headers=headers)
        async with sending as answer:
            self.code = answer.status
            yield answer

    async def answer(self):
        """Pass the request on, and wait for the whole of the server's answer."""
        async with self.send() as answer:
            body = await answer.read()
        return web.Response(status=answer.status, body=body, content_type=answer.content_type)

    async def relay(self, split=lambda chunk: [chunk]):
        """Pass the request on, and the answer back as it comes."""
        async with self.send() as answer:
            headers = {k: v for k, v in answer.headers.items() if k in _PASSED_BACK}
            response = web.StreamResponse(status=answer.status, headers=headers)
            with suppress(ConnectionError):
                await response.prepare(self.request)
                async for chunk in answer.content.iter_any():
                    for piece in split(chunk):
                        await response.write(piece)
                        await asyncio.sleep(0)
        return response

    def hang_up(self):
        if self.request.transport:
            self.request.transport.abort()


_PASSED_ON = ("Content-Type", "Impersonate-User")
_PASSED_BACK = ("Content-Type", "Retry-After")


@dataclass
class _Rule:
    verb: str
    fault: object
    times: float
    when: object


class Proxy:
    """The proxy accepts only the cluster's certificates, and forwards requests as its admin."""

    def __init__(self, session, server, prefix):
        self.config = None
        """The configuration for a client that connects through the proxy."""
        self.exchanges = []
        self._session, self._server, self._prefix = session, server, prefix
        self._rules = []

    def inject(self, verb, fault, times=1, when=lambda exchange: True):
        """The verb is get, list, watch, post, put, patch, delete, or * for any."""
        self._rules.append(_Rule(verb, fault, times, when))

    def heal(self):
        self._rules.clear()

    def seen(self, verb):
        return [exchange for exchange in self.exchanges if exchange.verb == verb]

    def cut_watches(self):
        for exchange in self.seen("watch"):
            exchange.hang_up()

    async def handle(self, request):
        if not request.path.startswith(self._prefix + "/"):
            return web.Response(status=502, text="no such cluster")
        url = URL(self._server + request.rel_url.raw_path.removeprefix(self._prefix), encoded=True)
        exchange = Exchange(request, await request.read(), self._session, url)
        self.exchanges.append(exchange)
        try:
            return await self._fault_for(exchange)(exchange)
        except aiohttp.ClientError:  # The server is down, so the client gets a reset too.
            return await reset(exchange)

    def _fault_for(self, exchange):
        for rule in self._rules:
            if rule.times and rule.verb in (exchange.verb, "*") and rule.when(exchange):
                rule.times -= 1
                return rule.fault
        return Exchange.relay


@asynccontextmanager
async def proxy_for(plane, prefix=""):
    config, pki = kubeconfig.load(plane.kubeconfig), plane.kubeconfig.parent / "pki"
    front = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=pki / "ca.crt")
    front.verify_mode = ssl.CERT_REQUIRED
    front.load_cert_chain(pki / "apiserver.crt", pki / "apiserver.key")
    back = ssl.create_default_context(cafile=pki / "ca.crt")
    back.load_cert_chain(pki / "admin.crt", pki / "admin.key")
    connector = aiohttp.TCPConnector(ssl=back, limit=0)
    async with aiohttp.ClientSession(connector=connector) as session:
        proxy = Proxy(session, config.cluster.server, prefix)
        server = web.Server(proxy.handle, handler_cancellation=True, access_log=None)
        runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=front).start()
            address = f"https://127.0.0.1:{runner.addresses[0][1]}{prefix}"
            cluster = msgspec.structs.replace(config.cluster, server=address)
            proxy.config = replace(config, cluster=cluster)
            yield proxy
        finally:
            await runner.cleanup()


# Faults


def status(code, cause=None):
    details = {"details": {"causes": [{"reason": cause}]}} if cause else {}
    return {"kind": "Status", "code": code, "message": f"injected {code}", **details}


def refuse(code, retry_after=None):
    """Answer with an error, without passing the request on to the server."""
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return reply(json.dumps(status(code)), code, headers)


def reply(text, code=200, headers=None):
    async def fault(_):
        return web.Response(status=code, text=text, headers=headers)

    return fault


def error_event(code, cause=None):
    return reply(json.dumps({"type": "ERROR", "object": status(code, cause)}) + "\n")


def in_pieces(size):
    def split(chunk):
        return (chunk[start : start + size] for start in range(0, len(chunk), size))

    return lambda exchange: exchange.relay(split)


async def silence(exchange):
    """The socket stays open, and after the headers nothing comes."""
    await web.StreamResponse().prepare(exchange.request)
    await asyncio.Event().wait()


async def reset(exchange):
    exchange.hang_up()
    return web.Response()


def once_landed(fault):
    """The server carries the request out, and then the client meets the fault."""

    async def late(exchange):
        if exchange.verb != "watch":
            await exchange.answer()
        return await fault(exchange)

    return late


lose_reply = once_landed(reset)


class Gate:
    """Holds a request back, or its answer, until it is opened."""

    def __init__(self):
        self.reached, self._opened = asyncio.Event(), asyncio.Event()

    def open(self):
        self._opened.set()

    async def before(self, exchange):
        await self.wait()
        return await exchange.relay()

    async def after(self, exchange):
        response = await exchange.answer()
        await self.wait()
        return response

    async def wait(self):
        self.reached.set()
        await self._opened.wait()


@asynccontextmanager
async def tunnel_to(server):
    """An HTTP proxy that takes every CONNECT to `server`. Yields its URL and what it was asked."""
    asked, target = [], URL(server)

    async def pump(reader, writer):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                writer.write(data)
        writer.close()

    async def connect(reader, writer):
        asked.append((await reader.readuntil(b"\r\n\r\n")).decode())
        far_reader, far_writer = await asyncio.open_connection(target.host, target.port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

    async with await asyncio.start_server(connect, "127.0.0.1", 0) as listener:
        yield f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}", asked
