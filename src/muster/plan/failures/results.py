"""Taking down what the pods have done, and whether that decides the job."""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta

from muster.api.status import Failure
from muster.plan.draft import Draft
from muster.plan.failures import (
    disruptions,
    group_restart,
    lost_nodes,
    lost_ranks,
    probes,
    retries,
    sidecars,
)
from muster.plan.failures.outcomes import Outcomes, Success, outcome
from muster.plan.failures.retries import FailedPod
from muster.plan.failures.verdicts import blame, is_false_start
from muster.plan.messages import some_of
from muster.plan.modes import pool
from muster.plan.state import transitions
from muster.plan.state.members import Member

ASK_AGAIN = timedelta(seconds=5)

_ALREADY = datetime.min.replace(tzinfo=UTC)
_NEVER = datetime.max.replace(tzinfo=UTC)


def depend_on_killing_events(draft: Draft) -> bool:
    """Whether only the kubelet's events can tell if some pod had finished when it exited."""
    if draft.finished or not any(member.exit for member in draft.members):
        return False
    members = draft.current_members()
    deleted_unseen = any(disruptions.was_deleted_unseen(draft, member) for member in members)
    return deleted_unseen or probes.may_explain_an_exit(draft, members)


def record(draft: Draft) -> None:
    """Of success and failure, whichever happened first counts; on a tie, success."""
    if draft.waiting:
        return
    if (events := draft.observed.killing_events) and events.error:
        message = f"a pod's result depends on events that cannot be read: {events.error}"
        draft.held_up("WaitingForEvents", message)
        draft.wake_at(draft.now + ASK_AGAIN)
        return
    if draft.tracking.ended_by or draft.status.holds("Suspended"):
        return  # We are ending these pods ourselves.
    outcomes = {
        member: outcome(draft, member) for member in draft.current_members() if member.wanted
    }
    for member in outcomes:
        draft.ledger.forget_failure(member)

    # An exit that follows the loss of another rank is no result of its own.
    losses = lost_ranks.find(draft, outcomes)
    followers = {member for loss in losses for member in loss.followers}
    outcomes |= {loss.member: loss.failure for loss in losses if loss.member}
    outcomes = {member: result for member, result in outcomes.items() if member not in followers}

    past_limit = retries.count_in_place(draft, outcomes, free=followers)
    won = _time_of_success(draft, outcomes)
    _record_successes(draft, outcomes)
    failed = _failed_pods(draft, outcomes, before=won)
    if past_limit and past_limit[0].failure.time < won:
        retries.give_up(draft, past_limit[:1], "BackoffLimitExceeded")
    elif failed:
        _answer(draft, failed)

    if not draft.finished and not draft.tracking.ended_by:
        _judge_goal(draft)
    if not draft.finished and not draft.tracking.ended_by:
        lost_ranks.respond(draft, losses)


def _time_of_success(draft: Draft, outcomes: Outcomes) -> datetime:
    """When the job's goal was reached, if these outcomes make it so."""
    times = {}
    for member, result in outcomes.items():
        if isinstance(result, Success):
            times[member] = result.time
        elif result is None and (done := sidecars.done_since(draft, member)):
            times[member] = done  # A sidecar that still reports does not make the work less done.
    goal, in_order = draft.job.goal, sorted(times, key=times.__getitem__)
    if goal.drains or not draft.ledger.reaches(goal, also=in_order):
        return _NEVER
    needed = bisect_left(
        range(len(in_order)), True, key=lambda n: draft.ledger.reaches(goal, also=in_order[:n])
    )
    return times[in_order[needed - 1]] if needed else _ALREADY


def _record_successes(draft: Draft, outcomes: Outcomes) -> None:
    for member, result in outcomes.items():
        if isinstance(result, Success):
            draft.ledger.record_success(member)
            _tell_of_exit(draft, member, 0)
            if draft.job.pool:
                retries.end_streak(draft)


def _failed_pods(draft: Draft, outcomes: Outcomes, before: datetime) -> list[FailedPod]:
    """The likeliest cause comes first."""
    failed = [
        FailedPod(member, result)
        for member, result in outcomes.items()
        if isinstance(result, Failure) and lost_nodes.counts_from(draft, result) < before
    ]
    failed.sort(key=lambda each: blame(draft.job, each.failure))
    for failed_pod in failed:
        _tell_of_exit(draft, failed_pod.member, failed_pod.failure.exit_code)
    return failed


def _answer(draft: Draft, failed: list[FailedPod]) -> None:
    causes = [each for each in failed if not is_false_start(draft.job, each.failure)]
    if draft.job.restarts_together and causes:
        group_restart.end_attempt(draft, causes[0])
    else:
        retries.retry_or_give_up(draft, failed)


def _judge_goal(draft: Draft) -> None:
    goal = draft.job.goal
    if draft.ledger.reaches(goal) and not (goal.drains and draft.unfinished_workers()):
        transitions.succeed(draft)
    elif draft.job.pool:
        pool.give_up_if_hopeless(draft, draft.job.pool)
    else:
        _give_up_if_hopeless(draft)


def _tell_of_exit(draft: Draft, member: Member, code: int | None) -> None:
    if code is not None:
        draft.record_event("ExitedWithCode", f"{member.pod.metadata.name} exited with code {code}")


def _give_up_if_hopeless(draft: Draft) -> None:
    """Tolerated failures can leave a job with nothing to wait for, and its goal out of reach."""
    roles = {need.role for need in draft.job.goal.needs}
    if not any(draft.ledger.failed(role) for role in roles):
        return
    # If someone deletes a failed pod, its replica gets another go.
    spent = {
        (member.role, member.index)
        for member in draft.members
        if draft.ledger.holds_result(member) and not member.pod.metadata.deleting
    }
    left = [replica for replica, _ in draft.outstanding() if replica.role in roles]
    if all((replica.role, replica.index) in spent for replica in left):
        names = some_of([f"{replica.role.lower()}-{replica.index}" for replica in left])
        transitions.finish(draft, "Failed", "ReplicaFailed", f"{names} failed, and the rest ended")
