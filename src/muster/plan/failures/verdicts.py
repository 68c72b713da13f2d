"""What a job's failure rules, `restartPolicy` and `backoffLimit` say to do about a failure.

These functions see only the job and the failure. `retries.py` and `group_restart.py` act on what
they return. Which failures a rule matches is in `model/failure_rules.py`.
"""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, assert_never

from muster.api.reasons import Reason
from muster.api.status import Failure
from muster.model.failure_rules import Action, FailureMatcher
from muster.model.job import Job
from muster.plan.modes import counting

FIRST_SIGNAL_CODE = 128


class Verdict(Enum):
    RETRY = auto()
    RETRY_FREE = auto()
    TOLERATE = auto()
    """The replica stays failed at no charge, and the job goes on."""
    FAIL_REPLICA = auto()
    """The failure is charged, the replica never runs again, and the job goes on."""
    FAIL = auto()


def verdict(job: Job[Any], failure: Failure) -> Verdict:
    """What to do about a failure, before `backoffLimit` is taken into account."""
    if is_false_start(job, failure):
        return Verdict.RETRY_FREE
    if rule := matching_rule(job, failure):
        return _of_action(rule.action)
    if failure.permanent:
        return Verdict.FAIL
    # A stall is the whole job's, whichever rank it names.
    role = job.roles.get((failure.reason == "Stalled" and job.lead) or failure.role)
    if role and role.restart_policy == "Never":
        alone = not job.restarts_together and failure.reason != "Stalled"
        tolerated = alone and job.runtime.tolerates(job, failure.role)
        return Verdict.TOLERATE if tolerated else Verdict.FAIL
    if has_permanent_exit_code(job, failure):
        return Verdict.FAIL
    return Verdict.RETRY_FREE if counting.is_free_disruption(job, failure) else Verdict.RETRY


def _of_action(action: Action) -> Verdict:
    match action:
        case "Fail":
            return Verdict.FAIL
        case "FailReplica":
            return Verdict.FAIL_REPLICA
        case "Retry":
            return Verdict.RETRY
        case "RetryFree" | "Ignore":
            return Verdict.RETRY_FREE
        case _:
            assert_never(action)


def first_fatal(
    job: Job[Any], failures: Sequence[Failure], retries_used: int
) -> tuple[Failure, Reason] | None:
    """The first of these failures that the job cannot survive, and the reason to give."""
    real = [each for each in failures if not is_false_start(job, each)]
    for failure in real:
        if verdict(job, failure) is Verdict.FAIL:
            by_rule = matching_rule(job, failure)
            return failure, Reason.FAILURE_RULE if by_rule else Reason.REPLICA_FAILED
    limited, limit = [each for each in real if _needs_retry(job, each)], job.policy.backoff_limit
    if limited and limit is not None and retries_used + len(limited) > limit:
        return limited[0], Reason.BACKOFF_LIMIT_EXCEEDED
    return None


def _needs_retry(job: Job[Any], failure: Failure) -> bool:
    """True if `backoffLimit` must have room. A limit of 0 forbids even most free retries."""
    ruling, rule = verdict(job, failure), matching_rule(job, failure)
    if ruling is Verdict.RETRY_FREE:
        return job.policy.backoff_limit == 0 and not (rule and rule.action == "Ignore")
    return ruling is not Verdict.TOLERATE


def is_false_start(job: Job[Any], failure: Failure) -> bool:
    """True if the pod was disrupted before it ran. Every policy allows a new pod for it."""
    return counting.is_free_disruption(job, failure) and not failure.started


def has_permanent_exit_code(job: Job[Any], failure: Failure) -> bool:
    """Under `restartPolicy: ExitCode`, only a program that a signal killed is retried."""
    by_code, code = goes_by_exit_code(job, failure.role), failure.effective_code
    return by_code and failure.started and code is not None and code < FIRST_SIGNAL_CODE


def goes_by_exit_code(job: Job[Any], role: str) -> bool:
    return role in job.roles and job.roles[role].restart_policy == "ExitCode"


def matching_rule(job: Job[Any], failure: Failure) -> FailureMatcher | None:
    return next((each for each in job.failure_matchers if each.source == failure.rule), None)
