"""The pods' network: a bridge in a namespace of its own, and a veth pair from it to each pod.

The node stays in the host's network, with the API server. But namespaces belong to threads, so one
thread lives with the bridge; and a socket that it makes stays there, whichever thread then uses it.
"""

import asyncio
import os
import socket
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from ipaddress import IPv4Address
from pathlib import Path
from typing import TypeVar

from pyroute2 import IPRoute, NetlinkError

from muster.local.node.sandboxes.addresses import GATEWAY, SUBNET
from muster.local.node.shim import linux

T = TypeVar("T")

BRIDGE = "pods"
POD_NAMESPACES = ("net", "uts", "ipc")


class Bridge:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "bridge")

    async def build(self) -> None:
        await self.inside(_build)

    async def inside(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        except NetlinkError as error:
            raise OSError(error.code, os.strerror(error.code)) from error

    async def socket_in_pod(self, namespaces: list[int]) -> socket.socket:
        made = await self.inside(lambda: _socket_in(namespaces[POD_NAMESPACES.index("net")]))
        made.setblocking(False)
        return made

    async def socket(self, kind: socket.SocketKind = socket.SOCK_STREAM) -> socket.socket:
        made = await self.inside(lambda: socket.socket(socket.AF_INET, kind))
        made.setblocking(False)
        return made

    @asynccontextmanager
    async def plugged_in(self, hostname: str, address: IPv4Address) -> AsyncIterator[list[int]]:
        """Create a pod's namespaces and connect them to the bridge.

        Yields them as file descriptors.
        """
        veth = f"pod{address.packed.hex()}"
        namespaces: list[int] = []
        try:
            await self.inside(lambda: _plug_in(hostname, address, veth, namespaces))
            yield namespaces
        finally:
            # The kernel would delete the veth pair with the namespace, but too late for the next
            # pod at this address.
            await self.inside(lambda: _unplug(veth, namespaces))


def _build() -> None:
    linux.unshare(linux.NEW_NET)
    with IPRoute() as links:
        links.link("add", ifname=BRIDGE, kind="bridge", address=_hardware_address(GATEWAY))
        _bring_up(links, BRIDGE, GATEWAY)


def _plug_in(hostname: str, address: IPv4Address, veth: str, namespaces: list[int]) -> None:
    home = _open_namespace("net")
    try:
        linux.unshare(linux.NEW_NET | linux.NEW_UTS | linux.NEW_IPC)
        namespaces += map(_open_namespace, POD_NAMESPACES)
        socket.sethostname(hostname)
        with IPRoute() as links:
            far_end = {"ifname": veth, "net_ns_fd": home}
            links.link(
                "add", ifname="eth0", kind="veth", address=_hardware_address(address), peer=far_end
            )
            _bring_up(links, "eth0", address)
            links.route("add", dst="default", gateway=str(GATEWAY))
    finally:
        linux.join(home)
        os.close(home)
    with IPRoute() as links:
        bridge = socket.if_nametoindex(BRIDGE)
        links.link("set", index=socket.if_nametoindex(veth), master=bridge, state="up")


def _socket_in(network: int) -> socket.socket:
    home = _open_namespace("net")
    try:
        linux.join(network)
        return socket.socket()
    finally:
        linux.join(home)
        os.close(home)


def _unplug(veth: str, namespaces: list[int]) -> None:
    with IPRoute() as links, suppress(OSError, NetlinkError):
        links.link("del", index=socket.if_nametoindex(veth))
    for namespace in namespaces:
        os.close(namespace)


def _bring_up(links: IPRoute, name: str, address: IPv4Address) -> None:
    index = socket.if_nametoindex(name)
    # An IPv6 address that is only link-local would be offered to peers, and lead nowhere.
    with suppress(OSError):
        Path(f"/proc/sys/net/ipv6/conf/{name}/disable_ipv6").write_text("1")
    links.addr("add", index=index, address=str(address), prefixlen=SUBNET.prefixlen)
    links.link("set", index=index, state="up")
    links.link("set", index=socket.if_nametoindex("lo"), state="up")


def _hardware_address(address: IPv4Address) -> str:
    """Derive the MAC address from the IP, so that peers' ARP caches hold for a replacement pod."""
    return (b"\x02\x00" + address.packed).hex(":")


def _open_namespace(kind: str) -> int:
    return os.open(f"/proc/thread-self/ns/{kind}", os.O_RDONLY)
