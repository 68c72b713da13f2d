"""A job with an invalid spec fails only if it has nothing to lose. Otherwise it waits for a fix."""

from muster.api.reasons import Reason
from muster.plan.draft import Draft
from muster.plan.gates.gate import Wait
from muster.plan.messages import clip


def check(draft: Draft) -> Wait | None:
    if not draft.problems:
        return None
    message = f"no pod is made or removed until this is mended: {_problems(draft)}"
    return Wait(Reason.INVALID_SPEC, message)


def fail_if_never_run(draft: Draft) -> None:
    if not draft.problems or draft.has_run:
        return
    if all(member.pod.ended for member in draft.current_members()):
        draft.record_extra_event("FailedValidation", _problems(draft), warning=True)
        draft.state.fail(Reason.INVALID_SPEC, _problems(draft), warning=True)


def _problems(draft: Draft) -> str:
    return clip("; ".join(map(str, draft.problems[:8])))
