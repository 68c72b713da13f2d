"""Ending a Python process that lives on after its main thread has died of an exception.

Python exits only once its threads and exit handlers are done. JAX's handler waits five minutes for
the other ranks, which are waiting for this one. Such a process is made to exit with code 1, as it
was about to. A clean-up of the program's own, such as an upload, gets the pod's grace period.
"""

from __future__ import annotations

import os
import re
import signal
import threading
import time
from contextlib import suppress
from typing import Callable

from . import process_tree, ranks
from .options import Options
from .process_tree import Process
from .pythons import Pythons, Stack

_LOOK_SECONDS = 0.5
_LOOKS_BETWEEN_SWEEPS = 60
_SECONDS_FOR_PEERS = 2
_SECONDS_TO_EXIT = 5
_WAITS_FOR_PEERS = re.compile(r"/(jax/_src/distributed|torch/distributed/distributed_c10d)\.py$")
_SAVES = "/torch/distributed/checkpoint/"


class UncaughtExceptions:
    def __init__(self, options: Options, pythons: Pythons, say: Callable[[str], None]) -> None:
        self._options = options
        self._pythons = pythons
        self._say = say
        self._watched: set[int] = set()

    def start(self) -> None:
        threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        while True:
            for _ in range(_LOOKS_BETWEEN_SWEEPS):
                time.sleep(_LOOK_SECONDS)
                with suppress(Exception):
                    for pid in self._pythons.that_raised() - self._watched:
                        self._watched.add(pid)
                        threading.Thread(target=self._watch, args=[pid], daemon=True).start()
            self._pythons.forget_the_dead()

    def _watch(self, pid: int) -> None:
        with suppress(Exception):
            everyone = process_tree.with_descendants(process_tree.children())
            for process in (each for each in everyone if each.pid == pid):
                if why := self._await_reason_to_end(process):
                    self._say(f"process {pid} has failed, and {why}, so it is ended")
                    self._end(process)
        self._watched.discard(pid)

    def _await_reason_to_end(self, process: Process) -> str:
        """Return "" if the process ends by itself."""
        grace = self._options.grace_seconds
        due = time.monotonic() + grace if self._options.in_group else None
        was_waiting = False
        while self._outlives(process, _SECONDS_FOR_PEERS / 2):
            is_waiting = any(_waits_for_peers(each) for _, each in self._pythons.stacks([process]))
            if is_waiting and was_waiting:
                return "is only waiting for its peers"
            was_waiting = is_waiting
            if due is not None and time.monotonic() >= due:
                if any(rank.pid == process.pid for rank, _ in ranks.find(self._pythons)):
                    return f"has not exited within {grace:g} s"
                due = None
        return ""

    def _end(self, process: Process) -> None:
        if self._outlives(process, 0):
            os.kill(process.pid, signal.SIGHUP)  # The hook has made this exit with code 1.
        if self._outlives(process, _SECONDS_TO_EXIT):
            os.kill(process.pid, signal.SIGKILL)

    def _outlives(self, process: Process, seconds: float) -> bool:
        time.sleep(seconds)
        return process.pid in self._pythons.that_raised()


def _waits_for_peers(stack: Stack) -> bool:
    files = [frame.file for frame in stack.frames]
    return bool(files and _WAITS_FOR_PEERS.search(files[0])) and not any(_SAVES in f for f in files)
