"""Metrics of where jobs' time goes. They are sums of what `muster why` shows for each job."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

import msgspec
from prometheus_client.core import GaugeMetricFamily

from muster.api.objects import StoredJob, View
from muster.api.time_spent import TimeSpent, Timing
from muster.controller.reconciler import ObjectKey
from muster.model.time_spent import TimeBreakdown, breakdown, is_usable, total

# Unlike the fields of `status.timeSpent`, none of these includes another, so they can be summed.
ACTIVITIES = ("initial_wait", "later_wait", "starting", "productive", "redone", "recovering")


def by_activity(spent: TimeBreakdown) -> dict[str, float]:
    return {name: getattr(spent, f"{name}_seconds") for name in ACTIVITIES}


class _Tracking(View, frozen=True):
    timing: Timing | None = None


class _Status(View, frozen=True):
    time_spent: TimeSpent | None = None
    tracking: _Tracking = _Tracking()


class UnfinishedJobs:
    """These are gauges, because a stall turns time that seemed productive into recovery."""

    def __init__(self) -> None:
        self._jobs: dict[ObjectKey, tuple[TimeSpent, Timing]] = {}

    def remove(self, key: ObjectKey) -> None:
        self._jobs.pop(key, None)

    def add(self, key: ObjectKey, job: StoredJob) -> None:
        try:
            status = msgspec.json.decode(job.status, type=_Status)
        except msgspec.ValidationError:
            return
        spent, timing = status.time_spent, status.tracking.timing
        if spent and timing and is_usable(spent, timing):
            self._jobs[key] = spent, timing

    def collect(self, now: datetime) -> Iterator[GaugeMetricFamily]:
        seconds = GaugeMetricFamily(
            "muster_unfinished_jobs_seconds",
            "The time that unfinished jobs have spent so far",
            labels=["job_namespace", "activity"],
        )
        goodput = GaugeMetricFamily(
            "muster_unfinished_jobs_goodput_ratio",
            "The productive share of unfinished jobs' time since their first start",
            labels=["job_namespace"],
        )
        by_namespace = defaultdict[str, list[TimeBreakdown]](list)
        for key, (spent, timing) in self._jobs.items():
            by_namespace[key.namespace].append(breakdown(spent, timing, now))
        for namespace, jobs in by_namespace.items():
            together = total(jobs)
            for activity, value in by_activity(together).items():
                seconds.add_metric((namespace, activity), value)
            if together.goodput is not None:
                goodput.add_metric((namespace,), together.goodput)
        yield from (seconds, goodput)
