"""Probes and hooks: acting on a container that is running."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import quote

from muster.local.node.objects.container import Action, Container, Endpoint, Probe
from muster.local.node.pods.environment import expand
from muster.local.node.pods.process import Process
from muster.local.node.sandboxes.sandbox import Sandbox


@dataclass(frozen=True)
class Prober:
    container: Container
    process: Process
    sandbox: Sandbox
    variables: Mapping[str, str]

    async def results(self, probe: Probe) -> AsyncIterator[bool]:
        """Run a probe repeatedly, and yield each result that has reached its threshold."""
        await asyncio.sleep(probe.initial_delay_seconds)
        last, streak = None, 0
        while True:
            try:
                passed = await asyncio.wait_for(self.perform(probe), probe.timeout_seconds)
            except TimeoutError:
                passed = False
            streak = streak + 1 if passed == last else 1
            last = passed
            if streak >= (probe.success_threshold if passed else probe.failure_threshold):
                yield passed
            await asyncio.sleep(probe.period_seconds)

    async def perform(self, action: Action) -> bool:
        """Run a probe or hook once, and return whether it succeeded.

        For gRPC, we only open the port.
        """
        try:
            if action.exec:
                return await self.process.execute(self._argv(action, action.exec.command)) == 0
            if action.http_get:
                return 200 <= await self._http_status(action.http_get) < 400
            if endpoint := action.tcp_socket or action.grpc:
                (await self.sandbox.connect(self._port(endpoint))).close()
            if action.sleep:
                await asyncio.sleep(action.sleep.seconds)
        except (OSError, ValueError, LookupError):
            return False
        return True

    def _argv(self, action: Action, command: list[str]) -> list[str]:
        """The kubelet expands `$(NAME)` in probes, but not in hooks."""
        is_probe = isinstance(action, Probe)
        return [expand(word, self.variables) for word in command] if is_probe else command

    def _port(self, endpoint: Endpoint) -> int:
        if isinstance(endpoint.port, int):
            return endpoint.port
        return {port.name: port.container_port for port in self.container.ports}[endpoint.port]

    async def _http_status(self, endpoint: Endpoint) -> int:
        port = self._port(endpoint)
        tls = _unverified_tls() if endpoint.scheme == "HTTPS" else None
        reader, writer = await asyncio.open_connection(
            sock=await self.sandbox.connect(port), ssl=tls, server_hostname="" if tls else None
        )
        headers = {"Host": f"{self.sandbox.address}:{port}", "Connection": "close"}
        headers |= {header.name.title(): header.value for header in endpoint.http_headers}
        path = quote(endpoint.path.removeprefix("/"), safe="/?&=%:,+")
        lines = [f"GET /{path} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
        with closing(writer):
            writer.write("\r\n".join([*lines, "", ""]).encode())
            return int((await reader.readline()).split()[1])


def _unverified_tls() -> ssl.SSLContext:
    """A TLS context that verifies nothing, like the one that the kubelet uses for probes."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context
