"""Yielding: a job gives its pods back, and gets new ones when no rival is ahead of it any more.

The scheduler may place the job's last pod at any moment, and the cache may not show that yet. So
the pods without a node are deleted first, each on condition that it has not changed. A pod that is
being deleted is never given a node. If the job is still short of nodes after that, it cannot get
them any more, and its other pods can go.

A command can start unseen in the same way, so the pods of a `Never` role are deleted on that
condition too. The rest are made obsolete first, or the end of one could make its peers fail.
"""

from muster.api.reasons import Reason
from muster.plan.actions import Delete
from muster.plan.draft import Draft
from muster.plan.gates.capacity import line, placement
from muster.plan.gates.gate import Wait
from muster.plan.state.members import Member
from muster.plan.times import after

DEFAULT_TIMEOUT_SECONDS = 10


def check(draft: Draft) -> Wait | None:
    if not draft.tracking.has_yielded:
        return None
    if (rivals := line.rivals(draft)) and rivals.ahead:
        awaited = f"{line.name_of(draft, rivals.ahead)} to get its nodes"
    else:
        awaited = "them to go" if draft.live_pods() else "its place in the line"
    message = f"the job gave its pods back, and is waiting for {awaited}"
    return Wait(Reason.WAITING_FOR_CAPACITY, message, is_chosen=True)


def mark_withdrawn_pods(draft: Draft) -> None:
    """Mark the pods that `_withdraw` has deleted as obsolete, so that none of them is a failure."""
    if not draft.tracking.has_yielded:
        return
    # Kubernetes marks a terminating pod that has no node as Failed, so ended pods are included.
    unplaced = [member for member in draft.current_members() if not member.pod.spec.node_name]
    for member in (*unplaced, *placement.run_once_members(draft)):
        if member.pod.metadata.deleting:
            draft.ledger.mark_obsolete(member)


def yield_or_come_back(draft: Draft) -> None:
    if (wait := draft.tracking.capacity_wait) is None:
        return
    rivals = line.rivals(draft)
    if not wait.yield_time:
        if not (rivals and rivals.ahead and wait.may_yield and _has_held_nodes_in_vain(draft)):
            return
        wait.yield_time = draft.stamp
        draft.state.wait_for_nodes()

    members = draft.current_members()
    draft.needs_every_pod |= bool(members)
    if unplaced := placement.unplaced_members(draft):
        _withdraw(draft, unplaced)
    elif not wait.may_yield:  # The last pod was placed just in time, or a command has started.
        line.stop_yielding(draft)
    elif run_once := placement.run_once_members(draft):
        _withdraw(draft, run_once)
    else:
        draft.tracking.whole = False
        for member in members:
            draft.ledger.mark_obsolete(member)
        if rivals and not rivals.ahead and not draft.live_pods():
            line.stop_yielding(draft)


def _withdraw(draft: Draft, members: list[Member]) -> None:
    draft.actions += (Delete("Pod", each.pod.metadata, if_unchanged=True) for each in members)
    draft.confirm = True


def _has_held_nodes_in_vain(draft: Draft) -> bool:
    """A job that holds no node is in nobody's way, and an autoscaler should see its pods."""
    since = placement.unschedulable_since(draft)
    if since is None or not any(each.pod.placed for each in draft.current_members()):
        return False
    policy = draft.job.policy.scheduling_policy
    timeout = policy.schedule_timeout_seconds if policy else None
    draft.wake_at(due := after(since, DEFAULT_TIMEOUT_SECONDS if timeout is None else timeout))
    return due <= draft.now
