"""A suspended job has no pods. On resume, every replica runs, from the current templates."""

from muster.plan.draft import Draft
from muster.plan.objects import extra_objects, services
from muster.plan.state import transitions


def suspend(draft: Draft) -> None:
    transitions.drop(draft, "Restarting")
    if transitions.enter(draft, "Suspended", "the job is suspended"):
        draft.record_event(f"{draft.job.kind.name}Suspended", "the job is suspended")
    transitions.leave(draft, "Running", "Suspended", "the job is suspended")
    for member in draft.current_members():
        draft.ledger.interrupt(member)
    for pod in draft.pods:
        draft.remove(pod)
    services.keep_only(draft, ())
    extra_objects.remove_those_for_live_jobs(draft)
    extra_objects.narrow_roles(draft)
    stopping = any(not (draft.job.pool and pod.ended) for pod in draft.pods)
    draft.obstacle = (
        "Suspended",
        "the job is suspended" + ("; waiting for its pods to stop" if stopping else ""),
    )


def resume_if_asked(draft: Draft) -> None:
    if draft.job.policy.suspend or not draft.status.holds("Suspended"):
        return
    transitions.leave(draft, "Suspended", "Resumed", "the job is resumed")
    draft.record_event(f"{draft.job.kind.name}Resumed", "the job is resumed")
    if draft.status.start_time:
        draft.ledger.open_next_attempt(draft.members)
    draft.status.start_time = draft.tracking.retry_time = None
