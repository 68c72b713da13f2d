"""An index of the cached jobs by the schedule that created them."""

from collections import defaultdict
from collections.abc import Callable

from muster.api.objects import StoredJob
from muster.controller.keys import schedule_of
from muster.controller.reconciler import ObjectKey
from muster.model.job_result import ending_of
from muster.plan.observed import Ref
from muster.plan.schedule.observed import RunJob


class RunJobIndex:
    def __init__(self, enqueue: Callable[[ObjectKey], None]) -> None:
        self._enqueue = enqueue
        self._jobs: dict[ObjectKey, dict[Ref, RunJob]] = defaultdict(dict)

    def of(self, schedule: ObjectKey) -> list[RunJob]:
        return list(self._jobs.get(schedule, {}).values())

    def schedules(self) -> set[ObjectKey]:
        """Return each schedule that has jobs, even if the schedule itself has been deleted."""
        return set(self._jobs)

    def job_changed(self, kind: str, old: StoredJob | None, new: StoredJob | None) -> None:
        before = None
        if old and (key := schedule_of(old)):
            before = self._jobs[key].pop((kind, old.metadata.name), None)
            if not self._jobs[key]:
                del self._jobs[key]
            if not new or schedule_of(new) != key:
                self._enqueue(key)
        if new and (key := schedule_of(new)):
            after = RunJob(kind, new.metadata, *ending_of(new))
            self._jobs[key][kind, new.metadata.name] = after
            if not before or _relevant_fields(before) != _relevant_fields(after):
                self._enqueue(key)


def _relevant_fields(job: RunJob) -> object:
    return job.result, job.has_finalizer, job.run, job.metadata.deleting, job.metadata.controller
