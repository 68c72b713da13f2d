"""Containers that outlast the main one: they get time to report, but need not hold a job open."""

from datetime import datetime

from muster.plan.draft import Draft
from muster.plan.state.members import Member


def main_succeeded(member: Member) -> bool:
    pod, end = member.pod, member.exit
    # A pod with a `reason` was cut short by its kubelet, say for its own deadline.
    cut_short = pod.status.reason and not pod.stopping
    final = pod.spec.restart_policy != "Always"
    return end is not None and end.exit_code == 0 and final and not cut_short


def lingering(member: Member) -> list[str]:
    """The containers that keep a pod alive after its work is done."""
    if member.pod.ended or not main_succeeded(member):
        return []
    return [each.name for each in member.pod.status.container_statuses if not each.state.terminated]


def are_part_of_the_work(draft: Draft) -> bool:
    """To a batch/v1 Job, a pod has succeeded only if every container has."""
    return bool(draft.job.runtime.job_counting) and draft.job.policy.sidecar_grace_seconds is None


def done_since(draft: Draft, member: Member) -> datetime | None:
    """When the main container succeeded, in a pod that is only waiting for the others."""
    done = lingering(member) and not are_part_of_the_work(draft)
    return member.exit.finished_at if member.exit and done else None


def are_all_that_is_left(draft: Draft) -> list[Member]:
    """The members whose sidecars alone stand between the job and its success, or its next pods."""
    members = [member for member in draft.current_members() if lingering(member)]
    if draft.job.pool and len(members) == len(draft.current_members()):
        return members
    won = not draft.job.goal.drains and draft.ledger.reaches(draft.job.goal, also=members)
    return members if won else []


def grace_is_over(draft: Draft, member: Member) -> bool:
    grace = draft.job.policy.sidecar_grace_seconds
    end = member.exit
    if grace is None or not end or not main_succeeded(member):
        return False
    if member.pod.ended or not end.finished_at:
        return True
    # The time of the exit is rounded down to a second, and that must not shorten the grace.
    return draft.has_passed(end.finished_at, grace and grace + 1)
