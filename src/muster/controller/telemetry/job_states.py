"""Gauges of the jobs in each phase. Each change updates the counts, so a scrape is cheap."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import product
from typing import Annotated

import msgspec
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from muster.api.objects import ObjectCondition, StoredJob, View
from muster.controller.clock import Clock
from muster.controller.reconciler import ObjectKey
from muster.controller.telemetry.time_spent import UnfinishedJobs
from muster.kinds.registry import KINDS
from muster.plan.state.phase import PUBLIC_PHASES, Phase, public_phase

LOOP_FAILURES = 3
LOOP_WINDOW = timedelta(minutes=30)


class _Failure(View, frozen=True):
    time: Annotated[datetime, msgspec.Meta(tz=True)]
    role: str = ""
    index: int = 0
    attempt: int = 0


class _Status(View, frozen=True):
    conditions: tuple[ObjectCondition, ...] = ()
    failures: tuple[_Failure, ...] = ()

    @property
    def phase(self) -> Phase:
        return public_phase({each.type for each in self.conditions if each.status == "True"})

    @property
    def looping_since(self) -> datetime | None:
        """When the latest `LOOP_FAILURES` failures of one replica, or of whole attempts, began.

        Several replicas that fail together, once, are not a restart loop.
        """
        by_replica = defaultdict(list)
        for each in self.failures:
            by_replica[each.role, each.index].append(each.time)
        by_attempt = {each.attempt: each.time for each in self.failures}
        series = [sorted(times) for times in (*by_replica.values(), by_attempt.values())]
        firsts = (times[-LOOP_FAILURES] for times in series if len(times) >= LOOP_FAILURES)
        return max(firsts, default=None)


class JobStateCollector(Collector):
    def __init__(self, clock: Clock) -> None:
        self._now = clock
        self._phases: dict[ObjectKey, Phase] = {}
        self._counts: Counter[tuple[str, Phase]] = Counter()
        self._looping_since: dict[ObjectKey, datetime] = {}
        self._time_spent = UnfinishedJobs()

    def job_changed(self, kind: str, old: StoredJob | None, new: StoredJob | None) -> None:
        job = new or old
        if not job or kind not in KINDS:
            return
        key = ObjectKey(kind, job.metadata.namespace, job.metadata.name)
        self._looping_since.pop(key, None)
        self._time_spent.remove(key)
        if before := self._phases.pop(key, None):
            self._counts[kind, before] -= 1
        if new:
            status = _read(new)
            self._phases[key] = phase = status.phase
            self._counts[kind, phase] += 1
            if not phase.finished:
                self._time_spent.add(key, new)
            is_active = not phase.finished and phase is not Phase.SUSPENDED
            if is_active and (since := status.looping_since):
                self._looping_since[key] = since

    def unfinished(self) -> list[ObjectKey]:
        return [key for key, phase in self._phases.items() if not phase.finished]

    def collect(self) -> Iterator[GaugeMetricFamily]:
        jobs = GaugeMetricFamily("muster_jobs", "Jobs, by state", labels=["kind", "state"])
        for kind, phase in product(KINDS, PUBLIC_PHASES):
            jobs.add_metric((kind, phase.value), self._counts[kind, phase])
        yield jobs

        lately = self._now() - LOOP_WINDOW
        keys = (key for key, since in self._looping_since.items() if since > lately)
        looping = GaugeMetricFamily(
            "muster_jobs_in_restart_loop",
            "Unfinished jobs that keep failing",
            labels=["job_namespace", "kind"],
        )
        for group, count in Counter((key.namespace, key.kind) for key in keys).items():
            looping.add_metric(group, count)
        yield looping
        yield from self._time_spent.collect(self._now())


def _read(job: StoredJob) -> _Status:
    try:
        return msgspec.json.decode(job.status, type=_Status)
    except msgspec.ValidationError:
        return _Status()
