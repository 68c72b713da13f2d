"""Following a change of a job's size, and removing the pods that it must do without."""

from muster.plan.draft import Draft
from muster.plan.failures import lost_ranks
from muster.plan.messages import some_of
from muster.plan.objects import extra_objects, services
from muster.plan.state.phase import Phase


def mark_surplus_pods(draft: Draft) -> None:
    """Mark the pods that the job was scaled down from as obsolete, so that no exit counts."""
    for member in [] if draft.problems else draft.current_members():
        if not member.wanted:
            draft.ledger.mark_obsolete(member)
            lost_ranks.record_scale_down(draft, member)


def record_size(draft: Draft) -> None:
    """Each pod is told the job's size when it is created, and never learns of a change."""
    if draft.job.needs_everyone and not (draft.tracking.size and draft.current_members()):
        draft.tracking.size = _size(draft)


def restart_if_resized(draft: Draft) -> None:
    can_restart = draft.phase is not Phase.STOPPING and not draft.job.policy.suspend
    if draft.job.restarts_together and can_restart and (change := _resizing(draft)):
        draft.state.restart_all(draft.members, change)


def explain(draft: Draft) -> str | None:
    """A warning, if the job's pods disagree about its size."""
    if not (change := _resizing(draft)):
        return None
    return f"{change}, but its older pods do not know that; `muster restart` starts them anew"


def _resizing(draft: Draft) -> str | None:
    job, before = draft.job, draft.tracking.size
    if not before or draft.problems or not job.needs_everyone or before == (now := _size(draft)):
        return None
    changes = [
        f"{role} from {before.get(role, 0)} to {now.get(role, 0)}"
        for role in now | before
        if before.get(role) != now.get(role)
    ]
    return f"the job was scaled ({some_of(changes)})" if draft.current_members() else None


def _size(draft: Draft) -> dict[str, int]:
    return {role.name: role.count for role in draft.job.populated_roles}


def apply_parallelism(draft: Draft) -> None:
    for member in draft.mode.over_parallelism(draft.stamp):
        if member.pod.started:
            draft.ledger.interrupt(member)
        else:
            draft.ledger.mark_obsolete(member)


def remove_obsolete_pods(draft: Draft) -> None:
    for member in draft.members:
        if draft.ledger.is_current(member):
            continue
        if member.wanted and draft.mode.has_logs_to_keep(member):
            draft.stop(member.pod)
        else:
            draft.remove(member.pod)


def stop_everything(draft: Draft) -> None:
    """Leave the job with nothing that runs or holds resources, at no charge."""
    for member in draft.current_members():
        draft.ledger.interrupt(member)
    for pod in draft.pods:
        draft.remove(pod)
    services.keep_only(draft, ())
    extra_objects.remove_active(draft)
    extra_objects.narrow_roles(draft)


def release_all_pods(draft: Draft) -> None:
    """Delete the job's pods and Services at no charge. They are created again later."""
    # The job may have all its pods, and be working, while a new leader's cache lacks some.
    draft.needs_every_pod |= bool(draft.current_members())
    for member in draft.current_members():
        draft.ledger.mark_obsolete(member)
        draft.delete("Pod", member.pod)
    services.keep_only(draft, ())
