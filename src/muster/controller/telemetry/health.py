"""Whether the operator is wedged: stuck in a way that a restart would cure.

A restart does not bring an API server back, so time in which that is silent counts against no
pass. Most tasks need no check here, because the death of any one of them ends the process.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from muster.controller.dependencies.watches import Lookout, Place
from muster.controller.keys import JobKey
from muster.kube.queue import WorkQueue

# A request may wait its turn behind several rounds of others that each take a minute to time out.
WEDGED_SECONDS = 600
# Even an idle operator hears from the server more often than this, as it renews its watches.
AWAY_SECONDS = 120

_passing: ContextVar[JobKey | None] = ContextVar("passing", default=None)


class Health:
    def __init__(self, queue: WorkQueue[JobKey], lookouts: Mapping[Place, Lookout]) -> None:
        self._queue = queue
        self._lookouts = lookouts
        self._progress: dict[JobKey, float] = {}
        """When each pass that is under way began, or last had an answer."""
        self._queue_moved: float | None = None
        """None on a standby, whose queue is meant to stand still."""
        self._last_answer = self._answering_since = time.monotonic()

    def complaint(self) -> str | None:
        return self._stuck_pass() or self._stuck_queue() or self._dead_lookout()

    def expect_passes(self) -> None:
        self._queue_moved = time.monotonic()

    @contextmanager
    def passing(self, key: JobKey) -> Iterator[None]:
        token = _passing.set(key)
        self._progress[key] = time.monotonic()
        try:
            yield
        finally:
            _passing.reset(token)
            del self._progress[key]
            self.expect_passes()

    def request_answered(self) -> None:
        """To be called in the task that made the request."""
        now = time.monotonic()
        if now - self._last_answer > AWAY_SECONDS:
            self._answering_since = now
        self._last_answer = now
        if (key := _passing.get()) and key in self._progress:
            self._progress[key] = now

    def _stuck_pass(self) -> str | None:
        for key, progress in self._progress.items():
            if self._last_answer - max(progress, self._answering_since) > WEDGED_SECONDS:
                return f"the pass over {key.kind} {key.namespace}/{key.name} makes no progress"
        return None

    def _stuck_queue(self) -> str | None:
        if self._queue_moved is None or self._progress:
            return None
        seconds = min(self._queue.longest_wait(), time.monotonic() - self._queue_moved)
        return "jobs are due, and no pass begins" if seconds > WEDGED_SECONDS else None

    def _dead_lookout(self) -> str | None:
        dead = (place for place, lookout in self._lookouts.items() if lookout.task.done())
        return next((f"the watch on {each.kind.kind} dependencies has died" for each in dead), None)
