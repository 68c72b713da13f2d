"""The end of this attempt's output, for the termination message and for the operator."""

from __future__ import annotations

import json
import threading
import time
from collections import deque

# The operator searches this much for an error. With the rest, a report must stay within 64 KiB.
_KEPT_BYTES = 48 * 1024
_MOST_JSON_BYTES = 50 * 1024
_SAME_TIME_SECONDS = 0.001
# The kubelet takes this much of a log for a termination message.
_TAIL_BYTES, _TAIL_LINES = 2048, 80


class LogEnd:
    def __init__(self) -> None:
        self._chunks: deque[tuple[float, int, bytes]] = deque()
        self._size = 0
        self._keeping = threading.Lock()

    def add(self, stream: int, chunk: bytes) -> None:
        with self._keeping:
            self._chunks.append((time.time(), stream, chunk[-_KEPT_BYTES:]))
            self._size += min(len(chunk), _KEPT_BYTES)
            while self._size - len(self._chunks[0][2]) >= _KEPT_BYTES:
                self._size -= len(self._chunks.popleft()[2])

    def clear(self) -> None:
        with self._keeping:
            self._chunks.clear()
            self._size = 0

    def tail(self) -> bytes:
        end = b"".join(text for _, text in self._runs_of_lines())[-_TAIL_BYTES:]
        return b"\n".join(end.split(b"\n")[-_TAIL_LINES - end.endswith(b"\n") :])

    def for_report(self) -> tuple[tuple[float, str], ...]:
        runs: list[tuple[float, str]] = []
        room = _MOST_JSON_BYTES
        for written, data in reversed(self._runs_of_lines()):
            text = data.decode(errors="replace")
            size = len(json.dumps([written, text])) + 2
            is_cut = size > room
            while text and size > room:
                text = text[len(text) // 8 + 1 :]
                size = len(json.dumps([written, text])) + 2
            if text:
                runs.append((written, text))
                room -= size
            if is_cut:
                break
        return tuple(reversed(runs))

    def _runs_of_lines(self) -> list[tuple[float, bytes]]:
        """As in a container's log, a line of one stream is never broken by the other stream."""
        with self._keeping:
            chunks = list(self._chunks)
        runs: list[tuple[float, bytearray]] = []
        unfinished: dict[int, bytearray] = {}
        for written, stream, chunk in chunks:
            lines, newline, rest = chunk.rpartition(b"\n")
            if newline:
                if not runs or written - runs[-1][0] > _SAME_TIME_SECONDS:
                    runs.append((round(written, 4), bytearray()))
                runs[-1][1].extend(unfinished.pop(stream, b"") + lines + newline)
            unfinished.setdefault(stream, bytearray()).extend(rest)
        runs += [(chunks[-1][0], rest) for rest in unfinished.values() if rest]
        return [(written, bytes(text)) for written, text in runs]
