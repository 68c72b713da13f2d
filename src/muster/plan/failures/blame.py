"""Which of several failures is the cause. When one rank dies, its peers often die of that."""

from datetime import datetime, timedelta
from enum import IntEnum, auto
from typing import Any

from muster.api.status import Failure
from muster.model.job import Job
from muster.model.log_errors.signals import is_signal
from muster.plan.failures.verdicts import matching_rule

TOGETHER = timedelta(minutes=1)
"""Failures that are this close may have one cause."""


class Weight(IntEnum):
    """The likeliest kind of cause comes first."""

    DISRUPTION = auto()
    KILL = auto()
    """A memory kill, or a signal that Muster did not send."""
    OWN_ERROR = auto()
    LOST_PEER = auto()


def weight(failure: Failure) -> Weight:
    if failure.disruption:
        return Weight.DISRUPTION
    if failure.reason == "OOMKilled" or failure.error_kind == "Signal":
        return Weight.KILL
    # Frameworks often abort while they shut down after an error. The error then says more.
    if failure.error_kind == "LostPeer":
        return Weight.LOST_PEER
    by_signal = is_signal(failure.exit_code) and failure.error_kind != "Exception"
    return Weight.KILL if by_signal else Weight.OWN_ERROR


def blame(job: Job[Any], failure: Failure) -> tuple[object, ...]:
    """A sort key that puts the likeliest cause first."""
    rules, rule, heft = job.failure_matchers, matching_rule(job, failure), weight(failure)
    order: tuple[object, ...] = heft, _began(failure)
    if job.pool:  # Its pods do not fail because of one another, so they count in the order of time.
        # The order says whose logs are read, so what those logs show must not change it.
        was_killed = failure.reason == "OOMKilled" or is_signal(failure.exit_code)
        order = not failure.disruption, failure.time, not was_killed
    # An exit's time is a whole second, so ties are common. A failure for which the user wrote a
    # rule is more often the cause than an effect.
    return *order, rules.index(rule) if rule else len(rules), failure.index, failure.role


def _began(failure: Failure) -> datetime:
    """A rank that is slow to clean up exits long after its error, and after the ranks it upset."""
    is_error = failure.error_kind not in (None, "LastLine")
    return (is_error and failure.error_time) or failure.time + timedelta(seconds=1)
