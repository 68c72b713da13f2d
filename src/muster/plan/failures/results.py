"""Recording what the pods have done, and deciding whether that ends the job."""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta

from muster.api.reasons import Reason
from muster.api.status import Failure
from muster.plan.draft import Draft
from muster.plan.failures import (
    backoff,
    causes,
    container_restarts,
    disruptions,
    exact_times,
    group_restart,
    in_place,
    lost_nodes,
    lost_ranks,
    probes,
    retries,
    sidecars,
)
from muster.plan.failures.absent_peers import Absence, Peers
from muster.plan.failures.blame import blame
from muster.plan.failures.outcomes import (
    FailedPod,
    Outcomes,
    Success,
    exit_of,
    memory_kills_with_exit_zero,
    outcome,
)
from muster.plan.failures.verdicts import is_false_start
from muster.plan.messages import describe
from muster.plan.modes import finishing
from muster.plan.state.members import Member
from muster.plan.state.phase import Phase

ASK_AGAIN = timedelta(seconds=5)

_ALREADY = datetime.min.replace(tzinfo=UTC)
_NEVER = datetime.max.replace(tzinfo=UTC)


def need_killing_events(draft: Draft) -> bool:
    """True if only the kubelet's events can tell whether some pod had finished when it exited."""
    if draft.finished or not any(member.exit for member in draft.members):
        return False
    members = draft.current_members()
    deleted_unseen = any(disruptions.was_deleted_unseen(draft, member) for member in members)
    return deleted_unseen or probes.may_explain_an_exit(draft, members)


def record(draft: Draft) -> None:
    """If the job has both succeeded and failed, whichever happened first counts.

    Success wins a tie.
    """
    if draft.awaits_dependencies:
        return
    if (events := draft.observed.killing_events) and events.error:
        message = f"a pod's result depends on events that cannot be read: {events.error}"
        draft.unreadable = Reason.WAITING_FOR_EVENTS, message
        draft.wake_at(draft.now + ASK_AGAIN)
        return
    if draft.phase in (Phase.STOPPING, Phase.SUSPENDED):
        return  # We are ending these pods ourselves, so their exits are not results.
    outcomes = {each: outcome(draft, each) for each in draft.current_members() if each.wanted}
    for member, result in outcomes.items():
        draft.ledger.forget_failure(member)  # Its replica has a current pod again.
        if result is None:
            draft.wake_at(sidecars.end_of_grace(draft, member))

    # An exit that follows the loss of another rank is not a result of its own.
    losses = lost_ranks.find(draft, outcomes)
    followers = {member for loss in losses for member in loss.followers}
    outcomes |= {loss.member: loss.failure for loss in losses if loss.member}
    outcomes = {member: result for member, result in outcomes.items() if member not in followers}
    causes.read_logs(draft, _failed_pods(draft, outcomes, before=_NEVER))

    # Nor is a failure that an absent peer has caused.
    peers = Peers(draft, outcomes)
    excused = _excused_pods(outcomes, peers)
    outcomes = {member: result for member, result in outcomes.items() if member not in excused}

    past_limit = container_restarts.record(draft, outcomes, peers, free=followers)
    success_time = _time_of_success(draft, outcomes)
    if success_time < _NEVER and (due := in_place.reports_due_by(draft)):
        draft.wake_at(due)  # A command may have failed first, while no operator was listening.
        draft.result_is_pending = True
        return
    gives_up = bool(past_limit) and max(each.failure.time for each in past_limit) < success_time
    failed = _failed_pods(draft, outcomes, before=success_time)
    if failed and not gives_up:
        if (settled := causes.settle(draft, failed)) is None:
            draft.result_is_pending = True
            return  # A success that was recorded now would seem to have come before the failure.
        failed = settled
    # If the attempt ends, only the successes that came first count.
    ends_attempt = _cause_of_group_restart(draft, failed) is not None
    attempt_end = min(each.failure.earliest_time for each in failed) if ends_attempt else _NEVER
    _record_successes(draft, outcomes, before=attempt_end)
    for each in failed:
        _record_exit_event(draft, each.member, each.failure.exit_code)
    if gives_up:
        blamed = causes.settle_at_once(draft, past_limit)
        retries.give_up(draft, blamed, Reason.BACKOFF_LIMIT_EXCEEDED)
    elif failed:
        _handle_failures(draft, failed)

    if _goes_on(draft):
        _check_goal(draft)
    if _goes_on(draft):
        lost_ranks.respond(draft, losses)
    if _goes_on(draft):
        for member, (failure, absence) in excused.items():
            if draft.ledger.is_current(member):
                retries.replace_for_free(draft, FailedPod(member, failure), absence)


