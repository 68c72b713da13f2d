"""Keeping the latest lines that may show progress, at a cost that a flood does not raise."""

from __future__ import annotations

import re
import threading
import time
from collections import deque
from typing import Callable, Iterator

REDRAW = b"\r"
"""The hint that keeps the lines of bars."""

_MOST_PIECES = 4096
_MOST_BYTES = 256 * 1024
_LONGEST_LINE = 2048
_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


class LineSampler:
    """The threads that relay output add to it, and the main thread takes from it."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._hint: bytes | None = None
        self._unfinished: dict[int, bytes] = {}
        self._pieces: deque[tuple[float, bytes]] = deque()
        self._size = 0
        self.waiting_since: float | None = None
        """When the first line since the last `take` came, even if it has been left out."""
        self._has_skipped = False
        self._keeping = threading.Lock()

    def begin(self, hint: bytes) -> None:
        """Keep only lines that have this text. So a rare step is found even in a flood."""
        self.take()
        self._hint, self._unfinished = hint, {}

    def stop(self) -> None:
        self._hint = None
        self.take()

    @property
    def has_lines(self) -> bool:
        return bool(self._pieces)

    def add(self, stream: int, chunk: bytes) -> None:
        if (hint := self._hint) is None:
            return
        data = self._unfinished.get(stream, b"") + chunk
        end = data.rfind(b"\n") + 1
        redraw = data.rfind(b"\r", end)
        # tqdm draws an inner bar after a newline, and only its next write shows it to be one.
        may_be_inner = hint == REDRAW and end > 0 and redraw <= end
        start = end - 1 if may_be_inner else max(end, redraw)
        self._unfinished[stream] = data[start : start + _LONGEST_LINE]
        # A line that is drawn in place ends only when the next one begins.
        if redraw >= 0 and not may_be_inner:
            end = len(data)
        if not end or (found := data.rfind(hint, 0, end)) < 0:
            return
        line_end = data.find(b"\n", found, end)
        end = min(end if line_end < 0 else line_end + 1, found + _LONGEST_LINE)
        with self._keeping:
            now, was_empty = time.monotonic(), not self._pieces
            if was_empty:
                self.waiting_since = now
            self._pieces.append((now, data[:end]))
            self._size += end
            while len(self._pieces) > (_MOST_PIECES if self._size <= _MOST_BYTES else 1):
                self._size -= len(self._pieces.popleft()[1])
                self._has_skipped = True
        if was_empty:
            self._wake()

    def take(self) -> tuple[Iterator[tuple[float, str]], bool]:
        """Return the lines with their times, latest first, and whether others were left out."""
        with self._keeping:
            pieces, has_skipped = list(self._pieces), self._has_skipped
            self._pieces.clear()
            self._size, self._has_skipped, self.waiting_since = 0, False, None
        return _lines(pieces, (self._hint or b"").strip()), has_skipped


def _lines(pieces: list[tuple[float, bytes]], hint: bytes) -> Iterator[tuple[float, str]]:
    for at, piece in reversed(pieces):
        for line in reversed(piece.splitlines()):
            if line and hint in line:
                text = line[:_LONGEST_LINE].decode("utf-8", "replace")
                yield at, _COLOURS.sub("", text) if "\x1b" in text else text
