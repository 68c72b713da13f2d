"""Keeping the latest lines that may show progress, at a cost that a flood does not raise."""

from __future__ import annotations

import re
import threading
import time
from collections import deque
from typing import Callable

_MOST_PIECES = 64
_LONGEST_PIECE = 8 * 1024
_MOST_LINES = 64
_LONGEST_LINE = 2048
_LINE_END = re.compile(b"[\r\n]")


class LineSampler:
    """The threads that relay output add to it, and the main thread takes from it."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self._wake = wake
        self._hint: bytes | None = None
        self._unfinished: dict[int, bytes] = {}
        self._pieces: deque[tuple[float, bytes]] = deque(maxlen=_MOST_PIECES)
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
        self._unfinished[stream] = data[max(end, redraw) :][:_LONGEST_LINE]
        if redraw >= 0:  # A line that is drawn in place ends only when the next one begins.
            end = len(data)
        if not end or (found := data.rfind(hint, 0, end)) < 0:
            return
        line_end = data.find(b"\n", found, end)
        end = min(end if line_end < 0 else line_end + 1, found + _LONGEST_LINE)
        piece = data[max(end - _LONGEST_PIECE, 0) : end]
        if is_cut := end > _LONGEST_PIECE:
            piece = _LINE_END.split(piece, maxsplit=1)[-1]
        with self._keeping:
            was_empty = not self._pieces
            self._has_skipped |= is_cut or len(self._pieces) == _MOST_PIECES
            self._pieces.append((time.monotonic(), piece))
        if was_empty:
            self._wake()

    def take(self) -> tuple[list[tuple[float, str]], bool]:
        """Return the lines with their monotonic times, and whether others had to be left out."""
        with self._keeping:
            pieces, has_skipped = list(self._pieces), self._has_skipped
            self._pieces.clear()
            self._has_skipped = False
        hint = (self._hint or b"").strip()
        lines: list[tuple[float, bytes]] = []
        while pieces and len(lines) <= _MOST_LINES:
            at, piece = pieces.pop()
            lines[:0] = [(at, line) for line in piece.splitlines() if line and hint in line]
        texts = [(at, x[:_LONGEST_LINE].decode(errors="replace")) for at, x in lines[-_MOST_LINES:]]
        return texts, has_skipped or len(lines) > _MOST_LINES
