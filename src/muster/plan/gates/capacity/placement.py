"""Whether a job's pods have nodes, and whether giving those up would destroy any work."""

from datetime import datetime

from muster.plan.draft import Draft
from muster.plan.state.members import Member


def record(draft: Draft) -> None:
    """Remember that the job has had all its pods placed. `transitions.py` says for how long."""
    job, tracking = draft.job, draft.tracking
    if not job.yields or tracking.placed:
        return
    if tracking.placed is None:  # An earlier release may have run the job's earlier attempts.
        tracking.placed = tracking.attempt > 0 and not job.restarts_together
    if tracking.attempt_time and (tracking.started or not lacks_nodes(draft)):
        tracking.placed = True


def lacks_nodes(draft: Draft) -> bool:
    """True unless all of the job's replicas have a node, or as many as its `minAvailable`.

    The others do their work without a replica that only observes them, such as an evaluator.
    """
    expected, policy = draft.mode.expected(), draft.job.policy.scheduling_policy
    placed = [each for each in expected.members if each.pod.placed]
    if policy and policy.min_available and len(placed) >= policy.min_available:
        return False
    working = {role.name for role in draft.job.populated_roles if not role.traits.only_observes}
    return bool(expected.only(working or draft.job.roles).without(placed))


def unschedulable_since(draft: Draft) -> datetime | None:
    """Since when the scheduler has found no node for a pod that the job cannot do without."""
    times = (each.pod.unschedulable_since for each in unplaced_members(draft))
    since = min(filter(None, times), default=None)
    return since if since and draft.job.needs_everyone and lacks_nodes(draft) else None


def unplaced_members(draft: Draft) -> list[Member]:
    unplaced = (each for each in draft.members if not each.pod.spec.node_name)
    return [each for each in unplaced if draft.ledger.is_current(each) and not each.pod.ended]


def run_once_members(draft: Draft) -> list[Member]:
    """The pods whose command the user does not want run twice."""
    roles = draft.job.populated_roles
    never = {role.name for role in roles if role.restart_policy == "Never" and not role.idle}
    return [each for each in draft.current_members() if each.role in never]


def may_yield(draft: Draft) -> bool:
    """False once the ranks may have met, or a replica has done what it would not do again."""
    if draft.tracking.placed or draft.mode.has_recorded_work():
        return False
    return not any(map(draft.ledger.had_started, run_once_members(draft)))
