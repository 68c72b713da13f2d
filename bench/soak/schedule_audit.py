"""Check a schedule's record: no tick ran twice or vanished, and no runs overlapped under Forbid."""

from collections.abc import Iterator
from itertools import combinations
from math import inf

from bench.soak import audit
from bench.soak.record import Record
from bench.soak.schedules import ScheduleScript


def violations(script: ScheduleScript, record: Record) -> Iterator[str]:
    for check in (_at_most_once, _none_lost, _forbid_held):
        yield from (f"{script.name}: {violation}" for violation in check(script, record))
    schedule = record.schedules[script.name]
    for tick in sorted(schedule.jobs):
        check_job = audit.leftovers if tick in schedule.cancelled else audit.violations
        for job in script.run(tick):
            yield from check_job(job, record)


def _at_most_once(script: ScheduleScript, record: Record) -> Iterator[str]:
    schedule = record.schedules[script.name]
    for tick, jobs in sorted(schedule.jobs.items()):
        if tick not in schedule.started:
            yield f"tick {tick} has jobs, but the status never showed it as started"
        for name in sorted(jobs):
            if (times := len(record.creations[name])) > 1:
                yield f"tick {tick} ran more than once: {name} was created {times} times"


def _none_lost(script: ScheduleScript, record: Record) -> Iterator[str]:
    """Only the status counts as a record of a tick, since events may be dropped."""
    schedule = record.schedules[script.name]
    if not schedule.jobs:
        yield "it never ran"
    for tick in schedule.due:
        if not schedule.accounts_for(tick):
            yield f"tick {tick} did not run, and the status shows it neither skipped nor missed"
    for tick in sorted(schedule.started - schedule.cancelled):
        for job in script.run(tick):
            if job.name not in schedule.jobs.get(tick, ()):
                yield f"tick {tick} was started, but {job.name} was never created"


def _forbid_held(script: ScheduleScript, record: Record) -> Iterator[str]:
    if script.policy != "Forbid":
        return
    schedule = record.schedules[script.name]
    if not schedule.skipped:
        yield "Forbid never skipped a tick, although a run was kept active"
    for earlier, later in combinations(sorted(schedule.jobs), 2):
        began = min(record.creations[name][0] for name in schedule.jobs[later])
        for name in sorted(schedule.jobs[earlier]):
            if began < min(record.ended.get(name, inf), record.deleted.get(name, inf)):
                yield f"tick {later} started while job {name} was active"
            for pod in record.pods_of(name):
                if began < (pod.ended or inf):
                    yield f"tick {later} started while pod {pod.name} was alive"
