"""Waiting until the names of replaced pods lead to their new addresses."""

from __future__ import annotations

import socket
import threading
import time
from typing import Callable

_PAUSE_SECONDS = 0.1


class PeerWait:
    """Looks names up in a thread of its own, because a look-up cannot be interrupted."""

    def __init__(self, peers: dict[str, str], seconds: float, on_done: Callable[[], None]) -> None:
        # Pods that share the loopback, as on a local node without namespaces, have no names.
        self._left = [peer for peer in peers.items() if peer[1] != "127.0.0.1"]
        self._on_done = on_done
        self.deadline = time.monotonic() + seconds
        if self._left:
            threading.Thread(target=self._look_up, daemon=True).start()

    @property
    def is_over(self) -> bool:
        return not self._left or time.monotonic() >= self.deadline

    def cancel(self) -> None:
        self.deadline = 0

    def _look_up(self) -> None:
        while not self.is_over:
            if _resolves(*self._left[-1]):
                self._left.pop()
            else:
                time.sleep(_PAUSE_SECONDS)
        self._on_done()


def _resolves(name: str, address: str) -> bool:
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        return any(found[4][0] == address for found in socket.getaddrinfo(name, None, family))
    except (OSError, UnicodeError):
        return False
