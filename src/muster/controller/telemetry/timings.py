"""Measuring a job's start time and its restarts from one change of its status.

Nothing is kept in memory, so a wait that spans a change of leader is still measured in full.
"""

from collections import Counter
from datetime import datetime
from typing import NamedTuple

from muster.api.objects import is_plausible
from muster.api.policy import FailureReason
from muster.api.status import Status


class Loss(NamedTuple):
    reason: FailureReason
    seconds: float


def time_to_start(before: Status, after: Status, now: datetime) -> float | None:
    just_started = after.tracking.started and not before.tracking.started
    # A later attempt is a start only if it follows a resume, which sets the start time anew.
    if not (just_started and after.start_time) or (
        after.tracking.attempt and any(each.time >= after.start_time for each in after.failures)
    ):
        return None
    return _seconds(after.start_time, now)


def restarts(before: Status, after: Status) -> Counter[FailureReason]:
    """Count new retries by reason. Those that the status does not list get the latest reason."""
    count = max(after.retries + after.disruptions - before.retries - before.disruptions, 0)
    known = {(each.pod, each.time) for each in before.failures}
    new = [each.reason for each in after.failures if (each.pod, each.time) not in known]
    reasons = Counter(new[::-1][:count])
    if rest := count - reasons.total():
        reasons[after.failures[-1].reason if after.failures else "Error"] += rest
    return reasons


def time_lost(before: Status, after: Status, now: datetime) -> Loss | None:
    restarting = before.condition("Restarting")
    if not (restarting and before.holds("Restarting")) or after.holds("Restarting"):
        return None
    if not before.failures:
        return None
    cause = before.failures[-1]
    # Others can write the status too, and a time with no zone cannot be compared.
    times = filter(is_plausible, filter(None, [cause.time, restarting.last_transition_time]))
    return Loss(cause.reason, _seconds(min(times, default=now), now))


def _seconds(since: datetime, now: datetime) -> float:
    return max((now - since).total_seconds(), 0)  # A node's clock may be ahead of ours.
