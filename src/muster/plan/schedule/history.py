"""Deleting the finished runs that are beyond the schedule's history limits."""

from collections import defaultdict
from datetime import datetime

from muster.plan.schedule.draft import Draft
from muster.plan.schedule.observed import RunJob

MOST_REMEMBERED = 256


def prune(draft: Draft) -> None:
    active, finished = set(draft.active_runs()), defaultdict[str, list[RunJob]](list)
    for job in draft.jobs:
        if job.run not in active and not job.metadata.deleting:
            finished[job.run].append(job)

    # The status remembers failed runs, because the job that failed may be deleted before the rest.
    failed_runs = [name for name in draft.tracking.failed_runs if draft.jobs_of(name)]
    draft.tracking.failed_runs = failed_runs[-MOST_REMEMBERED:]

    def age(jobs: list[RunJob]) -> tuple[datetime, str]:
        return min(job.metadata.creation_timestamp or draft.stamp for job in jobs), jobs[0].run

    spec = draft.spec
    room = {False: spec.successful_jobs_history_limit, True: spec.failed_jobs_history_limit}
    for jobs in sorted(finished.values(), key=age, reverse=True):
        failed = jobs[0].run in failed_runs or any(job.result == "Failed" for job in jobs)
        room[failed] -= 1
        if room[failed] < 0 and not any(job.metadata.uid in draft.observed.awaited for job in jobs):
            for job in jobs:
                draft.delete(job)
            draft.confirm = True
