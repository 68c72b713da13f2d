"""A schedule's runs: creating their jobs, recording their results, and cancelling them.

Each job is created with our finalizer, and keeps it at least until the status marks the run as
`made`. Until then, a missing job has never existed, so creating it cannot run a tick twice.
"""

from datetime import datetime

from muster.api import labels
from muster.api.fields import Json
from muster.api.reasons import Reason
from muster.kinds.scheduled.schedule import Step, layout_of
from muster.kinds.scheduled.spec import SCHEDULED, Run
from muster.model.graph import dependents_first
from muster.model.kueue_gates import gated
from muster.plan.actions import CreateRunJob, RemoveRunJobFinalizer
from muster.plan.messages import clip
from muster.plan.objects.metadata import owner_reference
from muster.plan.schedule import unwatched
from muster.plan.schedule.draft import Draft, EventReason
from muster.plan.times import after

LONGEST_FAILURE = 300


def record_results(draft: Draft) -> None:
    for run in list(draft.tracking.runs):
        jobs = draft.jobs_of(run.name)
        if unseen := unwatched.of_run(draft, run):
            if any(job in unseen for job in unwatched.awaited(draft)):
                continue
            lost = f"the operator does not run {unseen[0].kind}s, so the result is unknown"
            run.failure = run.failure or lost
        for job in jobs:
            if job.result in ("Failed", "Deleted") and not run.failure:
                outcome = "was deleted" if job.result == "Deleted" else "failed"
                run.failure = clip(f"{job.origin or job} {outcome}", LONGEST_FAILURE)
        if not run.made and run.layout == layout_of((job.kind, job.metadata.name) for job in jobs):
            run.made = True
            draft.record_event(EventReason.RUN_CREATED, f"created {run.name}")
        if not run.made and run.layout != draft.schedule.layout(run.name):
            cancel(run, "the templates' kinds or names changed before it was made")
            draft.confirm = True
        if not run.made and any(job.result == "Deleted" for job in jobs):
            # Otherwise the deleted job would keep its finalizer until the rest were created.
            cancel(run, run.failure)
        if run.made and all(job.result for job in jobs):
            _finish(draft, run)


def _finish(draft: Draft, run: Run) -> None:
    draft.confirm = True
    draft.tracking.runs.remove(run)
    result = f"{run.name} failed: {run.failure}" if run.failure else f"{run.name} succeeded"
    draft.tracking.last_result = result
    draft.record_event(EventReason.RUN_FINISHED, result, warning=bool(run.failure))
    if run.failure:
        draft.tracking.failed_runs.append(run.name)
    else:
        draft.status.last_successful_time = draft.stamp


def cancel(run: Run, why: str) -> None:
    run.made = run.cancelled = True
    run.failure = run.failure or clip(why, LONGEST_FAILURE)


def cancel_incomplete(draft: Draft, before: datetime) -> None:
    """Cancel each earlier run whose jobs have not all been created."""
    for run in draft.tracking.runs:
        if not run.made and run.time < before:
            cancel(run, "its jobs could not all be created before the next tick")


def create_jobs(draft: Draft) -> None:
    for run in draft.tracking.runs:
        if run.made or draft.spec_error or not (missing := _missing(draft, run)):
            continue
        error, first = draft.observed.create_error, missing[0]
        if error and error.ref != (first.kind, first.name_in(run.name)):
            error = None
        late = run.deadline and draft.now > run.deadline
        if error and (error.permanent or late):
            cancel(run, error.message)
        elif late and not draft.jobs_of(run.name):
            cancel(run, "it did not start within startingDeadlineSeconds")
        else:
            if error:
                draft.block(Reason.FAILED_CREATE, error.message)
                if (retry_time := after(error.time, error.pause_seconds)) > draft.now:
                    draft.wake_at(retry_time)
                    return  # The backoff after one refusal holds back the later runs too.
            draft.actions += (CreateRunJob(_body(draft, run, step)) for step in missing)
        draft.confirm = True


def _missing(draft: Draft, run: Run) -> list[Step]:
    there = {(job.kind, job.metadata.name) for job in draft.jobs}
    steps = dependents_first(draft.schedule.graph)
    return [step for step in steps if (step.kind, step.name_in(run.name)) not in there]


def _body(draft: Draft, run: Run, step: Step) -> Json:
    owner = owner_reference(SCHEDULED, draft.schedule.metadata)
    ownership = {"ownerReferences": [owner], "finalizers": [labels.FINALIZER]}
    body = gated(draft.schedule.job(step, run.name, run.time), draft.observed.has_kueue)
    return body | {"metadata": body["metadata"] | ownership}


def delete_cancelled_jobs(draft: Draft) -> None:
    cancelled = {run.name for run in draft.tracking.runs if run.cancelled}
    unfinished = [job for job in draft.jobs if job.run in cancelled and not job.result]
    # Dependents are deleted first, so that a job with `when: Failed` does not start.
    steps = dependents_first(draft.schedule.graph) if unfinished and not draft.spec_error else []
    order = {step.name_in(run): place for place, step in enumerate(steps) for run in cancelled}
    for job in sorted(unfinished, key=lambda job: order.get(job.metadata.name, -1)):
        draft.delete(job)


def remove_finalizers(draft: Draft) -> None:
    """Remove a job's finalizer once the status, and every job that waits for it, has its result."""
    runs = {run.name: run for run in draft.tracking.runs}
    for job in draft.observed.jobs:
        run = runs.get(job.run) if draft.owns(job) else None
        awaited = job.metadata.uid in draft.observed.awaited and job.result != "Deleted"
        if job.has_finalizer and not awaited and (not run or (run.made and job.result)):
            draft.actions.append(RemoveRunJobFinalizer(job.kind, job.metadata))
            # An unknown run may only mean that the cached schedule is older than the run.
            draft.confirm = draft.confirm or not run
