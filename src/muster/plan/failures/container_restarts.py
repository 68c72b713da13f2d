"""Counting the kubelet's restarts of containers, which use up `backoffLimit` too."""

from collections.abc import Collection
from dataclasses import dataclass, field

from muster.api.status import Failure
from muster.plan.draft import Draft
from muster.plan.failures import causes, history, outcomes
from muster.plan.failures.absent_peers import Peers
from muster.plan.failures.blame import TOGETHER, blame
from muster.plan.failures.outcomes import FailedPod, Outcomes
from muster.plan.modes import counting
from muster.plan.state.members import Member


@dataclass
class _Tally:
    charged: list[FailedPod] = field(default_factory=list)
    """The latest crash of each container, if it counts."""
    due: int = 0
    """How many of those the kubelet has yet to restart."""
    reboots: list[Failure] = field(default_factory=list)
    forgiven: int = 0
    """The restarts that this reconcile has made free."""


def record(
    draft: Draft, results: Outcomes, peers: Peers, free: Collection[Member]
) -> list[FailedPod]:
    """Update `status.retries`. Past the limit, return the last crashes, with their cause first."""
    status, tracking, limit = draft.status, draft.tracking, draft.job.policy.backoff_limit
    tally = _Tally()
    for member, result in results.items():
        _add_pod(draft, tally, member, peers, has_failed=isinstance(result, Failure))
    crashes = sorted(tally.charged, key=lambda each: blame(draft.job, each.failure))
    causes.read_logs(draft, (each for each in crashes if _is_news(draft, each.failure)))
    new = history.record_crashes(draft, [*tally.reboots, *(each.failure for each in crashes)])
    status.disruptions += sum(each in new for each in tally.reboots)

    members = (member for member in draft.current_members() if member not in free)
    by_kubelet = sum(map(draft.ledger.charged_restarts, members))
    # A container shows only its last crash, so its earlier restarts were forgiven along with that
    # one. Those that had been charged already stay charged.
    dropped = status.retries - tracking.past_retries - by_kubelet
    tracking.past_retries += max(min(dropped, tally.forgiven), 0)

    used = draft.mode.restarts_used(by_kubelet) + tally.due
    if limit is None or used <= limit or not crashes:
        status.retries = max(status.retries, tracking.past_retries + by_kubelet)
        return []
    status.retries = max(status.retries, limit)
    latest = max(crashes, key=lambda each: each.failure.time)
    together = [each for each in crashes if latest.failure.time - each.failure.time <= TOGETHER]
    # Without their logs, nothing shows that one of them caused another.
    return together if latest.failure.error_kind and not draft.job.pool else [latest]


def _is_news(draft: Draft, crash: Failure) -> bool:
    """A pod shows its last crash for as long as it lives, but the log matters only at first."""
    return draft.now - crash.time <= 2 * TOGETHER or history.is_new(draft, crash)


def _add_pod(draft: Draft, tally: _Tally, member: Member, peers: Peers, has_failed: bool) -> None:
    # If the whole pod has failed, its last crash is that failure, and is counted there.
    found = [each for each in outcomes.crashes(draft, member) if each[1] or not has_failed]
    if not (found or member.restarts):
        return
    ledger, crashes = draft.ledger, [crash for crash, _ in found]
    due = [crash.container for crash, restarted in found if not restarted]
    blameless = _blameless_containers(draft, member, crashes, peers)

    before = ledger.charged_restarts(member)
    count = sum(each.restart_count for each in member.pod.all_containers if each.name in blameless)
    count += sum(name in blameless for name in due)
    ledger.set_free_restarts(member, max(count, ledger.free_restarts(member)))
    tally.forgiven += before - ledger.charged_restarts(member)
    vanished = [each for each in crashes if each.disruption and each.container in blameless]
    tally.reboots += vanished[:1]  # A reboot is one disruption, however many containers it ends.

    if (charged := member.restarts + len(due) - ledger.free_restarts(member)) > 0:
        tally.charged += (FailedPod(member, c) for c in crashes if c.container not in blameless)
        tally.due += min(len(due), charged)


def _blameless_containers(
    draft: Draft, member: Member, crashes: list[Failure], peers: Peers
) -> set[str]:
    """The containers whose last restart was caused by a reboot or by an absent peer."""
    if not counting.forgives_crashes(draft.job):
        return set()
    may_retry = draft.job.policy.backoff_limit != 0
    vanished = {crash.container for crash in crashes if crash.disruption and may_retry}
    names = vanished | {crash.container for crash in crashes if peers.excuse(member, crash)}
    crashed = {crash.container for crash in crashes}
    for step in member.pod.status.init_container_statuses:
        end = step.state.terminated
        ran_again_after_reboot = vanished and step.name not in crashed
        has_found_peer = end and end.exit_code == 0 and peers.is_added(member, step.name)
        if ran_again_after_reboot or has_found_peer:
            names.add(step.name)
    return names
