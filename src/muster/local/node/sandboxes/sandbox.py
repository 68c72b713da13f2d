"""The interface of a pod's sandbox, and the description of a process to launch in it."""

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
    """True if the container's changes to the mount are discarded when it ends."""


@dataclass(frozen=True)
class Confinement:
    namespaces: list[int]
    """File descriptors of the pod's namespaces, for the container to join."""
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
    """The network and file system in which one pod runs."""

    @property
    def address(self) -> str: ...

    @property
    def address_in_variables(self) -> str:
        """The value of `status.podIP` in the downward API, which `fit` may rewrite."""

    @property
    def inherited(self) -> Mapping[str, str]:
        """The user's environment variables, adapted to this sandbox."""

    @property
    def can_mount(self) -> bool: ...

    async def share_loopback_port(self, port: int) -> None:
        """Make this port of the host's 127.0.0.1 answer at the same address inside the sandbox."""

    def fit(self, container: Container, launch: Launch) -> Launch:
        """Adapt a launch to this sandbox, or raise a `BlockedError`."""

    def keep_in_memory(self, folder: Path) -> None: ...

    async def connect(self, port: int) -> socket.socket:
        """Reach one of the pod's ports from outside it."""


class Sandboxes(Protocol):
    @property
    def notices(self) -> Mapping[str, str]:
        """One-line notices for the user, by name."""

    def open(self, pod: Pod, folder: Path) -> AbstractAsyncContextManager[Sandbox]: ...


async def connected(client: socket.socket, address: str, port: int) -> socket.socket:
    try:
        client.setblocking(False)
        await asyncio.get_running_loop().sock_connect(client, (address, port))
    except BaseException:
        client.close()
        raise
    return client