def _excused_pods(outcomes: Outcomes, peers: Peers) -> dict[Member, tuple[Failure, Absence]]:
    return {
        member: (result, absence)
        for member, result in outcomes.items()
        if isinstance(result, Failure) and (absence := peers.excuse(member, result))
    }


def _goes_on(draft: Draft) -> bool:
    return not draft.finished and draft.phase is not Phase.STOPPING


def _time_of_success(draft: Draft, outcomes: Outcomes) -> datetime:
    """When the job succeeded, if these outcomes make it succeed."""
    times = {}
    for member, result in outcomes.items():
        if isinstance(result, Success):
            times[member] = result.time
        elif result is None and (done := sidecars.done_since(draft, member)):
            times[member] = done  # The work is done, even if a sidecar is still running.
    if times and draft.job.restarts_together:
        later = exact_times.successes_after_a_failure(draft)
        times = {member: later.get(member, time) for member, time in times.items()}
    in_order = sorted(times, key=times.__getitem__)

    def succeeds_with_first(count: int) -> bool:
        return finishing.would_succeed_with(draft.job, draft.ledger, in_order[:count])

    if not succeeds_with_first(len(in_order)):
        return _NEVER
    needed = bisect_left(range(len(in_order)), True, key=succeeds_with_first)
    return times[in_order[needed - 1]] if needed else _ALREADY


def _record_successes(draft: Draft, outcomes: Outcomes, before: datetime) -> None:
    for member, result in outcomes.items():
        if isinstance(result, Success) and result.time < before:
            draft.ledger.record_success(member)
            _record_exit_event(draft, member, 0)
            if warning := _memory_warning(draft, member):
                draft.record_event("OOMKilled", warning, warning=True)
            if draft.mode.success_resets_delay:
                backoff.reset(draft)


def _failed_pods(draft: Draft, outcomes: Outcomes, before: datetime) -> list[FailedPod]:
    """The pods that failed before that time, with the likeliest cause first."""
    failed = (
        FailedPod(member, result)
        for member, result in outcomes.items()
        if isinstance(result, Failure) and lost_nodes.counts_from(draft, result) < before
    )
    return sorted(failed, key=lambda each: blame(draft.job, each.failure))


def _cause_of_group_restart(draft: Draft, failed: list[FailedPod]) -> FailedPod | None:
    real = (each for each in failed if not is_false_start(draft.job, each.failure))
    return next(real, None) if draft.job.restarts_together else None


def _handle_failures(draft: Draft, failed: list[FailedPod]) -> None:
    if cause := _cause_of_group_restart(draft, failed):
        group_restart.end_attempt(draft, cause)
    else:
        retries.retry_or_give_up(draft, failed)


def _check_goal(draft: Draft) -> None:
    if finishing.has_succeeded(draft.job, draft.ledger, draft.members):
        success = finishing.describe_success(draft.job, draft.ledger)
        done = (each for each in draft.members if draft.ledger.holds_result(each))
        warning = next(filter(None, (_memory_warning(draft, each) for each in done)), None)
        draft.state.succeed(Reason.COMPLETED, f"{success}; {warning}" if warning else success)
    elif message := draft.mode.why_goal_is_out_of_reach(draft.status.failures):
        draft.state.fail(Reason.REPLICA_FAILED, message)


def _memory_warning(draft: Draft, member: Member) -> str | None:
    for name, end in memory_kills_with_exit_zero(draft, member):
        what = describe(exit_of(draft, member, name, end), draft.job)
        return f"{what}; a failure rule on OOMKilled would make that a failure"
    return None


def _record_exit_event(draft: Draft, member: Member, code: int | None) -> None:
    if code is not None:
        draft.record_event("ExitedWithCode", f"{member.pod.metadata.name} exited with code {code}")
