"""Where supervisors' reports wait for a reconcile, and its orders wait for the supervisors."""

import asyncio
from collections.abc import Callable, Mapping
from datetime import datetime

from msgspec.structs import replace

from muster.api.supervision import Order, Report
from muster.controller.cache.job_cache import JobCache
from muster.controller.cache.store import Cache
from muster.controller.clock import Clock, wall_clock
from muster.controller.reconciler import ObjectKey
from muster.controller.supervisors.progress import ProgressTurns
from muster.controller.supervisors.questions import Questions
from muster.plan.observed import Supervisors

# Each reconcile goes through all of a job's pods, so one for each burst of reports would make a
# restart's cost grow with the square of the job's width.
PATIENCE_SECONDS_FOR_EACH_POD = 0.001
SHORTEST_PATIENCE_SECONDS, LONGEST_PATIENCE_SECONDS = 0.02, 5
MOST_REPORTED_LOGS = 256
"""A job's further logs are read from their kubelets, if they are needed."""


class Exchange:
    """Both are kept in a job's `JobCache`, and are dropped with the pod that they belong to."""

    def __init__(
        self,
        cache: Cache,
        enqueue: Callable[[ObjectKey], None],
        enqueue_after: Callable[[ObjectKey, float], None],
        now: Clock = wall_clock,
    ) -> None:
        self.progress = ProgressTurns(cache, now, enqueue_after, self._wake)
        self.questions = Questions(self._wake)
        self.listening_since: datetime | None = None
        """The leader sets this when its endpoint begins to take reports."""
        self._cache = cache
        self._enqueue = enqueue
        self._enqueue_after = enqueue_after
        self._waiting: dict[str, asyncio.Future[None]] = {}

    # The reconciler's side

    def observe(self, key: ObjectKey) -> Supervisors:
        return Supervisors(self._cache.job_cache(key).reports, self.listening_since)

    def give(self, key: ObjectKey, orders: Mapping[str, Order]) -> None:
        """Call this only once the status that the orders follow from is stored."""
        if not orders:
            return
        job_cache = self._cache.job_cache(key)
        before, job_cache.orders = job_cache.orders, dict(orders)
        job_cache.unconfirmed = {
            uid for uid, order in orders.items() if not _confirms(job_cache.reports.get(uid), order)
        }
        for uid, order in orders.items():
            old = before.get(uid)
            if old is None or (old.attempt, old.verb) != (order.attempt, order.verb):
                self._wake(uid)

    # The endpoint's side. `uid` is that of a cached pod of the job.

    def report(self, key: ObjectKey, uid: str, report: Report) -> None:
        """Reports may arrive twice, or out of order."""
        self.questions.hear(uid, report)
        report = replace(report, quiet=None, stacks=None)
        job_cache = self._cache.job_cache(key)
        reports, order = job_cache.reports, job_cache.orders.get(uid)
        if uid in reports and report.position <= reports[uid].position:
            return
        reports[uid] = _set_log_aside(job_cache, uid, report)
        if order is None or not _is_expected(report, order):
            self._enqueue(key)
            return
        if _confirms(report, order):
            job_cache.unconfirmed.discard(uid)
        # While others have yet to do as they were told, this report is unlikely to change the plan.
        self._enqueue_after(key, _patience(len(job_cache.orders)) if job_cache.unconfirmed else 0)

    def order_for(self, key: ObjectKey, uid: str) -> Order | None:
        job_cache = self._cache.find_job_cache(key)
        return job_cache.orders.get(uid) if job_cache else None

    async def wait_for_change(self, uid: str, seconds: float) -> None:
        """Wait until the pod's order changes, a later call for it waits, or the time is up."""
        self._wake(uid)
        loop = asyncio.get_running_loop()
        changed = self._waiting[uid] = loop.create_future()
        timer = loop.call_later(seconds, self._wake, uid)
        try:
            await changed
        finally:
            timer.cancel()
            if self._waiting.get(uid) is changed:
                del self._waiting[uid]

    def _wake(self, uid: str) -> None:
        if (changed := self._waiting.get(uid)) and not changed.done():
            changed.set_result(None)


def _set_log_aside(job_cache: JobCache, uid: str, report: Report) -> Report:
    """A log is large, and is needed only if a plan asks about it."""
    logs, end = job_cache.reported_logs, report.exit
    logs.pop(uid, None)
    if end is None or end.log is None:
        return report
    if not end.log or len(logs) < MOST_REPORTED_LOGS:
        logs[uid] = report.attempt, end.log
    return replace(report, exit=replace(end, log=None))


def _is_expected(report: Report, order: Order) -> bool:
    """Any end is expected of a command that is being stopped, since its peers are stopping too."""
    return order.verb == "stop" or (order.verb == "run" and report.state == "running")


def _confirms(report: Report | None, order: Order) -> bool:
    if report is None or report.attempt < order.attempt:
        return False
    return order.verb == "run" or report.state == "stopped"


def _patience(pods: int) -> float:
    seconds = PATIENCE_SECONDS_FOR_EACH_POD * pods
    return min(max(seconds, SHORTEST_PATIENCE_SECONDS), LONGEST_PATIENCE_SECONDS)
