"""Time limits. None of them runs while a job is suspended."""

from muster.plan.draft import Draft
from muster.plan.messages import clip
from muster.plan.state import transitions
from muster.plan.status import explanation


def enforce(draft: Draft) -> None:
    policy, tracking, start = draft.job.policy, draft.tracking, draft.status.start_time
    if policy.suspend:
        return
    active, startup = policy.active_deadline_seconds, policy.startup_deadline_seconds
    starting = not tracking.started and not tracking.ended_by and tracking.attempt_time
    if start and active is not None and draft.has_passed(start, active):
        message = f"the job ran past its activeDeadlineSeconds of {active}"
        transitions.finish(draft, "Failed", "DeadlineExceeded", message)
    elif starting and startup is not None and draft.has_passed(starting, startup):
        cause = explanation.pod_trouble(draft) or (draft.status.reason, draft.status.message)
        message = clip(f"not all replicas started within {startup} s: {cause[1]}")
        transitions.finish(draft, "Failed", "StartupDeadlineExceeded", message, warning=True)
