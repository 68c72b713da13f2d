"""What a job's policy makes of a failure, and which of several failures is to blame."""

from enum import Enum, auto
from typing import Any

from muster.api.status import Failure
from muster.model.failure_rules import FailureMatcher
from muster.model.job import Job

FIRST_SIGNAL_CODE = 128


class Verdict(Enum):
    RETRY = auto()
    RETRY_FREE = auto()
    TOLERATE = auto()
    """The replica stays failed, and the job goes on."""
    ABANDON = auto()
    """The same, but it is charged, and nothing gives the replica another go."""
    FAIL = auto()


_BY_ACTION = {
    "Fail": Verdict.FAIL,
    "FailReplica": Verdict.ABANDON,
    "Retry": Verdict.RETRY,
    "RetryFree": Verdict.RETRY_FREE,
    "Ignore": Verdict.RETRY_FREE,
}


def verdict(job: Job[Any], failure: Failure) -> Verdict:
    """Before `backoffLimit` is taken into account."""
    if is_false_start(job, failure):
        return Verdict.RETRY_FREE
    if rule := matching_rule(job, failure):
        return _BY_ACTION[rule.action]
    role = job.roles.get(failure.role)
    if role and role.restart_policy == "Never":
        alone = not job.restarts_together and failure.reason != "Stalled"
        return (
            Verdict.TOLERATE if alone and job.runtime.tolerates(job, failure.role) else Verdict.FAIL
        )
    if has_permanent_exit_code(job, failure):
        return Verdict.FAIL
    return Verdict.RETRY_FREE if _is_excused(job, failure) else Verdict.RETRY


def is_false_start(job: Job[Any], failure: Failure) -> bool:
    """The pod was taken away before it ran, so another is no retry, and any policy allows it."""
    return _is_excused(job, failure) and not failure.started


def _is_excused(job: Job[Any], failure: Failure) -> bool:
    return failure.disruption and not bool(job.runtime.job_counting)


def has_permanent_exit_code(job: Job[Any], failure: Failure) -> bool:
    role, code = job.roles.get(failure.role), failure.exit_code
    by_code = role is not None and role.restart_policy == "ExitCode"
    return by_code and failure.started and code is not None and code < FIRST_SIGNAL_CODE


def matching_rule(job: Job[Any], failure: Failure) -> FailureMatcher | None:
    return next((each for each in job.failure_matchers if each.source == failure.rule), None)


def blame(job: Job[Any], failure: Failure) -> tuple[object, ...]:
    """Sorts the likeliest cause first. When one rank dies, its peers die of that."""
    killed = failure.reason == "OOMKilled" or (failure.exit_code or 0) > FIRST_SIGNAL_CODE
    rules, rule = job.failure_matchers, matching_rule(job, failure)
    return (
        not failure.disruption,
        failure.time,
        not killed,
        # Times are whole seconds. An exit code that the user singled out is rarely a mere effect.
        rules.index(rule) if rule else len(rules),
        failure.index,
        failure.role,
    )
