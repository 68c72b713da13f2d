"""Noticing that training has frozen although no pod has exited."""

from datetime import timedelta

from muster.plan.actions import CheckLogs
from muster.plan.draft import Draft
from muster.plan.failures import group_restart, outcomes, retries, sidecars
from muster.plan.failures.retries import FailedPod

ASK_AGAIN_SECONDS = 10


def detect(draft: Draft) -> None:
    timeout, log_activity = draft.job.policy.stall_timeout_seconds, draft.observed.log_activity
    if timeout is None or draft.job.policy.suspend or draft.tracking.ended_by:
        return
    places = [member for _, member in draft.expected()]
    if draft.job.needs_everyone and not all(member and member.pod.started for member in places):
        return  # Peers are quiet while they wait for it. That is the start-up deadline's matter.
    if sidecars.are_all_that_is_left(draft):
        return
    members = filter(None, places)
    starts = {
        member: member.main.state.running.started_at
        for member in members
        if member.main and member.main.state.running and member.main.state.running.started_at
    }
    if not starts:
        return

    last_line = log_activity.last_line if log_activity else None
    quiet_since = max(filter(None, [*starts.values(), last_line]))
    if not draft.has_passed(quiet_since, timeout):
        return
    span = timedelta(seconds=timeout)
    if log_activity and log_activity.time < quiet_since + span:
        log_activity = None
    if log_activity and not log_activity.complete:
        draft.held_up("Running", "a log cannot be read, so stallTimeoutSeconds has no effect")
    if log_activity is None or draft.has_passed(log_activity.time, ASK_AGAIN_SECONDS):
        logs = tuple((member.pod.metadata.name, member.main_container) for member in starts)
        draft.actions.append(CheckLogs(logs, since=draft.now - span))
    elif log_activity.complete:
        named = min(starts, key=lambda member: (member.role != draft.job.lead, member.index))
        detail = f"no replica has logged a line for {timeout} s"
        failure = outcomes.failure(draft, named, "Stalled", draft.stamp, detail)
        if draft.job.pool:
            retries.retry_or_give_up(draft, [FailedPod(named, failure)])
            for member in [] if draft.finished else filter(draft.ledger.is_current, starts):
                draft.ledger.interrupt(member)
        else:
            group_restart.end_attempt(draft, FailedPod(named, failure))
