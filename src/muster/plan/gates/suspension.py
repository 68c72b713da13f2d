"""A suspended job has no pods. When it is resumed, they are created from the current templates."""

from muster.api.reasons import Reason
from muster.plan.draft import Draft
from muster.plan.gates.gate import Wait
from muster.plan.messages import clip
from muster.plan.objects import scaling
from muster.plan.state.phase import Phase


def check(draft: Draft) -> Wait | None:
    if not draft.job.policy.suspend:
        return None
    stopping = not all(map(draft.mode.keeps, draft.pods))
    outlook = "; waiting for its pods to stop" if stopping else ""
    if draft.tracking.queued_by == "Muster" and not stopping:
        outlook = ", and joins its queue only when it is resumed"
    # Kueue deactivates a Workload itself too, as when an admission check rejects it.
    workload = draft.workload
    why = f": {workload.why_waiting}" if workload and workload.is_deactivated else ""
    return Wait(Reason.SUSPENDED, clip(f"the job is suspended{why}{outlook}"), is_chosen=True)


def suspend(draft: Draft) -> None:
    # A new leader's cache may lack pods, which would run on without their Services.
    draft.needs_every_pod |= draft.is_under_way
    draft.state.suspend()
    scaling.stop_everything(draft)


def resume_if_asked(draft: Draft) -> None:
    if not draft.job.policy.suspend and draft.phase is Phase.SUSPENDED:
        draft.state.resume(draft.members)
