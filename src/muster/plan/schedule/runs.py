"""A run, from its record in the status to its result.

Each job is created with our finalizer, and keeps it at least until the status says that the run is
made. So until then, a job that is not there never was, and creating it cannot run a tick twice.
"""

from datetime import datetime, timedelta

from muster.api import labels
from muster.api.fields import Json
from muster.kinds.scheduled.schedule import Step, layout_of
from muster.kinds.scheduled.spec import SCHEDULED, Run
from muster.model.graph import dependents_first
from muster.plan.messages import clip
from muster.plan.objects.metadata import owner_reference
from muster.plan.observed import CreateError
from muster.plan.schedule.draft import Draft

LONGEST_FAILURE = 300


def take_results(draft: Draft) -> None:
    for run in list(draft.tracking.runs):
        jobs = draft.jobs_of(run.name)
        for job in jobs:
            if job.result in ("Failed", "Deleted") and not run.failure:
                fate = "was deleted" if job.result == "Deleted" else "failed"
                run.failure = clip(f"{job.origin or job} {fate}", LONGEST_FAILURE)
        if not run.made and run.layout == layout_of((job.kind, job.metadata.name) for job in jobs):
            run.made = True
            draft.tell("RunCreated", f"created {run.name}")
        if not run.made and run.layout != draft.schedule.layout(run.name):
            cancel(run, "the templates' kinds or names changed before it was made")
            draft.plan.confirm = True
        if not run.made and any(job.result == "Deleted" for job in jobs):
            cancel(run, run.failure)  # Or its deletion would wait for the rest to be created.
        if run.made and all(job.result for job in jobs):
            _finish(draft, run)


def _finish(draft: Draft, run: Run) -> None:
    draft.plan.confirm = True
    draft.tracking.runs.remove(run)
    result = f"{run.name} failed: {run.failure}" if run.failure else f"{run.name} succeeded"
    draft.tracking.last_result = result
    draft.tell("RunFinished", result, warning=bool(run.failure))
    if run.failure:
        draft.tracking.failed_runs.append(run.name)
    else:
        draft.status.last_successful_time = draft.stamp


def cancel(run: Run, why: str) -> None:
    run.made = run.cancelled = True
    run.failure = run.failure or clip(why, LONGEST_FAILURE)


def give_up_unmade(draft: Draft, before: datetime) -> None:
    for run in draft.tracking.runs:
        if not run.made and run.time < before:
            cancel(run, "its jobs could not all be created before the next tick")


def create_jobs(draft: Draft) -> None:
    for run in draft.tracking.runs:
        if run.made or draft.fault or not (missing := _missing(draft, run)):
            continue
        refusal, first = draft.seen.refusal, missing[0]
        if refusal and refusal.ref != (first.kind, first.name_in(run.name)):
            refusal = None
        late = run.deadline and draft.now > run.deadline
        if refusal and (refusal.permanent or late):
            cancel(run, refusal.message)
        elif late and not draft.jobs_of(run.name):
            cancel(run, "it did not start within startingDeadlineSeconds")
        elif refusal and not _has_paused(draft, refusal):
            return  # One refusal sets the pace for all.
        else:
            draft.plan.creates += (_body(draft, run, step) for step in missing)
        draft.plan.confirm = True


def _missing(draft: Draft, run: Run) -> list[Step]:
    there = {(job.kind, job.metadata.name) for job in draft.jobs}
    steps = dependents_first(draft.schedule.graph)
    return [step for step in steps if (step.kind, step.name_in(run.name)) not in there]


def _body(draft: Draft, run: Run, step: Step) -> Json:
    owner = owner_reference(SCHEDULED, draft.schedule.metadata)
    ties = {"ownerReferences": [owner], "finalizers": [labels.FINALIZER]}
    body = draft.schedule.job(step, run.name, run.time)
    return body | {"metadata": body["metadata"] | ties}


def _has_paused(draft: Draft, refusal: CreateError) -> bool:
    draft.held_up("FailedCreate", refusal.message)
    if (due := refusal.time + timedelta(seconds=refusal.pause_seconds)) > draft.now:
        draft.wake_at(due)
    return due <= draft.now


def delete_cancelled_jobs(draft: Draft) -> None:
    cancelled = {run.name for run in draft.tracking.runs if run.cancelled}
    doomed = [job for job in draft.jobs if job.run in cancelled and not job.result]
    # Dependents go first, so that no failure handler takes this for its cue.
    steps = dependents_first(draft.schedule.graph) if doomed and not draft.fault else []
    order = {step.name_in(run): place for place, step in enumerate(steps) for run in cancelled}
    draft.plan.deletes += sorted(doomed, key=lambda job: order.get(job.metadata.name, -1))


def release_jobs(draft: Draft) -> None:
    """Let go of each job whose result is in the status, and with all that wait for it."""
    runs = {run.name: run for run in draft.tracking.runs}
    for job in draft.seen.jobs:
        run = runs.get(job.run) if draft.owns(job) else None
        awaited = job.metadata.uid in draft.seen.awaited and job.result != "Deleted"
        if job.held and not awaited and (not run or (run.made and job.result)):
            draft.plan.releases.append(job)
            # Our copy of the schedule may be older than the run.
            draft.plan.confirm = draft.plan.confirm or not run
