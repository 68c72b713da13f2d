"""Noticing that a job's pods have started."""

from muster.plan import supervisors
from muster.plan.draft import Draft
from muster.plan.gates.capacity import placement
from muster.plan.modes.roster import Roster
from muster.plan.state.phase import Phase


def record_started_pods(draft: Draft) -> None:
    tracking, current = draft.tracking, draft.current_members()
    for role in draft.job.roles:
        draft.ledger.record_started(role, current)
    if tracking.attempt_time is None or tracking.started:
        return
    expected = draft.mode.expected()
    tracking.whole = tracking.whole or expected.has_all_pods
    tracking.started = draft.mode.has_started(expected)


def record_running(draft: Draft) -> None:
    if draft.tracking.has_yielded or placement.unschedulable_since(draft):
        if draft.phase is Phase.RUNNING:
            draft.state.wait_for_nodes()
        return
    if draft.phase not in (Phase.PENDING, Phase.RESTARTING):
        return
    if supervisors.is_starting(draft):
        record_started_pods(draft)  # They count as started from their order, which may be new.
        return
    lead = draft.job.lead
    if any(member.role == lead and member.pod.running for member in draft.current_members()):
        restarting = draft.phase is Phase.RESTARTING and are_restarts(draft, draft.mode.unstarted())
        if not restarting:
            draft.state.run()


def are_restarts(draft: Draft, unstarted: Roster) -> bool:
    """True if one of these replicas is waiting for a pod that replaces an earlier one."""
    tracking = draft.tracking
    if tracking.attempt and not tracking.started:
        return bool(unstarted)
    return any(each & draft.ledger.replaced(role) for role, each in unstarted.indexes.items())
