"""Containers that outlast the main one. They get `sidecarGraceSeconds` to finish."""

from datetime import datetime

from muster.plan.draft import Draft
from muster.plan.modes import counting, finishing
from muster.plan.state.members import Member
from muster.plan.times import after


def lingering(member: Member) -> list[str]:
    """The containers that keep a pod alive after its main container has succeeded."""
    if member.pod.ended or not member.main_succeeded:
        return []
    return [each.name for each in member.pod.status.container_statuses if not each.state.terminated]


def done_since(draft: Draft, member: Member) -> datetime | None:
    """When the main container succeeded, in a pod that is only waiting for its sidecars."""
    done = lingering(member) and not counting.every_container_must_succeed(draft.job)
    return member.exit.finished_at if member.exit and done else None


def holding_up_job(draft: Draft) -> list[Member]:
    """The pods whose sidecars are all that keeps the job from succeeding, or from going on."""
    members = [member for member in draft.current_members() if lingering(member)]
    if not members or draft.mode.is_held_up_by(members):
        return members
    return members if finishing.would_succeed_with(draft.job, draft.ledger, members) else []


def end_of_grace(draft: Draft, member: Member) -> datetime | None:
    """When the pod counts as succeeded, even if its sidecars are still running."""
    grace, end = draft.job.policy.sidecar_grace_seconds, member.exit
    if grace is None or not end or not member.main_succeeded:
        return None
    if member.pod.ended or not end.finished_at:
        return draft.now
    # The time of the exit is rounded down to a second, and that must not shorten the grace period.
    return after(end.finished_at, grace and grace + 1)


def grace_is_over(draft: Draft, member: Member) -> bool:
    end = end_of_grace(draft, member)
    return end is not None and end <= draft.now


def are_about_to_be_stopped(draft: Draft) -> bool:
    """True if a suspension or an eviction ends the wait, so that finished work must count now."""
    is_evicted = draft.workload is not None and not draft.workload.lets_pods_run
    return bool(draft.job.policy.suspend) or is_evicted
