"""After a failure has ended an attempt, the job waits for the attempt's other pods to stop."""

from muster.api.reasons import Reason
from muster.plan.draft import Draft
from muster.plan.gates.gate import Wait
from muster.plan.messages import describe


def check(draft: Draft) -> Wait | None:
    if (cause := draft.tracking.ended_by) is None:
        asked = f"{draft.tracking.restart_cause}; waiting for the group to stop"
        return Wait(Reason.RESTARTING, asked) if draft.tracking.stops_in_place else None
    what = describe(cause, draft.job)
    return Wait(Reason.RESTARTING, f"{what}; waiting for the rest of the group to stop")
