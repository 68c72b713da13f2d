"""The delay before a retry, which doubles with each failure in a row."""

from collections.abc import Sequence
from datetime import timedelta

from muster.plan.draft import Draft
from muster.plan.failures.outcomes import FailedPod

FIRST_DELAY_SECONDS = 2
LONGEST_DELAY_SECONDS = 300
HEALTHY_RUN = timedelta(minutes=10)


def lengthen_streak(draft: Draft, failed: Sequence[FailedPod]) -> None:
    """Count one more failure in a row.

    Each pod is stamped with the streak at its creation. Pods that fail one after another from one
    cause, as on a drained node, therefore lengthen the streak only once.
    """

    def streak_before(each: FailedPod) -> int:
        return 0 if ran_well(each) else draft.mode.streak_before(each.member)

    draft.tracking.streak = 1 + max(map(streak_before, failed))


def ran_well(failed: FailedPod) -> bool:
    pod, time = failed.member.pod, failed.failure.time
    return failed.failure.started and time - (pod.status.start_time or time) >= HEALTHY_RUN


def start_delay(draft: Draft) -> None:
    tracking = draft.tracking
    if tracking.streak > 1:
        seconds = FIRST_DELAY_SECONDS * 2 ** min(tracking.streak - 2, 16)
        due = draft.now + timedelta(seconds=min(seconds, LONGEST_DELAY_SECONDS))
        tracking.retry_time = max(due, tracking.retry_time or due)


def reset(draft: Draft) -> None:
    draft.tracking.streak, draft.tracking.retry_time = 0, None
