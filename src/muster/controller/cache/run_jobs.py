"""The jobs that each schedule has made, as the caches have them."""

from collections import defaultdict
from collections.abc import Callable

from muster.api.objects import StoredJob
from muster.controller.keys import JobKey, schedule_of
from muster.model.job_result import ending_of
from muster.plan.observed import Ref
from muster.plan.schedule.draft import RunJob


class RunJobs:
    def __init__(self, wake: Callable[[JobKey], None]) -> None:
        self._wake = wake
        self._jobs: dict[JobKey, dict[Ref, RunJob]] = defaultdict(dict)

    def of(self, schedule: JobKey) -> list[RunJob]:
        return list(self._jobs.get(schedule, {}).values())

    def schedules(self) -> set[JobKey]:
        """Whether or not they are still there themselves."""
        return set(self._jobs)

    def job_changed(self, kind: str, old: StoredJob | None, new: StoredJob | None) -> None:
        before = None
        if old and (key := schedule_of(old)):
            before = self._jobs[key].pop((kind, old.metadata.name), None)
            if not self._jobs[key]:
                del self._jobs[key]
            if not new or schedule_of(new) != key:
                self._wake(key)
        if new and (key := schedule_of(new)):
            now = RunJob(kind, new.metadata, *ending_of(new))
            self._jobs[key][kind, new.metadata.name] = now
            if not before or _gist(before) != _gist(now):
                self._wake(key)


def _gist(job: RunJob) -> object:
    return job.result, job.held, job.run, job.metadata.deleting, job.metadata.controller
