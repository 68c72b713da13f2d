"""Egress for pods: the node proxies each of their outgoing TCP connections, as the user.

slirp4netns and pasta do the same through /dev/net/tun, which many machines keep from their users.
Here a firewall rule in the bridge's namespace diverts the connections to one socket of the node's.
"""

import asyncio
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from ipaddress import IPv4Address

from pyroute2.netlink.nfnetlink.nftsocket import Cmp, Meta
from pyroute2.nftables.expressions import genex, ipv4addr
from pyroute2.nftables.main import NFTables

from muster.local.node.machine import NODE_ADDRESS
from muster.local.node.sandboxes.addresses import GATEWAY, SUBNET
from muster.local.node.sandboxes.bridge import Bridge
from muster.local.node.sandboxes.sandbox import connected

SO_ORIGINAL_DST = 80
RESET_ON_CLOSE = struct.pack("ii", 1, 0)
CHUNK = 256 * 1024

Destination = Callable[[socket.socket], tuple[str, int]]
"""Where on the host's side a connection from a pod should go."""


async def divert(bridge: Bridge) -> socket.socket:
    """Redirect outgoing connections to a new socket.

    Raises OSError if the kernel cannot do that.
    """
    listener = await bridge.socket()
    listener.bind((str(GATEWAY), 0))
    listener.listen(socket.SOMAXCONN)
    await bridge.inside(lambda: _add_rules(listener.getsockname()[1]))
    return listener


async def serve(listener: socket.socket, destination: Destination) -> None:
    async with asyncio.TaskGroup() as relays:
        while True:
            try:
                inner, _ = await asyncio.get_running_loop().sock_accept(listener)
            except OSError:  # We have run out of file descriptors for now.
                await asyncio.sleep(0.1)
            else:
                relays.create_task(_relay(inner, destination))


def _add_rules(port: int) -> None:
    redirect_tcp = [
        genex("meta", {"dreg": 1, "key": Meta.NFT_META_L4PROTO}),
        genex("cmp", {"sreg": 1, "op": Cmp.NFT_CMP_EQ, "data": _value("B", socket.IPPROTO_TCP)}),
        genex("immediate", {"dreg": 1, "data": _value("!H", port)}),
        genex("redir", {"reg_proto_min": 1}),
    ]
    with NFTables() as firewall:
        firewall.table("add", name="pods")
        firewall.chain("add", table="pods", name="out", type="nat", hook="prerouting")
        for bound_for in ipv4addr(dst=str(SUBNET), op=Cmp.NFT_CMP_NEQ), ipv4addr(dst=str(GATEWAY)):
            firewall.rule("add", table="pods", chain="out", expressions=[bound_for, redirect_tcp])


def _value(layout: str, number: int) -> dict[str, object]:
    return {"attrs": [("NFTA_DATA_VALUE", struct.pack(layout, number))]}


async def _relay(inner: socket.socket, destination: Destination) -> None:
    with inner:
        try:
            with await connected(socket.socket(), *destination(inner)) as outer:
                async with asyncio.TaskGroup() as directions:
                    directions.create_task(_copy(inner, outer))
                    directions.create_task(_copy(outer, inner))
        except* OSError:
            # The pod already has its connection, and must not take a failure for a clean end.
            inner.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, RESET_ON_CLOSE)


def original_destination(inner: socket.socket) -> tuple[str, int]:
    port, packed = struct.unpack("!2xH4s8x", inner.getsockopt(socket.SOL_IP, SO_ORIGINAL_DST, 16))
    address = IPv4Address(packed)
    return NODE_ADDRESS if address == GATEWAY else str(address), port


async def _copy(source: socket.socket, sink: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    while chunk := await loop.sock_recv(source, CHUNK):
        await loop.sock_sendall(sink, chunk)
        await asyncio.sleep(0)  # Neither call yields to the event loop while both ends keep up.
    with suppress(OSError):
        sink.shutdown(socket.SHUT_WR)
