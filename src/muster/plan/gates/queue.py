"""A job with a queue label creates nothing but its Workload until Kueue has admitted that."""

from dataclasses import replace

from muster.api import kueue
from muster.api.reasons import Reason
from muster.model.kueue_gates import other_gates
from muster.plan.actions import Create
from muster.plan.draft import Draft
from muster.plan.gates import create_errors
from muster.plan.gates.gate import Wait
from muster.plan.kueue import explanation, pod_sets, workload
from muster.plan.kueue_answers import ASK_AGAIN, Question
from muster.plan.messages import clip


def check_suspended_by_kueue(draft: Draft) -> Wait | None:
    """Kueue's own integration holds a job by suspending it."""
    if not draft.job.policy.suspend or draft.is_suspended_by_user:
        return None
    return waiting(draft, explanation.why_not_admitted(draft))


def check(draft: Draft) -> Wait | None:
    job = draft.job
    if draft.is_under_way or draft.tracking.queued_by in ("Kueue", "Nobody"):
        return None
    if draft.tracking.queued_by is None:
        errors = draft.observed.kueue.errors
        is_labelled = kueue.queue_of(job.metadata.labels)
        return asking_again(draft, errors[Question.WORKLOAD]) if is_labelled else None
    if gates := other_gates(job.metadata.annotations):
        return waiting(draft, f"it is held by the admission gate {', '.join(gates)}")
    if pod_sets.is_admitted(draft):
        return None
    if draft.workload:
        return waiting(draft, explanation.why_not_admitted(draft))
    if draft.live_pods():
        return waiting(draft, "its Workload was deleted")
    return _create_workload(draft)


def _create_workload(draft: Draft) -> Wait:
    ref, why = (kueue.WORKLOAD, workload.name_of(draft.job)), kueue.NO_REASON
    if problem := workload.label_problem(draft.job):
        return Wait(Reason.INVALID_SPEC, problem, fails_job=not draft.has_run)
    if (refusal := draft.observed.create_error) and refusal.ref == ref:
        why = f"its Workload cannot be created: {refusal.message}"
        if refusal.permanent and not draft.has_run:
            return Wait(Reason.INVALID_SPEC, clip(why), fails_job=True)
        if (next_try := create_errors.next_try(draft, refusal)) > draft.now:
            return replace(waiting(draft, why), until=next_try)
    if error := draft.observed.kueue.ask(Question.PRIORITY):
        return asking_again(draft, error)
    return replace(waiting(draft, why), actions=[Create(ref, workload.build(draft).copy)])


def waiting(draft: Draft, why: str) -> Wait:
    return Wait(Reason.QUEUED, clip(explanation.in_queue(draft, why)), is_chosen=True)


def asking_again(draft: Draft, error: str) -> Wait:
    return replace(waiting(draft, error), until=draft.now + ASK_AGAIN, event="FailedToQueue")
