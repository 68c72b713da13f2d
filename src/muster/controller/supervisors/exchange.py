"""Where supervisors' reports wait for a reconcile, and its orders wait for the supervisors."""

import asyncio
from collections.abc import Callable, Mapping
from datetime import datetime

from muster.api.supervision import Order, Report
from muster.controller.cache.store import Cache
from muster.controller.reconciler import ObjectKey
from muster.plan.observed import Supervisors


class Exchange:
    """Both are kept in a job's `JobCache`, and are dropped with the pod that they belong to."""

    def __init__(self, cache: Cache, enqueue: Callable[[ObjectKey], None]) -> None:
        self.listening_since: datetime | None = None
        """The leader sets this when its endpoint begins to take reports."""
        self._cache = cache
        self._enqueue = enqueue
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
        for uid, order in orders.items():
            old = before.get(uid)
            if old is None or (old.attempt, old.verb) != (order.attempt, order.verb):
                self._wake(uid)

    # The endpoint's side. `uid` is that of a cached pod of the job.

    def report(self, key: ObjectKey, uid: str, report: Report) -> None:
        """Reports may arrive twice, or out of order."""
        reports = self._cache.job_cache(key).reports
        if uid not in reports or reports[uid].position < report.position:
            reports[uid] = report
            self._enqueue(key)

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
