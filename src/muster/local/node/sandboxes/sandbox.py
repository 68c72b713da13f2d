"""What a pod needs from the place where it runs."""

import asyncio
import socket
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from muster.local.node.objects.container import Container
from muster.local.node.objects.pod import Pod


@dataclass(frozen=True)
class Mount:
    source: str
    target: str
    read_only: bool = False
    ours: bool = True
    """False for a part of the host, in which we must create nothing."""
    if_present: bool = False
    """Mount it only to cover something that the container would otherwise see at `target`."""
    copy_on_write: bool = False
    """What the container changes in it goes with the container."""


@dataclass(frozen=True)
class Confinement:
    namespaces: list[int]
    """Open files: the pod's namespaces, for the container to join."""
    scratch: str
    """An empty folder, for whatever the container adds to the host's file system."""


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    variables: dict[str, str]
    folder: str
    mounts: list[Mount]
    confinement: Confinement | None = None


class Sandbox(Protocol):
    """One pod's place."""

    @property
    def address(self) -> str: ...

    @property
    def address_in_variables(self) -> str:
        """What stands for `status.podIP` until `fit` has seen it."""

    @property
    def inherited(self) -> Mapping[str, str]:
        """The user's own variables, as they must read in here."""

    @property
    def can_mount(self) -> bool: ...

    async def share_loopback_port(self, port: int) -> None:
        """Make this port of the host's 127.0.0.1 answer at the same address in here."""

    def fit(self, container: Container, launch: Launch) -> Launch:
        """Make a launch work here, or raise a `BlockedError`."""

    def keep_in_memory(self, folder: Path) -> None: ...

    async def connect(self, port: int) -> socket.socket:
        """Reach one of the pod's ports from outside it."""


class Sandboxes(Protocol):
    @property
    def notices(self) -> Mapping[str, str]:
        """What the user should know, one line under each name."""

    def open(self, pod: Pod, folder: Path) -> AbstractAsyncContextManager[Sandbox]: ...


async def connected(client: socket.socket, address: str, port: int) -> socket.socket:
    try:
        client.setblocking(False)
        await asyncio.get_running_loop().sock_connect(client, (address, port))
    except BaseException:
        client.close()
        raise
    return client
