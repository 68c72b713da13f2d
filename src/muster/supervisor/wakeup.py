"""Waking a thread that waits, from another thread or from a signal."""

from __future__ import annotations

import os
import select
from contextlib import suppress


class Wakeup:
    def __init__(self) -> None:
        self._source, self.sink = os.pipe()
        os.set_blocking(self._source, False)
        os.set_blocking(self.sink, False)

    def set(self) -> None:
        with suppress(BlockingIOError):
            os.write(self.sink, b"\0")

    def wait(self, seconds: float | None, or_readable: int | None = None) -> bool:
        """Wait until woken, or for so long. Return True if the other file has become readable."""
        files = [self._source] if or_readable is None else [self._source, or_readable]
        ready = select.select(files, [], [], None if seconds is None else max(seconds, 0))[0]
        if self._source in ready:
            os.read(self._source, 4096)
        return or_readable in ready
