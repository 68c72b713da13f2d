"""Restarting all replicas together, with one retry charged and no overlap between attempts.

When a node fails, the other ranks often crash before Kubernetes notices, so the first failure to
show is not always the cause. Muster therefore ends the attempt first, and waits for every pod to
stop. Only then does it choose the cause, and decide whether the restart counts as a retry.
"""

from muster.api.reasons import Reason
from muster.api.status import Failure
from muster.plan.draft import Draft
from muster.plan.failures import (
    absent_peers,
    backoff,
    disruptions,
    exact_times,
    history,
    in_place,
    lost_nodes,
    outcomes,
    retries,
)
from muster.plan.failures.blame import blame
from muster.plan.failures.outcomes import FailedPod
from muster.plan.failures.verdicts import FIRST_SIGNAL_CODE, is_false_start
from muster.plan.messages import describe
from muster.plan.modes import finishing
from muster.plan.state.members import Member


def end_attempt(draft: Draft, failed: FailedPod) -> None:
    job, cause = draft.job, failed.failure
    never = all(role.restart_policy == "Never" for role in job.populated_roles)
    no_cause_is_retried = (never and not job.failure_matchers) or job.policy.backoff_limit == 0
    if no_cause_is_retried and (fatal := retries.first_fatal(draft, [cause])):
        retries.give_up(draft, [failed], fatal[1])
        return
    keeps_pods = in_place.is_possible_after(draft, failed)
    history.record(draft, failed.member, [cause])
    backoff.lengthen_streak(draft, [failed])
    draft.state.stop_group(cause, describe(cause, job))
    if keeps_pods:
        draft.state.stop_in_place(after_healthy_run=backoff.ran_well(failed))


def stop_pods(draft: Draft) -> None:
    """If the job looks set to fail, its pods are stopped and not deleted, to keep their logs."""
    cause = draft.tracking.ended_by
    is_last_attempt = cause is not None and retries.first_fatal(draft, [cause]) is not None
    if is_last_attempt:
        draft.state.stop_pods_after_all()
    elif draft.tracking.stops_in_place:
        in_place.delete_pods_that_cannot_stop(draft)
        return
    for pod in draft.pods:
        if is_last_attempt:
            draft.stop(pod)
        else:
            draft.delete("Pod", pod)


def restart_once_stopped(draft: Draft) -> None:
    """Start the next attempt, or end the job, once every pod has reported how it ended."""
    if (cause := draft.tracking.ended_by) is None:
        return
    if (events := draft.observed.killing_events) and events.error:
        return
    cause = _record_stopped_pods(draft, cause)
    if draft.ledger.reaches(draft.job.goal):
        draft.state.succeed(Reason.COMPLETED, finishing.describe_success(draft.job, draft.ledger))
        return
    if (kept := pods_to_keep(draft)) is None:
        return
    for member in draft.current_members():
        draft.ledger.mark_obsolete(member)
    if fatal := retries.first_fatal(draft, [cause]):
        draft.ledger.mark_failed(cause.role, cause.index)
        draft.newly_failed += 1
        retries.fail_job(draft, *fatal)
        return
    retries.charge(draft, cause)
    absent_peers.record_disruption(draft, cause)
    backoff.start_delay(draft)
    begin_next_attempt(draft, retries.summary(draft, cause), kept)


def pods_to_keep(draft: Draft) -> list[Member] | None:
    """The pods whose commands have stopped in place, or None while any pod may still be at work."""
    if draft.job.policy.suspend:
        return []
    members = draft.current_members()
    in_time = draft.tracking.stops_in_place and all(map(in_place.has_stopped, members))
    if members and not in_time:
        return None
    # A pod's count of restarts never goes down, so the next attempt would be charged for them too.
    return [member for member in members if not member.restarts]


def begin_next_attempt(draft: Draft, message: str, kept: list[Member]) -> None:
    if draft.tracking.stops_in_place:
        draft.stopped_in_place = list(draft.members)
    draft.state.group_stopped(draft.members, message, kept)
    if kept:
        # A pod that the cache lacks has not confirmed anything.
        draft.needs_every_pod |= len(kept) < draft.job.size
        draft.read_pods()


def is_gone(draft: Draft, member: Member) -> bool:
    return not member.pod.alive or lost_nodes.is_lost(draft, member.pod)


def _record_stopped_pods(draft: Draft, cause: Failure) -> Failure:
    """Mark each pod that has stopped as obsolete, and return the likeliest cause so far."""
    too_late = exact_times.successes_after_a_failure(draft)
    for member in draft.current_members():
        own = _own_failure(draft, member, cause)
        if own and blame(draft.job, own) < blame(draft.job, cause):
            history.replace_cause(draft, member, cause, own)
            draft.tracking.ended_by = cause = own
        if not own and member not in too_late and _succeeded_before(draft, member, cause):
            draft.ledger.record_success(member)
        elif is_gone(draft, member):
            draft.ledger.mark_obsolete(member)
    return cause


def _succeeded_before(draft: Draft, member: Member, cause: Failure) -> bool:
    """True if the pod succeeded before the failure, and its kubelet was only slower to report.

    A later exit 0 may be the program's answer to a signal, so it is not a success. A supervisor
    tells the two apart, and then success wins a tie, as it does in `results.py`.
    """
    pod, time = member.pod, member.exit.finished_at if member.exit else None
    if time is None or not member.main_succeeded:
        return False
    unasked = draft.tracking.stops_in_place and not (pod.metadata.deleting or pod.stopping)
    before = time < cause.earliest_time or (unasked and time == cause.earliest_time)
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
    elif end and end.exit_code and end.finished_at:
        # A pod that we stopped exited no earlier than the cause, but perhaps in the same second.
        told_to_stop = pod.metadata.deleting or pod.stopping or member.exit_was_ordered
        signalled = told_to_stop and end.reason != "OOMKilled"
        own = outcomes.exit_of(draft, member, member.main_container, end)
        if not signalled or end.finished_at < cause.time or _wins_a_tie(own, cause):
            found = own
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


def _wins_a_tie(failure: Failure, cause: Failure) -> bool:
    """True for an exit in the same second as the cause, with a code that has a rule of its own.

    Each node reports at its own pace, so the rank that failed first may be the last to show it.
    """
    by_signal = (failure.exit_code or 0) > FIRST_SIGNAL_CODE
    return failure.time == cause.time and not by_signal and failure.rule not in ("", cause.rule)
