"""Running a failed replica again: what it costs, when it happens, and when to give up."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from muster.api import labels
from muster.api.status import Failure
from muster.model.job import Job
from muster.plan.draft import Draft
from muster.plan.failures import history, outcomes
from muster.plan.failures.verdicts import (
    Verdict,
    blame,
    has_permanent_exit_code,
    is_false_start,
    matching_rule,
    verdict,
)
from muster.plan.messages import describe
from muster.plan.state import transitions
from muster.plan.state.members import Member

FIRST_DELAY_SECONDS = 2
LONGEST_DELAY_SECONDS = 300
HEALTHY_RUN = timedelta(minutes=10)
MOST_AVOIDED_NODES = 16


@dataclass(frozen=True)
class FailedPod:
    member: Member
    failure: Failure


def count_in_place(
    draft: Draft, results: Mapping[Member, object], free: Collection[Member]
) -> list[FailedPod]:
    """Count the kubelet's retries. If they are past the limit, return the latest crashes."""
    status, limit = draft.status, draft.job.policy.backoff_limit
    in_place = sum(member.restarts for member in draft.current_members() if member not in free)
    total = draft.tracking.past_retries + in_place
    used = in_place if draft.job.pool else total  # A batch/v1 Job holds each to the limit alone.
    crashes, owed = [], 0
    for member, result in results.items():
        for crash, retried in outcomes.crashes(draft, member):
            if retried or not isinstance(result, Failure):  # Or it is part of that failure.
                crashes.append(FailedPod(member, crash))
                owed += 0 if retried else 1
    crashes.sort(key=lambda each: blame(draft.job, each.failure))
    history.remember_crashes(draft, [crash.failure for crash in crashes])
    if limit is None or used + owed <= limit or not crashes:
        status.retries = max(status.retries, total)
        return []
    status.retries = max(status.retries, limit)
    latest = max(crash.failure.time for crash in crashes)
    return [crash for crash in crashes if crash.failure.time == latest]


def retry_or_give_up(draft: Draft, failed: Sequence[FailedPod]) -> None:
    """Each replica on its own. They come with the likeliest cause first."""
    failures = [failed_pod.failure for failed_pod in failed]
    if end := fatal(draft, failures):
        cause, reason = end
        give_up(draft, sorted(failed, key=lambda each: each.failure is not cause), reason)
        return
    history.remember(draft, failed[0].member, failures)
    retried = []
    for failed_pod in failed:
        if verdict(draft.job, failed_pod.failure) is Verdict.TOLERATE:
            draft.ledger.record_failure(failed_pod.member)
            continue
        spent = _is_spent(draft, failed_pod.failure)
        charge(draft, failed_pod.failure)
        if spent:
            draft.ledger.record_failure(failed_pod.member)
            continue
        if failed_pod.failure.disruption or failed_pod.failure.reason == "Stalled":
            draft.ledger.interrupt(failed_pod.member)
        else:
            draft.ledger.mark_obsolete(failed_pod.member)
        retried.append(failed_pod)
    if retried:
        lengthen_streak(draft, retried)
        delay(draft)
        transitions.restarting(draft, summary(draft, retried[0].failure))


def _is_spent(draft: Draft, failure: Failure) -> bool:
    """This failure is the end of its replica in a pool, whatever becomes of the job."""
    limit = draft.job.pool.retries_each if draft.job.pool else None
    ruling = verdict(draft.job, failure)
    if limit is None or ruling is Verdict.RETRY_FREE:
        return False
    return ruling is Verdict.ABANDON or draft.ledger.charges(failure.role, failure.index) >= limit


def fatal(draft: Draft, failures: Sequence[Failure]) -> tuple[Failure, str] | None:
    """The first of these failures that the job cannot survive, and the reason to give."""
    job, limit = draft.job, draft.job.policy.backoff_limit
    real = [each for each in failures if not is_false_start(job, each)]
    for failure in real:
        if verdict(job, failure) is Verdict.FAIL:
            return failure, "FailureRule" if matching_rule(job, failure) else "ReplicaFailed"
    costly = [each for each in real if _is_held_to_limit(job, each)]
    if costly and limit is not None and _used(draft) + len(costly) > limit:
        return costly[0], "BackoffLimitExceeded"
    return None


