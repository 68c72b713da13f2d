"""Relaying the command's output to the container's log, and showing it to observers."""

from __future__ import annotations

import fcntl
import os
import select
import termios
import threading
import time
from contextlib import suppress
from typing import Callable

_PIPE_BYTES = 256 * 1024
_F_SETPIPE_SZ = 1031
_LARGEST_PIPE = 1024 * 1024
_REDRAW_SECONDS = 5

Observer = Callable[[int, bytes], None]
"""It gets the stream's number and each chunk, once that has been relayed. It must be quick."""


class Output:
    """The command's standard output and error. They last for all attempts."""

    def __init__(self) -> None:
        self.observers: list[Observer] = []
        self._streams = [_Stream(1, self._observe)]
        # If both lead to one place, only a single pipe keeps the order between them.
        if not os.path.sameopenfile(1, 2):
            self._streams.append(_Stream(2, self._observe))
        self.stdout, self.stderr = self._streams[0].inlet, self._streams[-1].inlet

    def drain(self) -> None:
        """Relay all that has been written so far."""
        for stream in self._streams:
            stream.drain()

    def end_lines(self) -> None:
        """A runtime keeps a line out of the log until it has ended, or the container has."""
        for stream in self._streams:
            stream.end_line()

    def begin_attempt(self, marker: bytes) -> None:
        self.drain()
        self.end_lines()
        _write(1, marker)

    def say(self, text: str) -> None:
        self.end_lines()
        _write(2, f"muster: {text}\n".encode())

    def _observe(self, stream: int, chunk: bytes) -> None:
        for observer in self.observers:
            observer(stream, chunk)


class _Stream:
    """Has a thread of its own. If the log is slow, the command waits, as it would unsupervised."""

    def __init__(self, target: int, observe: Observer) -> None:
        self._target = target
        self._observe = observe
        self._outlet, self.inlet = _terminal_like(target) if os.isatty(target) else _pipe()
        os.set_blocking(self._outlet, False)
        self._copying = threading.Lock()
        self._is_in_line = False
        self._end_line_at: float | None = None
        """A progress bar never ends its line, so the container's log would never show it."""
        threading.Thread(target=self._run, daemon=True).start()

    def drain(self) -> None:
        # The limit is for a process that the command has left behind, and that still writes.
        left = _LARGEST_PIPE
        with self._copying:
            while left > 0 and (copied := self._copy()):
                left -= copied

    def end_line(self) -> None:
        if self._is_in_line:
            _write(self._target, b"\n")
        self._is_in_line, self._end_line_at = False, None

    def _run(self) -> None:
        while True:
            due = self._end_line_at
            select.select([self._outlet], [], [], due and max(due - time.monotonic(), 0))
            # If this thread ended, the command would block on a full pipe.
            with self._copying, suppress(Exception):
                self._copy()
                if self._end_line_at and self._end_line_at <= time.monotonic():
                    self.end_line()

    def _copy(self) -> int:
        try:
            chunk = os.read(self._outlet, _PIPE_BYTES)
        except BlockingIOError:
            return 0
        _write(self._target, chunk)
        self._is_in_line = not chunk.endswith(b"\n")
        if (line := chunk.rfind(b"\n") + 1) > 0:
            self._end_line_at = None
        if self._end_line_at is None and chunk.find(b"\r", line) >= 0:
            self._end_line_at = time.monotonic() + _REDRAW_SECONDS
        self._observe(self._target, chunk)
        return len(chunk)


def _pipe() -> tuple[int, int]:
    outlet, inlet = os.pipe()
    with suppress(OSError):
        fcntl.fcntl(inlet, _F_SETPIPE_SZ, _PIPE_BYTES)
    return outlet, inlet


def _terminal_like(terminal: int) -> tuple[int, int]:
    outlet, inlet = os.openpty()
    settings = termios.tcgetattr(terminal)
    settings[1] &= ~termios.OPOST  # The real terminal will add the carriage returns.
    termios.tcsetattr(inlet, termios.TCSANOW, settings)
    fcntl.ioctl(inlet, termios.TIOCSWINSZ, fcntl.ioctl(terminal, termios.TIOCGWINSZ, bytes(8)))
    return outlet, inlet


def _write(target: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(target, rest) :]
        except BlockingIOError:
            select.select([], [target], [])
        except OSError:
            return  # Nobody reads the log any more, which is no reason to end the command.
