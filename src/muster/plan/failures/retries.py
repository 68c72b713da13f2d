"""Acting on the verdicts for failed pods: charging a retry, or failing the job."""

from collections.abc import Sequence

from muster.api.reasons import Reason
from muster.api.status import Failure
from muster.plan.draft import Draft
from muster.plan.failures import absent_peers, avoided_nodes, backoff, history, verdicts
from muster.plan.failures.absent_peers import Absence
from muster.plan.failures.outcomes import FailedPod
from muster.plan.failures.verdicts import Verdict, verdict
from muster.plan.messages import describe_cause

ABSENT = " was not running"
"""The `detail` of a failure for want of a peer ends with this."""


def retry_or_give_up(draft: Draft, failed: Sequence[FailedPod]) -> None:
    """Retry each replica on its own. The likeliest cause must come first in `failed`."""
    failures = [each.failure for each in failed]
    if fatal := first_fatal(draft, failures):
        cause, reason = fatal
        is_victim = cause.error_kind == "LostPeer" and failures[0].error_kind != "LostPeer"
        if is_victim and not draft.job.pool:
            cause.detail = cause.detail or had_failed_first(failed[0])
        give_up(draft, sorted(failed, key=lambda each: each.failure is not cause), reason)
        return
    history.record(draft, failed[0].member, failures)
    retried = []
    for each in failed:
        member, failure = each.member, each.failure
        if verdict(draft.job, failure) is Verdict.TOLERATE:
            draft.ledger.record_failure(member)
            continue
        ends_replica = _ends_replica(draft, failure)
        charge(draft, failure)
        if ends_replica:
            draft.ledger.record_failure(member)
            continue
        if failure.disruption or failure.reason == "Stalled":
            draft.ledger.interrupt(member)
        else:
            draft.ledger.mark_obsolete(member)
        absent_peers.record_disruption(draft, failure)
        retried.append(each)
    if retried:
        backoff.lengthen_streak(draft, retried)
        backoff.start_delay(draft)
        draft.state.retry(summary(draft, retried[0].failure))


def had_failed_first(culprit: FailedPod) -> str:
    """The `detail` of a failure that is named although it only followed the culprit's."""
    return f"{culprit.member.name} had failed first"


def replace_for_free(draft: Draft, failed: FailedPod, absence: Absence) -> None:
    """Replace a pod that failed for want of a peer. If its program never ran, nothing failed."""
    member, failure = failed.member, failed.failure
    draft.ledger.mark_obsolete(member)
    if not absent_peers.is_long_wait(member, failure):  # A long wait is delay enough.
        backoff.lengthen_streak(draft, [failed])
        backoff.start_delay(draft)
    if failure.started:
        failure.detail = absence.name + ABSENT
        history.record(draft, member, [failure])
        draft.status.disruptions += 1
        draft.state.retry(summary(draft, failure))


def first_fatal(draft: Draft, failures: Sequence[Failure]) -> tuple[Failure, Reason] | None:
    return verdicts.first_fatal(draft.job, failures, draft.mode.retries_used(draft.status))


def _ends_replica(draft: Draft, failure: Failure) -> bool:
    """True if the replica has no retries of its own left, whatever becomes of the job."""
    limit, ruling = draft.mode.retries_per_replica, verdict(draft.job, failure)
    if limit is None or ruling is Verdict.RETRY_FREE:
        return False
    used = draft.ledger.charges(failure.role, failure.index)
    return ruling is Verdict.FAIL_REPLICA or used >= limit


def charge(draft: Draft, failure: Failure) -> None:
    tracking = draft.tracking
    if verdict(draft.job, failure) is Verdict.RETRY_FREE:
        draft.status.disruptions += 1
    else:
        tracking.past_retries += 1
        draft.status.retries += 1
        draft.newly_failed += 1
        if draft.mode.retries_per_replica is not None:
            draft.ledger.charge(failure.role, failure.index)
    rule = verdicts.matching_rule(draft.job, failure)
    blames_no_rank = failure.reason == "Stalled" and failure.alike
    if rule and rule.avoid_node and failure.node and not blames_no_rank:
        avoided_nodes.avoid(draft, failure.node)


def give_up(draft: Draft, failed: Sequence[FailedPod], reason: Reason) -> None:
    """Record these failures, and fail the job with the first of them as the cause."""
    history.record(draft, failed[0].member, [each.failure for each in failed])
    for each in failed:
        if not draft.ledger.is_current(each.member):
            continue
        if verdict(draft.job, each.failure) is not Verdict.RETRY_FREE:
            draft.newly_failed += 1
        if draft.mode.replica_fails_with_job or _ends_replica(draft, each.failure):
            draft.ledger.record_failure(each.member)
        else:
            draft.ledger.mark_obsolete(each.member)
    fail_job(draft, failed[0].failure, reason)


def fail_job(draft: Draft, cause: Failure, reason: Reason) -> None:
    job, message = draft.job, describe_cause(cause, draft.job)
    if reason is Reason.BACKOFF_LIMIT_EXCEEDED:
        # Failures that come together must add up to the same count as they would one by one.
        draft.status.retries = max(draft.status.retries, job.policy.backoff_limit or 0)
        message = summary(draft, cause, exhausted=True)
    elif cause.rule:
        message += f"; {cause.rule} says Fail"
    warning = reason is Reason.FAILURE_RULE or verdicts.has_permanent_exit_code(job, cause)
    draft.state.fail(reason, message, warning, cause)


def summary(draft: Draft, failure: Failure, exhausted: bool = False) -> str:
    """For example, `worker-3 exited with code 1; 2 of 5 retries used`."""
    limit, used = draft.job.policy.backoff_limit, draft.mode.retries_used(draft.status)
    used = max(used, limit or 0) if exhausted else used
    budget = f"retries used: {used}" if limit is None else f"{used} of {limit} retries used"
    return f"{describe_cause(failure, draft.job)}; {budget}"
