"""Pods in Linux namespaces: each has its own address, host name and view of the files."""

import asyncio
import os
import socket
import tempfile
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from muster.local.node.machine import NODE_ADDRESS
from muster.local.node.objects.container import Container
from muster.local.node.objects.pod import Pod
from muster.local.node.sandboxes import dns, egress, proxies, resolver
from muster.local.node.sandboxes.addresses import GATEWAY, SUBNET, Addresses
from muster.local.node.sandboxes.bridge import Bridge
from muster.local.node.sandboxes.names import DOMAIN, Names
from muster.local.node.sandboxes.sandbox import Confinement, Launch, Mount, connected
from muster.local.node.shim import linux
from muster.local.node.tasks import meanwhile

NAME_CACHE = Path("/var/run/nscd")


@dataclass(frozen=True)
class IsolatedSandbox:
    address: str
    namespaces: list[int]
    system_files: list[Mount]
    folder: Path
    bridge: Bridge
    on_close: ExitStack
    can_mount: bool = True

    @property
    def address_in_variables(self) -> str:
        return self.address

    @property
    def inherited(self) -> Mapping[str, str]:
        variables = proxies.moved_off_loopback(os.environ, str(GATEWAY))
        return proxies.bypassing(variables, [".svc", f".{DOMAIN}", str(SUBNET), resolver.HOST_NAME])

    async def share_loopback_port(self, port: int) -> None:
        listener = await self.bridge.socket_in_pod(self.namespaces)
        try:
            listener.bind((NODE_ADDRESS, port))
            listener.listen(socket.SOMAXCONN)
        except OSError:
            listener.close()
            raise
        relaying = asyncio.create_task(egress.serve(listener, lambda _: (NODE_ADDRESS, port)))
        relaying.add_done_callback(lambda _: listener.close())
        self.on_close.callback(relaying.cancel)

    def fit(self, container: Container, launch: Launch) -> Launch:
        scratch = tempfile.mkdtemp(prefix=f"{container.name}-", dir=self.folder)
        mounts = sorted([*self.system_files, *launch.mounts], key=_outermost_first)
        return replace(launch, mounts=mounts, confinement=Confinement(self.namespaces, scratch))

    def keep_in_memory(self, folder: Path) -> None:
        linux.mount("tmpfs", folder, kind="tmpfs")
        self.on_close.callback(linux.unmount, folder)

    async def connect(self, port: int) -> socket.socket:
        return await connected(await self.bridge.socket(), self.address, port)


@dataclass(frozen=True)
class IsolatedSandboxes:
    bridge: Bridge
    addresses: Addresses
    notices: Mapping[str, str]

    @asynccontextmanager
    async def open(self, pod: Pod, folder: Path) -> AsyncIterator[IsolatedSandbox]:
        async with (
            self.addresses.held_by(pod) as address,
            self.bridge.plugged_in(pod.hostname, address) as namespaces,
        ):
            files = _write_system_files(resolver.files_for(pod, address), folder / "etc")
            with ExitStack() as stack:
                yield IsolatedSandbox(str(address), namespaces, files, folder, self.bridge, stack)


@asynccontextmanager
async def isolated_sandboxes(names: Names) -> AsyncIterator[IsolatedSandboxes]:
    """Build the pods' network, and serve DNS and egress for it."""
    bridge, addresses, notices = Bridge(), Addresses(), {}
    await bridge.build()
    short_names = proxies.proxy_hosts(os.environ) | resolver.names_in_hosts_file()
    lookup = resolver.Resolver(names, addresses, resolver.ask_the_host, short_names).lookup
    async with AsyncExitStack() as stack:
        name_server = stack.enter_context(await bridge.socket(socket.SOCK_DGRAM))
        name_server.bind((str(GATEWAY), 53))
        await stack.enter_async_context(meanwhile(dns.serve(name_server, lookup)))
        try:
            way_out = stack.enter_context(await egress.divert(bridge))
        except OSError as error:
            notices["network"] = (
                "Pods reach each other but nothing else: this kernel offers no nftables redirect "
                f"({error.strerror}). MUSTER_NO_NAMESPACES=1 puts them in the host's network."
            )
        else:
            await stack.enter_async_context(
                meanwhile(egress.serve(way_out, egress.original_destination))
            )
        yield IsolatedSandboxes(bridge, addresses, notices)


def _outermost_first(mount: Mount) -> tuple[str, ...]:
    """A sort key that puts each mount after any that contains it. /var/run is a link to /run."""
    parts = Path(mount.target).parts
    return ("/", *parts[2:]) if parts[1:3] == ("var", "run") else parts


def _write_system_files(files: Mapping[str, str], folder: Path) -> list[Mount]:
    (folder / "empty").mkdir(parents=True)
    for name, text in files.items():
        (folder / name).write_text(text)
    mounts = [Mount(str(folder / name), f"/etc/{name}") for name in files]
    if NAME_CACHE.exists():  # The host's nscd would answer in place of the pod's resolver.
        mounts.append(Mount(str(folder / "empty"), str(NAME_CACHE)))
    return mounts
