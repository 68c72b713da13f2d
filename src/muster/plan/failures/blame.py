"""Which of several failures is the cause. When one rank dies, its peers often die of that."""

from typing import Any

from muster.api.status import Failure
from muster.model.job import Job
from muster.plan.failures.verdicts import FIRST_SIGNAL_CODE, matching_rule


def blame(job: Job[Any], failure: Failure) -> tuple[object, ...]:
    """A sort key that puts the likeliest cause first."""
    killed = failure.reason == "OOMKilled" or (failure.exit_code or 0) > FIRST_SIGNAL_CODE
    rules, rule = job.failure_matchers, matching_rule(job, failure)
    return (
        not failure.disruption,
        failure.time,
        not killed,
        # Times are whole seconds, so ties are common. A failure for which the user wrote a rule is
        # more often the cause than an effect.
        rules.index(rule) if rule else len(rules),
        failure.index,
        failure.role,
    )
