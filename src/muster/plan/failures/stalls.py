"""`stallTimeoutSeconds`: noticing that training has frozen although no pod has exited."""

from collections.abc import Collection
from datetime import datetime

from muster.api.log_collectors import collectors_in, has_idle_collector
from muster.api.reasons import Reason
from muster.api.stacks import Stacks
from muster.plan.actions import CheckLogs, ReadStacks
from muster.plan.draft import Draft
from muster.plan.failures import group_restart, outcomes, retries, sidecars, stacks
from muster.plan.failures.outcomes import FailedPod
from muster.plan.observed import ContainerLog, LogActivity
from muster.plan.state.members import Member
from muster.plan.state.phase import Phase
from muster.plan.times import after

ASK_AGAIN_SECONDS = 10

_UNREADABLE = "a log cannot be read, so stallTimeoutSeconds has no effect"
_NO_MATCH = " (progressPattern has not matched any line, so check it against the log)"
_BARS = " (a progress bar that only redraws its line counts only with runPolicy.supervise)"


def detect(draft: Draft) -> None:
    timeout, activity = draft.job.policy.stall_timeout_seconds, draft.observed.log_activity
    if timeout is None or draft.job.policy.suspend or draft.phase is Phase.STOPPING:
        return
    if draft.result_is_pending or not (starts := _watched_since(draft)):
        return
    silences = activity.silences.values() if activity else ()
    quiet_since = max([*starts.values(), *(silence.since for silence in silences)])
    draft.wake_at(due := after(quiet_since, timeout))
    if due > draft.now:
        return
    if any(has_idle_collector(member.pod) for member in starts):
        draft.unreadable = draft.unreadable or (Reason.RUNNING, _UNREADABLE)
        return

    logs = tuple(
        ContainerLog(member.pod.metadata.name, container, started, _supervised_uid(member))
        for member, started in starts.items()
        for container in (member.main_container, *collectors_in(member.pod))
    )
    if activity and activity.began < due:
        activity = None  # The logs were read too early to prove a stall.
    if activity and activity.readable and any(each not in activity.silences for each in logs):
        activity = None  # A container was not known to be running when the check began.
    if activity and not activity.readable:
        draft.unreadable = draft.unreadable or (Reason.RUNNING, _UNREADABLE)
    next_check = after(activity.ended, ASK_AGAIN_SECONDS) if activity else draft.now
    draft.wake_at(next_check)
    if next_check <= draft.now:
        draft.actions.append(CheckLogs(logs, timeout, _read_of_stacks(draft, starts)))
    elif activity and activity.readable:
        _fail(draft, starts, _what_is_missing(activity, timeout), activity.stacks)


def _supervised_uid(member: Member) -> str:
    return member.pod.metadata.uid if member.is_supervised else ""


def _read_of_stacks(draft: Draft, members: Collection[Member]) -> ReadStacks | None:
    return stacks.read(draft, members) if any(each.is_supervised for each in members) else None


def _what_is_missing(activity: LogActivity, timeout: int) -> str:
    lacking = {silence.lacks for silence in activity.silences.values()}
    if "step" in lacking:
        supervised = (each for log, each in activity.silences.items() if log.supervised_uid)
        note = _NO_MATCH if all(each.never_matched for each in supervised) else ""
        return f"no replica has reported a new step for {timeout} s{note}"
    if lacking == {"output"}:
        return f"no replica has printed anything for {timeout} s"
    is_supervised = all(each.supervised_uid for each in activity.silences)
    return f"no replica has logged a line for {timeout} s" + ("" if is_supervised else _BARS)


def _watched_since(draft: Draft) -> dict[Member, datetime]:
    """The pods that should be logging, and when their main containers started."""
    expected = draft.mode.expected()
    if draft.job.needs_everyone and not expected.has_started:
        return {}  # Ranks are quiet while they wait for a peer. The startup deadline covers that.
    if sidecars.holding_up_job(draft):
        return {}
    return {
        member: member.main.state.running.started_at
        for member in expected.members
        if member.main and member.main.state.running and member.main.state.running.started_at
    }


def _fail(draft: Draft, silent: Collection[Member], detail: str, found: Stacks | None) -> None:
    failed = _failure(draft, silent, detail, found)
    draft.stacks_of_stall = found
    if draft.mode.stall_ends_attempt:
        group_restart.end_attempt(draft, failed)
        return
    retries.retry_or_give_up(draft, [failed])
    for member in [] if draft.finished else filter(draft.ledger.is_current, silent):
        draft.ledger.interrupt(member)


def _failure(
    draft: Draft, silent: Collection[Member], detail: str, found: Stacks | None
) -> FailedPod:
    """The failure is the odd rank's, if there is one, but the leading role's rules apply to it."""

    def first(members: Collection[Member]) -> Member:
        return min(members, key=lambda member: (member.role != draft.job.lead, member.index))

    # The pods of a pool do not wait for one another, so none can hold the others up.
    odd = stacks.odd_members(found, silent) if found and not draft.job.pool else []
    if found and not draft.job.pool:
        detail = f"{found.summary}; {detail}" if odd else f"{detail}; {found.summary}"
    named = first(odd or silent)
    failure = outcomes.failure(draft, named, "Stalled", draft.stamp, detail)
    failure.rule = outcomes.failure(draft, first(silent), "Stalled", draft.stamp).rule
    if found:
        stacks.describe_ranks(failure, found, odd)
    else:
        failure.alike = len(silent) - 1
    return FailedPod(named, failure)
