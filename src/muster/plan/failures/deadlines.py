"""`activeDeadlineSeconds` and `startupDeadlineSeconds`.

Neither runs while a job is suspended, or has yielded its nodes to another.
"""

from muster.api.reasons import Reason
from muster.plan.draft import Draft
from muster.plan.failures import stuck_pods
from muster.plan.messages import clip
from muster.plan.state.phase import Phase
from muster.plan.times import after


def start_clocks(draft: Draft) -> None:
    """The deadlines count from when the job may create pods, or from when it was first held up."""
    tracking = draft.tracking
    start = min(tracking.held_since or draft.stamp, draft.stamp)
    if draft.status.start_time is None:
        draft.status.start_time, tracking.yielded_seconds = start, 0
    tracking.attempt_time = tracking.attempt_time or start
    tracking.held_since = None


def record_hold_up(draft: Draft) -> None:
    """Start the deadlines of an attempt that a gate keeps from creating its pods."""
    tracking = draft.tracking
    if not (tracking.attempt_time or tracking.held_since):
        tracking.held_since = max(draft.stamp, tracking.retry_time or draft.stamp)


def end_pause(draft: Draft) -> None:
    """End a job's yielding, and move its deadlines on by as long as that has lasted."""
    tracking, wait = draft.tracking, draft.tracking.capacity_wait
    if not (wait and wait.yield_time):
        return
    seconds = max(int((draft.stamp - wait.yield_time).total_seconds()), 0)
    wait.yield_time = None
    tracking.yielded_seconds += seconds
    if tracking.attempt_time:
        tracking.attempt_time = min(after(tracking.attempt_time, seconds), draft.stamp)


def enforce(draft: Draft) -> None:
    if not (draft.job.policy.suspend or draft.tracking.has_yielded or draft.result_is_pending):
        _enforce_active_deadline(draft)
        if not draft.finished:
            _enforce_startup_deadline(draft)


def _enforce_active_deadline(draft: Draft) -> None:
    seconds = draft.job.policy.active_deadline_seconds
    start = draft.status.start_time or draft.tracking.held_since
    if seconds is None or start is None:
        return
    yielded = draft.tracking.yielded_seconds if draft.status.start_time else 0
    draft.wake_at(deadline := after(start, seconds + yielded))
    if deadline <= draft.now:
        message = f"the job ran past its activeDeadlineSeconds of {seconds}"
        if draft.status.reason not in ("", Reason.RUNNING):
            message = clip(f"{message} while it was held up: {draft.status.message}")
        draft.state.fail(Reason.DEADLINE_EXCEEDED, message)


def _enforce_startup_deadline(draft: Draft) -> None:
    seconds = draft.job.policy.startup_deadline_seconds
    start = draft.tracking.attempt_time or draft.tracking.held_since
    if seconds is None or start is None or draft.tracking.started or draft.phase is Phase.STOPPING:
        return
    draft.wake_at(deadline := after(start, seconds))
    if deadline <= draft.now:
        _, cause = stuck_pods.explain(draft) or (draft.status.reason, draft.status.message)
        message = clip(f"not all replicas started within {seconds} s: {cause}")
        draft.state.fail(Reason.STARTUP_DEADLINE_EXCEEDED, message, warning=True)
