"""Ending a supervised attempt by stopping its commands, so that the next can have the same pods.

Whenever there is doubt about a pod, it is deleted and waited for, as it would be unsupervised.
"""

from datetime import datetime, timedelta

from muster.api import labels
from muster.model import supervision
from muster.plan.draft import Draft
from muster.plan.failures import backoff, causes, exact_times, outcomes, retries
from muster.plan.failures.absent_peers import Peers
from muster.plan.failures.outcomes import FailedPod
from muster.plan.state.members import Member
from muster.plan.state.phase import Phase

TIME_TO_CONFIRM = timedelta(seconds=30)
# A supervisor that has only just started may not have reported, and its pod may still be Pending.
# Even a pod with no node gets this long: the cache may be behind, and a deletion in the second of
# the stop order would be taken for someone else's, and so for the cause of the failure.
TIME_TO_APPEAR = timedelta(seconds=2)
# A supervisor notices within 15 s that the old leader's node has gone.
TIME_TO_FIND_NEW_LEADER = timedelta(seconds=20)


def is_possible(draft: Draft) -> bool:
    """True if the job's spec and pods allow a restart in place."""
    job, members = draft.job, draft.current_members()
    if draft.problems or job.policy.suspend or draft.observed.supervisors.listening_since is None:
        return False
    return bool(supervision.in_place_restarts(job) and members) and all(
        is_up_to_date(draft, member) for member in members
    )


def is_possible_after(draft: Draft, failed: FailedPod) -> bool:
    return is_possible(draft) and _failure_allows_it(draft, failed)


def _failure_allows_it(draft: Draft, failed: FailedPod) -> bool:
    if retries.first_fatal(draft, [failed.failure]):
        return False
    in_place = draft.tracking.in_place
    in_a_row = in_place.restarts if in_place and not backoff.ran_well(failed) else 0
    return in_a_row < supervision.in_place_restarts(draft.job)


def is_up_to_date(draft: Draft, member: Member) -> bool:
    stamped = member.pod.metadata.annotations.get(labels.SUPERVISED)
    return stamped == supervision.digest(draft.job)


def ignore_reports_unless_possible(draft: Draft) -> None:
    """A report is about a second ahead of the kubelet, and so of the other pods' news.

    A restart in place waits for every pod before it judges. Anything else might act on the report
    too early, so the supervisor is told to exit instead, and its pod's own status decides. That
    includes excusing a crash for an absent peer, which may be running although the cache lags.
    """
    if draft.phase in (Phase.STOPPING, Phase.SUSPENDED):
        return
    waiting = (each for each in draft.current_members() if each.supervisor_waits)
    if not (exits := [(each, each.exit) for each in waiting if each.exit]):
        return
    if draft.job.policy.suspend or exact_times.successes_after_a_failure(draft):
        return  # Without the reports, the suspension or that success would seem to have come first.
    peers, pods_allow_it = Peers(draft), is_possible(draft)
    reported = [FailedPod(m, outcomes.exit_of(draft, m, m.main_container, e)) for m, e in exits]
    causes.read_logs(draft, reported)
    for failed in reported:
        ends_attempt = failed.failure.exit_code and not peers.excuse(failed.member, failed.failure)
        if not (ends_attempt and pods_allow_it and _failure_allows_it(draft, failed)):
            draft.read_pods(with_reported_exits=False)
            return


def reports_due_by(draft: Draft) -> datetime | None:
    """Until when a new operator waits for supervisors whose pods could be hiding a failure."""
    since = draft.observed.supervisors.listening_since
    if not (draft.job.restarts_together and since and draft.now < since + TIME_TO_FIND_NEW_LEADER):
        return None
    unheard = (each for each in draft.current_members() if each.is_supervised and not each.report)
    is_waiting = any(each.main and each.main.state.running for each in unheard)
    return since + TIME_TO_FIND_NEW_LEADER if is_waiting else None


def has_stopped(member: Member) -> bool:
    """True if the supervisor is alive, and vouches that no process of this attempt is."""
    pod, report = member.pod, member.report
    if not (report and report.attempt == member.attempt and report.state == "stopped"):
        return False
    return not (pod.metadata.deleting or pod.stopping or has_ended(member))


def has_ended(member: Member) -> bool:
    """True if the supervisor's container has really ended."""
    if member.kept_from:
        stored = member.kept_from.container(member.main_container)
        return member.pod.ended or bool(stored and stored.state.terminated)
    return member.pod.ended or (member.exit is not None and not member.supervisor_waits)


def delete_pods_that_cannot_stop(draft: Draft) -> None:
    for member in draft.members:
        if not draft.ledger.is_current(member) or has_ended(member):
            draft.delete("Pod", member.pod)
        elif not has_stopped(member):
            draft.wake_at(due := _stop_deadline(draft, member))
            if due <= draft.now:
                draft.delete("Pod", member.pod)


def _stop_deadline(draft: Draft, member: Member) -> datetime:
    in_place, pod = draft.tracking.in_place, member.pod
    assert in_place
    assert in_place.stop_time
    is_running = member.main is not None and member.main.state.running is not None
    if not (member.report or member.is_kept or is_running):
        return in_place.stop_time + TIME_TO_APPEAR
    return since_heard(draft, in_place.stop_time) + pod.grace_period + TIME_TO_CONFIRM


def since_heard(draft: Draft, order_time: datetime) -> datetime:
    """From when a supervisor could have had an order. A new operator has to give it again."""
    return max(order_time, draft.observed.supervisors.listening_since or order_time)
