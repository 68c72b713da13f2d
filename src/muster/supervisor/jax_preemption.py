"""Not waiting for a JAX process that will never act on its SIGTERM.

JAX's preemption service catches SIGTERM, so that all ranks can agree on a step at which to save.
An eviction needs that. After a failure, a rank is missing, and the process would only wait out the
grace period. The service logs that it has caught the signal, which it cannot have done if the
program has put a handler of its own in its place.
"""

from __future__ import annotations

import os
import re
import signal
from contextlib import suppress
from typing import Callable

from . import process_tree

_CAUGHT = re.compile(rb"preemption_notifier\.cc:\d+\] SIGTERM caught")


class JaxPreemption:
    def __init__(self, is_stopping: Callable[[], bool], wake: Callable[[], None]) -> None:
        self._is_stopping = is_stopping
        self._wake = wake
        self._has_caught_signal = False

    def observe(self, stream: int, chunk: bytes) -> None:
        if self._is_stopping() and _CAUGHT.search(chunk):
            self._has_caught_signal = True
            self._wake()

    def advance(self, is_after_failure: bool) -> None:
        """The pod's own SIGTERM may come before the order that says why."""
        if not self._is_stopping():
            self._has_caught_signal = False
        elif self._has_caught_signal and is_after_failure:
            self._has_caught_signal = False
            for process in process_tree.with_descendants(process_tree.children()):
                if b"/jaxlib/" in process.read("maps"):
                    with suppress(OSError):
                        os.kill(process.pid, signal.SIGKILL)
