"""The command's Python processes: giving them `python_hook.py`, and reading their stacks."""

from __future__ import annotations

import os
import re
import signal
import threading
import time
from contextlib import suppress
from typing import NamedTuple

from .process_tree import Process
from .python_hook import PATH_WAS_EMPTY, RAISED, SIGNAL_FROM_LAST, name_of_process_folder

ANSWERED, STOPPED, IN_KERNEL, SILENT = "Answered", "Stopped", "InKernel", "Silent"

_ANSWER_SECONDS = 2
_CHECK_SECONDS = 0.02
_STALE_SECONDS = 10
_LONGEST_DUMP = 256 * 1024
_FRAME = re.compile(r'^  File "([ -~]*)", line (\d{1,9}|\?\?\?) in ([ -~]*)$', re.MULTILINE)


class Frame(NamedTuple):
    file: str
    line: int
    function: str


class Stack(NamedTuple):
    state: str
    frames: tuple[Frame, ...] = ()
    """The innermost comes first."""


class Pythons:
    def __init__(self, parent_folder: str) -> None:
        # The supervisor's own folder is read-only, and its other modules must not be importable.
        self._folder = os.path.join(parent_folder, f".muster-{os.urandom(6).hex()}")
        self._files = os.path.join(self._folder, "processes")
        with suppress(OSError):  # Without /proc, no process registers.
            self._files = os.path.join(self._folder, name_of_process_folder())
        with open(os.path.join(os.path.dirname(__file__), "python_hook.py"), "rb") as file:
            self._hook = file.read()
        self._asking = threading.Lock()

    def add_hook(self, variables: dict[bytes, bytes]) -> None:
        """Call this for each attempt, because the last may have emptied /dev/shm."""
        with suppress(OSError):  # If nothing can be written there, the command has no hook.
            os.makedirs(self._files, exist_ok=True)
            with open(hook := os.path.join(self._folder, "sitecustomize.py"), "wb") as file:
                file.write(self._hook)
            if not variables.get(b"PYTHONPATH"):
                open(os.path.join(self._folder, PATH_WAS_EMPTY), "wb").close()
            # The command may change to another user.
            for path, mode in ((self._folder, 0o755), (hook, 0o644), (self._files, 0o1777)):
                os.chmod(path, mode)
            folders = os.fsencode(self._folder), variables.get(b"PYTHONPATH")
            variables[b"PYTHONPATH"] = b":".join(filter(None, folders))

    def remove_hook(self) -> None:
        for folder, _, names in os.walk(self._folder, topdown=False):
            with suppress(OSError):
                for name in names:
                    os.remove(os.path.join(folder, name))
                os.rmdir(folder)

    def is_registered(self, process: Process) -> bool:
        return self._file_of(process) is not None

    def that_raised(self) -> set[int]:
        """The ids of the processes that live on after an uncaught exception."""
        names = (name for name in self._names() if name.endswith(RAISED))
        return {int(name[: -len(RAISED)]) for name in names if _is_locked(f"{self._files}/{name}")}

    def forget_the_dead(self) -> None:
        """Each Python process leaves a file, and a data loader starts new ones for every epoch."""
        for path in (f"{self._files}/{name}" for name in self._names()):
            with suppress(OSError):
                if time.time() - os.path.getmtime(path) > _STALE_SECONDS and not _is_locked(path):
                    os.remove(path)

    def stacks(self, processes: list[Process]) -> list[tuple[Process, Stack]]:
        """Ask these processes at once. One that ends meanwhile is left out."""
        found: dict[int, Stack] = {}
        asked: set[int] = set()
        left = processes
        with self._asking:
            deadline = time.monotonic() + _ANSWER_SECONDS
            while left and time.monotonic() < deadline:
                # A process that cannot be asked now may only be starting a thread or a child.
                asked.update(each.pid for each in left if each.pid not in asked and self._ask(each))
                time.sleep(_CHECK_SECONDS)
                for each in left:
                    if each.pid in asked and (stack := self._answer(each)):
                        found[each.pid] = stack
                left = [each for each in left if each.pid not in found and self.is_registered(each)]
        found.update((each.pid, _why_silent(each)) for each in left)
        return [(each, found[each.pid]) for each in processes if each.pid in found]

    def _ask(self, process: Process) -> bool:
        """Without its handler, the signal would kill the process."""
        path, status, number = self._file_of(process), process.status(), _signal()
        if path is None or not status.has("SigCgt", number) or status.state in "Tt":
            return False
        if status.has("SigBlk", number):
            return False  # Another thread would take the signal, and write its own stack.
        try:
            os.truncate(path, 0)
            if not status.has("ShdPnd", number):
                os.kill(process.pid, number)
        except OSError:
            return False
        return True

    def _answer(self, process: Process) -> Stack | None:
        if (path := self._file_of(process)) is None:
            return None
        with suppress(OSError):
            # The signal is blocked for as long as its handler is writing.
            if os.path.getsize(path) and not process.status().has("SigBlk", _signal()):
                with open(path, encoding="ascii", errors="replace") as file:
                    frames = _FRAME.findall(file.read(_LONGEST_DUMP))
                return Stack(ANSWERED, tuple(_frame(*each) for each in frames))
        return None

    def _file_of(self, process: Process) -> str | None:
        path = f"{self._files}/{process.pid}"
        return next(filter(_is_locked, (path, path + RAISED)), None)

    def _names(self) -> list[str]:
        try:
            return os.listdir(self._files)
        except OSError:
            return []


def _signal() -> int:
    return signal.SIGRTMAX - SIGNAL_FROM_LAST


def _frame(file: str, line: str, function: str) -> Frame:
    return Frame(file[-200:], int(line) if line.isdigit() else 0, function[:80])


def _why_silent(process: Process) -> Stack:
    return Stack({"T": STOPPED, "t": STOPPED, "D": IN_KERNEL}.get(process.status().state, SILENT))


def _is_locked(path: str) -> bool:
    try:
        file = os.open(path, os.O_WRONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    except OSError:
        return False
    try:
        os.lockf(file, os.F_TEST, 0)
    except OSError as error:
        return isinstance(error, (PermissionError, BlockingIOError))
    finally:
        os.close(file)
    return False
