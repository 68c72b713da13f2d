"""Keeping the samples of progress, and giving jobs turns at having them written to their status.

A sample causes no reconcile. It books its job the next free turn, and there are only so many turns
in a second. So the more jobs report, the less often each is written.
"""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime
from math import inf
from typing import Any

from muster.api.progress_sample import Sample
from muster.api.status import Status
from muster.controller.cache.progress_cache import ProgressCache
from muster.controller.cache.store import Cache
from muster.controller.clock import Clock
from muster.controller.reconciler import ObjectKey
from muster.model.job import Job
from muster.plan.actions import Plan
from muster.plan.observed import ProgressReports

SECONDS_BETWEEN_WRITES = 10
TURNS_PER_SECOND = 8
MOST_WRITES_PER_SECOND = 9
"""Turns that a busy operator has missed must not all be taken at once."""
POLL_SECONDS = 5
LEAD_SECONDS = 0.5
"""A supervisor is asked for a fresh sample this long before its job's turn."""
WARNINGS_AT_ONCE = 4
"""After this many new warnings, a pod gets one in every `SECONDS_BETWEEN_WRITES`."""
PATIENCE_SECONDS_FOR_EACH_POD = 0.001
"""All ranks tend to diverge together, and one reconcile should do for many of them."""


class ProgressTurns:
    def __init__(
        self,
        cache: Cache,
        now: Clock,
        enqueue_after: Callable[[ObjectKey, float], None],
        end_poll: Callable[[str], None],
    ) -> None:
        self._cache = cache
        self._now: Callable[[], float] = lambda: now().timestamp()
        self._enqueue_after = enqueue_after
        self._end_poll = end_poll
        self._booked: list[int] = []
        """The turns that are booked, in order. Each is a Unix time times `TURNS_PER_SECOND`."""
        self._taken = deque([-inf], maxlen=MOST_WRITES_PER_SECOND)

    # The endpoint's side

    def report(self, key: ObjectKey, uid: str, sample: Sample | None) -> float:
        """Return how long the pod's poll may be held. Most pods are never hurried."""
        job = self._cache.job_cache(key).progress
        if sample and _has_new_warning(job, uid, sample) and not self._may_warn(job, uid):
            return POLL_SECONDS  # The supervisor's next report has the warning again.
        may_take_over = sample is not None and self._keep(key, job, uid, sample)
        seconds = (job.turn or 0) - LEAD_SECONDS - self._now()
        if seconds > LEAD_SECONDS and (uid == job.source or may_take_over):
            return seconds
        return POLL_SECONDS if uid == job.source else inf

    def _may_warn(self, job: ProgressCache, uid: str) -> bool:
        """A new warning is written at once, so a pod must not have one in every report."""
        now = self._now()
        until = max(job.warned_until.get(uid, now), now) + SECONDS_BETWEEN_WRITES
        if until > now + WARNINGS_AT_ONCE * SECONDS_BETWEEN_WRITES:
            return False
        job.warned_until[uid] = until
        return True

    def _keep(self, key: ObjectKey, job: ProgressCache, uid: str, sample: Sample) -> bool:
        """Return True if the pod has just begun to report, and so may come to speak for the job."""
        if not sample.follows(before := job.samples.get(uid)):
            return False
        is_urgent = _has_new_warning(job, uid, sample)
        job.samples[uid] = sample
        if is_urgent:
            self._enqueue_after(key, min(PATIENCE_SECONDS_FOR_EACH_POD * len(job.samples), 5))
        if job.source is None or not sample.shows_progress:
            return False
        is_first = not (before and before.run_name == sample.run_name and before.shows_progress)
        if is_first or job.source in ("", uid):
            job.has_news = True
            if job.turn is None:
                self._enqueue_after(key, self._book(job) - self._now())
        return is_first

    # The reconciler's side

    def observe(self, key: ObjectKey, stored: Job[Any] | None) -> ProgressReports:
        job, now = self._cache.job_cache(key).progress, self._now()
        if job.not_before is None:
            # The previous leader may have written the status a moment ago.
            job.not_before = _next_write(now) if stored and stored.status.progress else now
        if job.turn is not None and job.turn <= now and not job.is_due:
            is_full = len(self._taken) == MOST_WRITES_PER_SECOND and now - self._taken[0] <= 1
            if is_full:
                job.not_before = now + 1
                self._book(job)
            else:
                job.is_due = True
                self._taken.append(now)
        job.has_news = False
        job.warned_until = {uid: until for uid, until in job.warned_until.items() if until > now}
        return ProgressReports(job.samples, job.is_due)

    def settle(self, key: ObjectKey, decided: Plan[Status]) -> datetime | None:
        """Call this once the plan's status is stored. Return the time of the job's next turn."""
        job = self._cache.job_cache(key).progress
        was_due, has_new_source = job.is_due, decided.progress_from not in (job.source, "", None)
        job.source = decided.progress_from
        if was_due:
            job.turn, job.is_due = None, False
            if decided.status:
                job.not_before = _next_write(self._now())
        if job.source is None:
            job.turn = None
        elif job.turn is None and (job.has_news or (has_new_source and not was_due)):
            self._book(job)
        if job.source and has_new_source:
            self._end_poll(job.source)
        return None if job.turn is None else datetime.fromtimestamp(job.turn, UTC)

    def _book(self, job: ProgressCache) -> float:
        booked, now = self._booked, self._now()
        del booked[: bisect_left(booked, int(now * TURNS_PER_SECOND))]
        wanted = int(max(now, job.not_before or now) * TURNS_PER_SECOND)
        start = bisect_left(booked, wanted)
        # Up to the first free turn, each booked turn is one more than the one before it.
        ahead = bisect_right(
            range(len(booked) - start), wanted, key=lambda n: booked[start + n] - n
        )
        booked.insert(start + ahead, wanted + ahead)
        job.turn = (wanted + ahead) / TURNS_PER_SECOND
        return job.turn


def _has_new_warning(job: ProgressCache, uid: str, sample: Sample) -> bool:
    before = job.samples.get(uid)
    is_different = sample.warnings not in (None, before and before.warnings)
    return is_different and sample.follows(before)


def _next_write(last_write: float) -> float:
    """A turn's time is rounded down, so this is one turn later than it need be."""
    return last_write + SECONDS_BETWEEN_WRITES + 1 / TURNS_PER_SECOND
