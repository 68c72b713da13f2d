"""Bounding the endpoint's connections, so that no caller can use up its files or its memory.

A connection is anonymous until it has carried a valid token, and then belongs to that token's pod.
At each limit the oldest connection is closed and not the newest, because pods can share an address,
and a supervisor shows its token as soon as it has connected.
"""

import asyncio
import logging
import resource
from collections.abc import Awaitable, Callable
from contextlib import suppress

from aiohttp import web

MOST_FOR_A_POD = 4
MOST_ANONYMOUS = 1024
MOST_ANONYMOUS_FOR_AN_ADDRESS = 256
ANONYMOUS_SECONDS = 5
IDLE_SECONDS = 75
MOST_FILES = 2**20
FILES_FOR_OTHER_WORK = 256

Connection = web.RequestHandler
Groups = dict[str, list[Connection]]


class Connections(web.Server):
    def __init__(self, handler: Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]) -> None:
        # aiohttp would log each malformed request, and quote the header that may hold a token.
        silent = logging.Logger("supervisors", logging.CRITICAL + 1)
        super().__init__(
            handler,
            handler_cancellation=True,
            access_log=None,
            logger=silent,
            keepalive_timeout=IDLE_SECONDS,
            lingering_time=1,
            max_line_size=1024,
            max_field_size=4096,
            max_headers=32,
            read_bufsize=16 * 1024,
            auto_decompress=False,
        )
        self.dropped = 0
        """How many connections have been closed for a limit."""
        self._capacity = _allow_many_files() - FILES_FOR_OTHER_WORK
        self._anonymous: dict[Connection, tuple[str, asyncio.TimerHandle]] = {}
        self._pod_of: dict[Connection, str] = {}
        self._by_address: Groups = {}
        self._by_pod: Groups = {}

    @property
    def pods(self) -> int:
        return len(self._by_pod)

    def connection_made(self, handler: Connection, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        address = (transport.get_extra_info("peername") or ("",))[0]
        deadline = asyncio.get_running_loop().call_later(ANONYMOUS_SECONDS, self._drop, handler)
        self._anonymous[handler] = address, deadline
        self._join(self._by_address, address, handler, MOST_ANONYMOUS_FOR_AN_ADDRESS)
        if len(self._anonymous) > min(MOST_ANONYMOUS, self._capacity - len(self._pod_of)):
            self._drop(next(iter(self._anonymous)))

    def connection_lost(self, handler: Connection, exc: BaseException | None = None) -> None:
        self._forget(handler)
        super().connection_lost(handler, exc)

    def assign(self, connection: Connection, uid: str) -> None:
        is_open = connection in self._anonymous or connection in self._pod_of
        if is_open and self._pod_of.get(connection) != uid:
            self._forget(connection)
            self._pod_of[connection] = uid
            self._join(self._by_pod, uid, connection, MOST_FOR_A_POD)

    def close_all(self) -> None:
        for connection in [*self._anonymous, *self._pod_of]:
            self._close(connection)

    def _join(self, groups: Groups, name: str, connection: Connection, most: int) -> None:
        group = groups.setdefault(name, [])
        group.append(connection)
        if len(group) > most:
            self._drop(group[0])

    def _drop(self, connection: Connection) -> None:
        self.dropped += 1
        self._close(connection)

    def _close(self, connection: Connection) -> None:
        self._forget(connection)
        # An orderly close would wait for a caller that does not read its answers.
        if connection.transport:
            connection.transport.abort()

    def _forget(self, connection: Connection) -> None:
        if connection in self._anonymous:
            address, deadline = self._anonymous.pop(connection)
            deadline.cancel()
            _leave(self._by_address, address, connection)
        elif connection in self._pod_of:
            _leave(self._by_pod, self._pod_of.pop(connection), connection)


def _leave(groups: Groups, name: str, connection: Connection) -> None:
    groups[name].remove(connection)
    if not groups[name]:
        del groups[name]


def _allow_many_files() -> int:
    """Each supervisor holds a connection, and a process often starts with a limit of 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, MOST_FILES)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
