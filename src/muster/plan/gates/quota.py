"""Waiting for room in a ResourceQuota.

Two jobs that each held half of a quota would wait for each other for ever. So a job that needs all
of its pods, and has never had them all, releases the ones that it has while it waits.
"""

from muster.api.reasons import Reason
from muster.plan.draft import Draft
from muster.plan.gates.create_errors import next_try
from muster.plan.gates.gate import Wait
from muster.plan.messages import clip


def check(draft: Draft) -> Wait | None:
    error = draft.observed.create_error
    if error is None or not error.by_quota:
        return None
    releases = draft.job.needs_everyone and not draft.tracking.whole
    # Once the pods are released, a role that starts after them is no longer among the missing.
    if error.ref not in draft.missing and not releases:
        return None

    # The server's own message has the quota's current use, which would change the status each time.
    quota = clip(error.message).partition("exceeded quota: ")[2].partition(",")[0]
    message = f"the quota {quota} has no room for the rest of the job"
    until = next_try(draft, error)
    if releases and until > draft.now:
        return Wait(Reason.WAITING_FOR_QUOTA, message, until, releases_pods=True)
    if releases and _has_released_pods_left(draft):
        return Wait(Reason.WAITING_FOR_QUOTA, message)
    return Wait(Reason.WAITING_FOR_QUOTA, message, until)


def _has_released_pods_left(draft: Draft) -> bool:
    return any(not (each.pod.ended or draft.ledger.is_current(each)) for each in draft.members)
