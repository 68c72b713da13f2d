"""A job's own entry in the line of jobs that wait for nodes. `model/contenders.py` has the order.

Muster does not know whether a job fits the cluster. So if the first job gains nothing from the
others' nodes, it gives way: it goes to the end of the line, for longer each time.
"""

from collections.abc import Sequence

from muster.api.status import CapacityWait
from muster.model.contenders import Contender, Position, Rivals
from muster.plan.draft import Draft
from muster.plan.failures import deadlines
from muster.plan.gates.capacity import placement
from muster.plan.state.phase import Phase
from muster.plan.times import after

PATIENCE_SECONDS = 60
LONGEST_DELAY_SECONDS = 3600


def join_or_leave(draft: Draft) -> None:
    """A job joins when a pod is unschedulable, and stays until it has all the nodes it needs."""
    tracking = draft.tracking
    if not (tracking.capacity_wait or (draft.job.yields and placement.unschedulable_since(draft))):
        return
    if _wants_nodes(draft) and (tracking.has_yielded or placement.lacks_nodes(draft)):
        tracking.capacity_wait = tracking.capacity_wait or CapacityWait()
        _describe(draft, tracking.capacity_wait)
    else:
        if tracking.has_yielded:
            stop_yielding(draft)
        tracking.capacity_wait = None


def stop_yielding(draft: Draft) -> None:
    """From now on a deleted pod is a failure, so none that the job gave back may be overlooked."""
    draft.needs_every_pod = True
    deadlines.end_pause(draft)


def rivals(draft: Draft) -> Rivals | None:
    """The job's rivals. If this reconcile has moved the job in the line, the next one has them."""
    wait, seen = draft.tracking.capacity_wait, draft.observed.rivals
    return seen if wait and seen and seen.seen_from == Position.of(draft.job, wait) else None


def give_way_if_stuck(draft: Draft) -> None:
    if not ((wait := draft.tracking.capacity_wait) and (seen := rivals(draft))):
        return
    if not _has_its_chance(wait, seen.behind):
        wait.first_since = None
        return
    wait.first_since = wait.first_since or draft.stamp
    draft.wake_at(due := after(wait.first_since, PATIENCE_SECONDS))
    if due > draft.now:
        return
    # In a long line, the delay must let the last job have its chance before the first is back.
    longest = max(LONGEST_DELAY_SECONDS, 2 * PATIENCE_SECONDS * len(seen.behind))
    delay = min(PATIENCE_SECONDS * 2 ** min(wait.times_given_way, 16), longest)
    wait.first_since, wait.last_until = None, after(draft.stamp, delay)
    wait.times_given_way += 1
    message = f"the job gained no node for {PATIENCE_SECONDS} s, so others go first for {delay} s"
    draft.record_event("GaveWay", message)


def explain(draft: Draft) -> str | None:
    """A warning, if this job and another each hold nodes that they will not give back."""
    if not ((seen := rivals(draft)) and seen.blocker):
        return None
    return (
        f"this job and {name_of(draft, seen.blocker)} may block each other, because both have "
        "begun work and so keep their nodes; suspend or delete one of them"
    )


def name_of(draft: Draft, rival: Contender) -> str:
    """Whoever may read this job's status may have no right to see another namespace's jobs."""
    position = rival.position
    is_neighbour = position.namespace == draft.job.namespace
    return f"{position.kind} {position.name}" if is_neighbour else "a job in another namespace"


def _wants_nodes(draft: Draft) -> bool:
    is_held = draft.job.policy.suspend or draft.problems or draft.phase is Phase.STOPPING
    return draft.job.yields and draft.tracking.attempt_time is not None and not is_held


def _describe(draft: Draft, wait: CapacityWait) -> None:
    """Update what the other jobs need to know. What only pods show is kept while there are none."""
    if members := draft.current_members():
        wait.priority = max(each.pod.spec.priority for each in members)
        selectors = wait.selectors | {each.role: each.pod.spec.node_selector for each in members}
        wait.selectors = {role: selector for role, selector in selectors.items() if selector}
    wait.may_yield = placement.may_yield(draft)

    before, wait.pods_on_nodes = wait.pods_on_nodes, _count_pods_on_nodes(draft)
    if wait.first_since and wait.pods_on_nodes > before:
        wait.first_since = draft.stamp
    draft.wake_at(wait.last_until)
    if wait.last_until and wait.last_until <= draft.now:
        wait.last_until = None


def _count_pods_on_nodes(draft: Draft) -> int:
    """The first job waits for these pods to go, so none counts that may stay for ever.

    That is a pod past its grace period, or any pod of a job that has no reason to yield, such as
    one whose launcher waits for its workers to start.
    """
    if not (draft.tracking.has_yielded or placement.unplaced_members(draft)):
        return 0
    ends = [pod.metadata.deletion_timestamp for pod in draft.live_pods() if pod.placed]
    for end in ends:
        draft.wake_at(end)
    return sum(end is None or end > draft.now for end in ends)


def _has_its_chance(wait: CapacityWait, behind: Sequence[Contender]) -> bool:
    """True if the job is first, the others have yielded to it, and one of them is due to be next.

    A job that arrives during the wait does not start it again, or a stream of them would for ever.
    """
    since = wait.first_since
    yielding = (each.position for each in behind if each.holds_nodes and each.position.may_yield)
    if any(since is None or each.created < since for each in yielding):
        return False
    return not all(each.position.has_given_way for each in behind)
