"""After failures in a row, new pods wait for a delay that doubles each time."""

from muster.api.reasons import Reason
from muster.plan.draft import Draft
from muster.plan.gates.gate import Wait


def check(draft: Draft) -> Wait | None:
    if (time := draft.tracking.retry_time) is None:
        return None
    return Wait(Reason.STARTING, f"the next try is at {time:%H:%M:%S} UTC", until=time)
