"""After a failure has ended an attempt, the job waits for the attempt's other pods to stop."""

from muster.api.reasons import Reason
from muster.plan.draft import Draft
from muster.plan.gates.gate import Wait
from muster.plan.messages import describe


def check(draft: Draft) -> Wait | None:
    if (cause := draft.tracking.ended_by) is None:
        return None
    what = describe(cause, draft.job)
    return Wait(Reason.RESTARTING, f"{what}; waiting for the rest of the group to stop")
