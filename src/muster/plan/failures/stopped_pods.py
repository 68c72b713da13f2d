"""What the pods of a group that is being stopped say about the failure that ended its attempt."""

from datetime import datetime, timedelta

from muster.api.pods import Terminated
from muster.api.status import Failure
from muster.model.log_errors.signals import is_signal
from muster.plan.draft import Draft
from muster.plan.failures import (
    causes,
    disruptions,
    exact_times,
    history,
    in_place,
    lost_nodes,
    outcomes,
)
from muster.plan.failures.blame import Weight, blame, weight
from muster.plan.failures.outcomes import FailedPod
from muster.plan.failures.verdicts import is_false_start
from muster.plan.state.members import Member

SLOWEST_MEMORY_KILL = timedelta(seconds=2)
"""The kernel closes a large process's connections before it has freed its memory."""


def is_gone(draft: Draft, member: Member) -> bool:
    return not member.pod.alive or lost_nodes.is_lost(draft, member.pod)


def record(draft: Draft, cause: Failure) -> Failure:
    """Mark each pod that has stopped as obsolete, and return the likeliest cause so far."""
    members = draft.current_members()
    failed = {m: FailedPod(m, own) for m in members if (own := _own_failure(draft, m, cause))}
    causes.read_logs(draft, failed.values())
    failure_times = [cause.earliest_time, *(each.failure.earliest_time for each in failed.values())]
    candidates = [each for each in failed.values() if _may_have_caused(each.failure, cause)]
    if weight(cause) is Weight.LOST_PEER:
        stopped = [member for member in members if member.exit and member not in failed]
        candidates += causes.raised_errors(draft, stopped, cause, as_of=None)
    best = min(candidates, key=lambda each: blame(draft.job, each.failure), default=None)
    if best and blame(draft.job, best.failure) < blame(draft.job, cause):
        history.replace_cause(draft, best.member, cause, best.failure)
        draft.tracking.ended_by = cause = best.failure
    _count_alike(draft, members, cause)

    first = _record_first_failure_time(draft, cause, failure_times)
    not_successes = failed.keys() | exact_times.successes_after_a_failure(draft).keys()
    for member in members:
        if member not in not_successes and _succeeded_before(draft, member, first):
            draft.ledger.record_success(member)
        elif is_gone(draft, member):
            draft.ledger.mark_obsolete(member)
    return cause


def _may_have_caused(failure: Failure, cause: Failure) -> bool:
    """An exit that comes after the cause's needs some sign that its trouble began before."""
    delay = SLOWEST_MEMORY_KILL if failure.reason == "OOMKilled" else timedelta()
    if failure.disruption or failure.time <= cause.time + delay:
        return True
    return weight(cause) is Weight.LOST_PEER or failure.error_kind == "Exception"


def _count_alike(draft: Draft, members: list[Member], cause: Failure) -> None:
    """Ranks that were stopped while they were exiting have the error among their last words."""
    if cause.error_kind == "Exception" and cause.error:
        others = (each for each in members if each.pod.metadata.name != cause.pod)
        count = sum(cause.error in each.exit.message for each in others if each.exit)
        if count > cause.alike:
            cause.alike = count
            history.update_cause(draft, cause)


def _record_first_failure_time(draft: Draft, cause: Failure, times: list[datetime]) -> datetime:
    """A cause may exit after the ranks that it upset, and their pods may be gone by then."""
    first = min(draft.tracking.first_failure_time or cause.earliest_time, *times)
    draft.tracking.first_failure_time = first if first < cause.earliest_time else None
    return first


def _succeeded_before(draft: Draft, member: Member, first_failure: datetime) -> bool:
    """True if the pod succeeded before any failure, and its kubelet was only slower to report.

    A later exit 0 may be the program's answer to a signal, so it is not a success. A supervisor
    tells the two apart, and then success wins a tie, as it does in `results.py`.
    """
    pod, time = member.pod, member.exit.finished_at if member.exit else None
    if time is None or not member.main_succeeded:
        return False
    unasked = draft.tracking.stops_in_place and not (pod.metadata.deleting or pod.stopping)
    before = time < first_failure or (unasked and time == first_failure)
    return before and not outcomes.failure_despite_exit_zero(draft, member)


def _own_failure(draft: Draft, member: Member, cause: Failure) -> Failure | None:
    """This pod's failure, unless it failed only because we stopped it."""
    pod, end = member.pod, member.exit
    found: Failure | None = None
    # A suspension leaves no time to wait and see whether a node that is not Ready comes back.
    cannot_wait = draft.job.policy.suspend and lost_nodes.is_on_unready_node(draft, pod)
    if cannot_wait or lost_nodes.is_lost(draft, pod):
        since = draft.observed.unready_nodes[pod.spec.node_name]
        found = outcomes.failure(draft, member, "NodeLost", since)
    elif (disruption := _disruption(draft, member)) and disruption.precedes_exit:
        found = outcomes.disrupted(draft, member, disruption)
    elif diverged := outcomes.divergence(draft, member):
        found = diverged
    elif end and end.exit_code and end.finished_at:
        # A pod that we stopped exited no earlier than the cause, but perhaps in the same second.
        told_to_stop = pod.metadata.deleting or pod.stopping or member.exit_was_ordered
        signalled = told_to_stop and end.reason != "OOMKilled"
        if not signalled or end.finished_at < cause.time or _wins_a_tie(draft, member, end, cause):
            found = outcomes.exit_of(draft, member, member.main_container, end)
    return found if found and member.wanted and not is_false_start(draft.job, found) else None


def _disruption(draft: Draft, member: Member) -> disruptions.Disruption | None:
    """A peer's report can overtake the news that someone has deleted this pod."""
    stop_time = draft.tracking.in_place.stop_time if draft.tracking.in_place else None
    if stop_time and _was_deleted_while_running(draft, member):
        found = disruptions.find(draft, member)
        if found and found.precedes_exit and found.time <= stop_time:
            return found
    return disruptions.declared(draft, member)


def _was_deleted_while_running(draft: Draft, member: Member) -> bool:
    """We delete a pod ourselves once its supervisor has ended, often in that very second."""
    if not member.pod.metadata.deleting:
        return False
    if (pod := draft.observed.at_deletion.get(member.pod.metadata.uid)) is None:
        return not in_place.has_ended(member)
    main = pod.container(member.main_container)
    return not (main and main.state.terminated)


def _wins_a_tie(draft: Draft, member: Member, end: Terminated, cause: Failure) -> bool:
    """True for an exit in the same second as the cause, with a code that has a rule of its own.

    Each node reports at its own pace, so the rank that failed first may be the last to show it.
    """
    if end.finished_at != cause.time or is_signal(end.exit_code):
        return False
    return outcomes.exit_of(draft, member, member.main_container, end).rule not in ("", cause.rule)
