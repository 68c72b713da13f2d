"""Finding out who maintains a job's Workload: Muster, Kueue's own integration, or nobody.

Kueue's webhook suspends a labelled job as it is created, if the integration for its kind is on. So
a new job that is not suspended is Muster's to queue. Where that is not proof enough, a dry run of a
copy of the job shows what the webhook does.
"""

from muster.api import kueue
from muster.api.objects import moment
from muster.api.status import QueuedBy
from muster.plan.actions import Update
from muster.plan.draft import Draft
from muster.plan.kueue import pod_sets
from muster.plan.kueue_answers import ASK_AGAIN, Question
from muster.plan.messages import clip


def decide(draft: Draft) -> None:
    tracking, workload = draft.tracking, draft.workload
    if draft.is_queued and not draft.observed.kueue.api_version and not _is_installed(draft):
        return
    if workload and workload.is_ours:
        tracking.queued_by = "Muster"
    elif not kueue.queue_of(draft.job.metadata.labels):
        tracking.queued_by = None
    elif tracking.queued_by == "Kueue":
        _notice_integration_switched_off(draft)
    elif tracking.queued_by == "Muster":
        _notice_integration_switched_on(draft)
    elif draft.finished:
        return
    elif tracking.queued_by == "Nobody" and _has_begun(draft):
        _notice_integration_installed(draft)
    else:
        _decide_first(draft)


def _decide_first(draft: Draft) -> None:
    if not _is_installed(draft):
        return
    if draft.workload:
        _record(draft, "Kueue")
    elif draft.is_under_way:
        _leave_unqueued(draft, "the job had started before it could be queued")
    elif not draft.job.policy.suspend:
        _record(draft, "Muster")
    elif _is_answered(draft, Question.INTEGRATION):
        _record(draft, "Kueue" if draft.observed.kueue.has_integration else "Muster")


def _notice_integration_installed(draft: Draft) -> None:
    """Muster queues no job that has begun, but Kueue's integration suspends it and does."""
    if (draft.job.policy.suspend or draft.workload) and _is_installed(draft) and draft.workload:
        _record(draft, "Kueue")


def _notice_integration_switched_on(draft: Draft) -> None:
    """A Workload that is not ours is Kueue's, unless we are in the middle of taking it over."""
    if draft.workload and _is_answered(draft, Question.INTEGRATION):
        if draft.observed.kueue.has_integration:
            _record(draft, "Kueue")
        else:
            _take_over(draft)


def _notice_integration_switched_off(draft: Draft) -> None:
    """Without this, an upgrade of Kueue would leave its jobs suspended, or their quota taken."""
    # While the job waits, only the integration would pass an edit or a deletion on to its Workload.
    is_waiting, is_due = draft.job.policy.suspend and not draft.finished, _awaits_integration(draft)
    if not (is_waiting or is_due) or not _is_installed(draft):
        return
    if is_due:
        draft.wake_at(draft.now + ASK_AGAIN)
    if _is_answered(draft, Question.INTEGRATION) and not draft.observed.kueue.has_integration:
        _take_over(draft)


def _awaits_integration(draft: Draft) -> bool:
    """True if the next step is for Kueue's integration to take."""
    workload = draft.workload
    if draft.finished:
        return workload is not None and not workload.holds("Finished")
    if workload and draft.job.policy.suspend:
        return workload.holds("Admitted")
    return not pod_sets.is_admitted(draft)


def _take_over(draft: Draft) -> None:
    """The job is resumed first. Once the Workload is ours, a suspension is taken for the user's."""
    job, workload = draft.job, draft.workload
    must_resume = job.policy.suspend and not (draft.finished or _has_used_its_admission(draft))
    if workload or not must_resume:
        _record(draft, "Muster")
    if must_resume:
        resumed = {"spec": {"runPolicy": {"suspend": False}}}
        draft.actions.append(Update(job.kind.name, job.metadata, resumed))
    elif workload:
        others = [name for name in workload.metadata.finalizers if name != kueue.FINALIZER]
        # From now on, the job's admission gates decide whether it has a Workload at all.
        annotations = {kueue.POD_SETS: "", kueue.ADMISSION_GATES: None}
        marks = {"annotations": annotations, "finalizers": others}
        draft.actions.append(Update(kueue.WORKLOAD, workload.metadata, {"metadata": marks}))
    draft.confirm = True


def _has_used_its_admission(draft: Draft) -> bool:
    """Kueue does not suspend such a job while the admission lasts, so a user must have."""
    workload, start = draft.workload, draft.status.start_time
    if not (workload and workload.lets_pods_run and start):
        return False
    admitted = moment(workload.condition("Admitted").get("lastTransitionTime"))
    return draft.is_under_way or (admitted is not None and admitted <= start)


def _is_installed(draft: Draft) -> bool:
    """Ask whether the cluster has Kueue. If it is known not to, the job does without."""
    if not _is_answered(draft, Question.WORKLOAD):
        return False
    if draft.observed.kueue.api_version:
        return True
    if draft.finished:
        draft.tracking.queued_by = None
    else:
        _leave_unqueued(draft, "the cluster has no Kueue")
    return False


def _is_answered(draft: Draft, question: Question) -> bool:
    if error := draft.observed.kueue.ask(question):
        draft.wake_at(draft.now + ASK_AGAIN)
    return not error


def _has_begun(draft: Draft) -> bool:
    return bool(draft.status.start_time) or draft.has_run


def _leave_unqueued(draft: Draft, why: str) -> None:
    if draft.tracking.queued_by != "Nobody":
        draft.tracking.queued_by = "Nobody"
        message = f"the label {kueue.QUEUE} has no effect, because {why}"
        draft.record_event("NotQueued", message, warning=True)


def _record(draft: Draft, queued_by: QueuedBy) -> None:
    draft.tracking.queued_by = queued_by
    known = {role.name for role in draft.job.kind.roles}
    roles = [written for written in draft.job.spec.replica_specs() if written not in known]
    if queued_by == "Kueue" and roles:
        message = f"Kueue does not count the role {', '.join(roles)}, so it runs outside quota"
        draft.record_event("NotCountedByKueue", clip(message), warning=True)
