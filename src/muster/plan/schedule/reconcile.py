"""The whole life of a schedule, in the order in which one pass looks at it."""

from datetime import datetime, timedelta

from muster.kinds.registry import API_VERSIONS
from muster.kinds.scheduled import checks
from muster.kinds.scheduled.schedule import Schedule
from muster.kinds.scheduled.spec import Reference
from muster.plan.messages import clip, some_of
from muster.plan.schedule import history, runs, ticks
from muster.plan.schedule.draft import Draft, Observed, Plan, RunJob, is_checked

MOST_LISTED = 256
CHECK_AGAIN = timedelta(seconds=30)


def plan(schedule: Schedule | None, seen: Observed, now: datetime) -> Plan:
    if schedule is None or schedule.metadata.deleting:
        held = [job for job in seen.jobs if job.held]
        return Plan(releases=held, confirm=bool(held))
    draft = Draft(schedule, seen, now)

    _note_faults(draft)
    runs.take_results(draft)
    ticks.answer_trigger(draft)
    ticks.follow_clock(draft)
    runs.create_jobs(draft)
    runs.delete_cancelled_jobs(draft)
    runs.release_jobs(draft)
    history.prune(draft)
    _explain(draft)

    if draft.status != schedule.status:
        draft.plan.status = draft.status
    return draft.plan


def _note_faults(draft: Draft) -> None:
    if draft.fault:
        draft.held_up("InvalidSpec", draft.fault)
    elif objection := draft.seen.objection:
        draft.held_up("FailedCreate", objection.message)
    elif not is_checked(draft.schedule):
        draft.tracking.checked_generation = draft.schedule.metadata.generation
        for notice in checks.notices(draft.schedule):
            draft.tell(notice.reason, notice.message, warning=True)
    if draft.obstacle:
        draft.wake_at(draft.now + CHECK_AGAIN)  # The cluster may change, if the spec does not.


def _explain(draft: Draft) -> None:
    status, active = draft.status, draft.active_runs()
    unfinished = sorted((job for job in draft.jobs if not job.result), key=str)
    status.active = [_reference(job) for job in unfinished[:MOST_LISTED]]
    if draft.obstacle:
        reason, message = draft.obstacle
    elif active:
        reason, message = "Running", f"running {some_of(active)}"
    else:
        reason = "Suspended" if draft.spec.suspend else "Waiting"
        message = draft.tracking.last_result or "no run has finished yet"
    if reason in ("InvalidSpec", "FailedCreate") and clip(message) != status.message:
        draft.tell(reason, message, warning=True)
    status.reason, status.message = reason, clip(message)


def _reference(job: RunJob) -> Reference:
    place = job.metadata.namespace, job.metadata.name, job.metadata.uid
    return Reference(API_VERSIONS[job.kind], job.kind, *place)