def _used(draft: Draft) -> int:
    return draft.tracking.past_retries if draft.job.pool else draft.status.retries


def _is_held_to_limit(job: Job[Any], failure: Failure) -> bool:
    ruling, rule = verdict(job, failure), matching_rule(job, failure)
    if ruling is Verdict.RETRY_FREE:
        return job.policy.backoff_limit == 0 and not (rule and rule.action == "Ignore")
    return ruling is not Verdict.TOLERATE


def give_up(draft: Draft, failed: Sequence[FailedPod], reason: str) -> None:
    """Fail the job, naming the first of these."""
    history.remember(draft, failed[0].member, [each.failure for each in failed])
    for failed_pod in failed:
        if not draft.ledger.is_current(failed_pod.member):
            continue
        if verdict(draft.job, failed_pod.failure) is not Verdict.RETRY_FREE:
            draft.newly_failed += 1
        if draft.job.pool and not _is_spent(draft, failed_pod.failure):
            draft.ledger.mark_obsolete(failed_pod.member)
        else:
            draft.ledger.record_failure(failed_pod.member)
    fail(draft, failed[0].failure, reason)


def fail(draft: Draft, cause: Failure, reason: str) -> None:
    job, message = draft.job, describe(cause, draft.job)
    if reason == "BackoffLimitExceeded":
        # Failures that come together must add up to what they would have one by one.
        draft.status.retries = max(draft.status.retries, job.policy.backoff_limit or 0)
        message = summary(draft, cause, spent=True)
    elif cause.rule:
        message += f"; {cause.rule} says Fail"
    warning = reason == "FailureRule" or has_permanent_exit_code(job, cause)
    transitions.finish(draft, "Failed", reason, message, warning)


def charge(draft: Draft, failure: Failure) -> None:
    tracking = draft.tracking
    if verdict(draft.job, failure) is Verdict.RETRY_FREE:
        draft.status.disruptions += 1
    else:
        tracking.past_retries += 1
        draft.status.retries += 1
        draft.newly_failed += 1
        if draft.job.pool and draft.job.pool.retries_each is not None:
            draft.ledger.charge(failure.role, failure.index)
    rule = matching_rule(draft.job, failure)
    if rule and rule.avoid_node and failure.node:
        others = [node for node in tracking.avoided_nodes if node != failure.node]
        tracking.avoided_nodes = [*others, failure.node][-MOST_AVOIDED_NODES:]


def lengthen_streak(draft: Draft, failed: Sequence[FailedPod]) -> None:
    """Each pod carries the streak that it was born into, so that one drained node counts once."""

    def before(failed_pod: FailedPod) -> int:
        pod = failed_pod.member.pod
        ran = failed_pod.failure.time - (pod.status.start_time or failed_pod.failure.time)
        if pod.started and ran >= HEALTHY_RUN:
            return 0
        if draft.job.pool:  # Its pod may be older than a success, and is not its index's first.
            earlier = failed_pod.member.incarnation
            return min(draft.tracking.streak, pod.stamp(labels.STREAK), earlier)
        return pod.stamp(labels.STREAK)

    draft.tracking.streak = 1 + max(map(before, failed))


def end_streak(draft: Draft) -> None:
    draft.tracking.streak, draft.tracking.retry_time = 0, None


def delay(draft: Draft) -> None:
    tracking = draft.tracking
    if tracking.streak > 1:
        seconds = FIRST_DELAY_SECONDS * 2 ** min(tracking.streak - 2, 16)
        due = draft.now + timedelta(seconds=min(seconds, LONGEST_DELAY_SECONDS))
        tracking.retry_time = max(due, tracking.retry_time or due)


def summary(draft: Draft, failure: Failure, spent: bool = False) -> str:
    """`worker-3 exited with code 1; 2 of 5 retries used`"""
    limit, used = draft.job.policy.backoff_limit, _used(draft)
    used = max(used, limit or 0) if spent else used
    budget = f"retries used: {used}" if limit is None else f"{used} of {limit} retries used"
    return f"{describe(failure, draft.job)}; {budget}"
