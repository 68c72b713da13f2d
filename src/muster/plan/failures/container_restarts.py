"""Counting the restarts that the kubelet makes in place, which use up `backoffLimit` too."""

from collections.abc import Collection

from muster.api.status import Failure
from muster.plan.draft import Draft
from muster.plan.failures import history, outcomes
from muster.plan.failures.blame import blame
from muster.plan.failures.outcomes import FailedPod, Outcomes
from muster.plan.state.members import Member


def record(draft: Draft, results: Outcomes, free: Collection[Member]) -> FailedPod | None:
    """Update `status.retries`. If that passes the limit, return the crash that did it."""
    status, limit = draft.status, draft.job.policy.backoff_limit
    in_place = sum(member.restarts for member in draft.current_members() if member not in free)
    crashes, not_yet_restarted = [], 0
    for member, result in results.items():
        for crash, restarted in outcomes.crashes(draft, member):
            # If the whole pod has failed, its last crash is that failure, and is counted there.
            if restarted or not isinstance(result, Failure):
                crashes.append(FailedPod(member, crash))
                not_yet_restarted += 0 if restarted else 1
    crashes.sort(key=lambda each: blame(draft.job, each.failure))
    history.record_crashes(draft, [crash.failure for crash in crashes])

    used = draft.mode.restarts_used(in_place) + not_yet_restarted
    if limit is None or used <= limit or not crashes:
        status.retries = max(status.retries, draft.tracking.past_retries + in_place)
        return None
    status.retries = max(status.retries, limit)
    return max(crashes, key=lambda each: each.failure.time)
