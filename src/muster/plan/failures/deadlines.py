"""`activeDeadlineSeconds` and `startupDeadlineSeconds`. Neither runs while a job is suspended."""

from muster.api.reasons import Reason
from muster.plan.draft import Draft
from muster.plan.failures import stuck_pods
from muster.plan.messages import clip
from muster.plan.state.phase import Phase
from muster.plan.times import after


def enforce(draft: Draft) -> None:
    if not draft.job.policy.suspend:
        _enforce_active_deadline(draft)
        if not draft.finished:
            _enforce_startup_deadline(draft)


def _enforce_active_deadline(draft: Draft) -> None:
    seconds, start = draft.job.policy.active_deadline_seconds, draft.status.start_time
    if seconds is None or start is None:
        return
    draft.wake_at(deadline := after(start, seconds))
    if deadline <= draft.now:
        message = f"the job ran past its activeDeadlineSeconds of {seconds}"
        draft.state.fail(Reason.DEADLINE_EXCEEDED, message)


def _enforce_startup_deadline(draft: Draft) -> None:
    seconds, start = draft.job.policy.startup_deadline_seconds, draft.tracking.attempt_time
    if seconds is None or start is None or draft.tracking.started or draft.phase is Phase.STOPPING:
        return
    draft.wake_at(deadline := after(start, seconds))
    if deadline <= draft.now:
        _, cause = stuck_pods.explain(draft) or (draft.status.reason, draft.status.message)
        message = clip(f"not all replicas started within {seconds} s: {cause}")
        draft.state.fail(Reason.STARTUP_DEADLINE_EXCEEDED, message, warning=True)
