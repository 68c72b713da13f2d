"""A suspended job has no pods. On resume, every replica runs, from the current templates."""

from muster.plan import companions, conditions, services
from muster.plan.draft import Draft


def suspend(draft: Draft) -> None:
    conditions.drop(draft, "Restarting")
    if conditions.enter(draft, "Suspended", "the job is suspended"):
        draft.tell(f"{draft.job.kind.name}Suspended", "the job is suspended")
    conditions.leave(draft, "Running", "Suspended", "the job is suspended")
    for member in draft.open_members():
        draft.ledger.interrupt(member)
    for pod in draft.pods:
        draft.remove(pod)
    services.keep_only(draft, ())
    companions.remove_those_for_live_jobs(draft)
    companions.narrow_roles(draft)
    stopping = any(not (draft.job.pool and pod.ended) for pod in draft.pods)
    draft.obstacle = (
        "Suspended",
        "the job is suspended" + ("; waiting for its pods to stop" if stopping else ""),
    )


def resume_if_asked(draft: Draft) -> None:
    if draft.job.policy.suspend or not draft.status.holds("Suspended"):
        return
    conditions.leave(draft, "Suspended", "Resumed", "the job is resumed")
    draft.tell(f"{draft.job.kind.name}Resumed", "the job is resumed")
    if draft.status.start_time:
        draft.ledger.open_next_attempt(draft.members)
    draft.status.start_time = draft.tracking.retry_time = None
