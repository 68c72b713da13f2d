"""Removing the pods that a job no longer needs, or must do without for now."""

from muster.plan.draft import Draft
from muster.plan.failures import lost_ranks
from muster.plan.objects import services


def mark_surplus_pods(draft: Draft) -> None:
    """Mark the pods that the job was scaled down from as obsolete, so that no exit counts."""
    for member in [] if draft.problems else draft.current_members():
        if not member.wanted:
            draft.ledger.mark_obsolete(member)
            lost_ranks.record_scale_down(draft, member)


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


def release_all_pods(draft: Draft) -> None:
    """Delete the job's pods and Services at no charge. They are created again later."""
    for member in draft.current_members():
        draft.ledger.mark_obsolete(member)
        draft.delete("Pod", member.pod)
    services.keep_only(draft, ())
