"""Restarting all replicas together, with one retry charged and no overlap between attempts.

When a node fails, the other ranks often crash before Kubernetes notices, so the first failure to
show is not always the cause. Muster therefore ends the attempt first, and waits for every pod to
stop. Only then does it choose the cause, and decide whether the restart counts as a retry.
"""

from muster.api.reasons import Reason
from muster.plan.draft import Draft
from muster.plan.failures import (
    absent_peers,
    backoff,
    history,
    in_place,
    retries,
    stopped_pods,
)
from muster.plan.failures.outcomes import FailedPod
from muster.plan.messages import describe
from muster.plan.modes import finishing
from muster.plan.state.members import Member


def end_attempt(draft: Draft, failed: FailedPod) -> None:
    job, cause = draft.job, failed.failure
    never = all(role.restart_policy == "Never" for role in job.populated_roles)
    no_cause_is_retried = (never and not job.failure_matchers) or job.policy.backoff_limit == 0
    if no_cause_is_retried and (fatal := retries.first_fatal(draft, [cause])):
        retries.give_up(draft, [failed], fatal[1])
        return
    keeps_pods = in_place.is_possible_after(draft, failed)
    history.record(draft, failed.member, [cause])
    backoff.lengthen_streak(draft, [failed])
    draft.state.stop_group(cause, describe(cause, job))
    if keeps_pods:
        draft.state.stop_in_place(after_healthy_run=backoff.ran_well(failed))


def stop_pods(draft: Draft) -> None:
    """If the job looks set to fail, its pods are stopped and not deleted, to keep their logs."""
    cause = draft.tracking.ended_by
    is_last_attempt = cause is not None and retries.first_fatal(draft, [cause]) is not None
    if is_last_attempt:
        draft.state.stop_pods_after_all()
    elif draft.tracking.stops_in_place:
        in_place.delete_pods_that_cannot_stop(draft)
        return
    for pod in draft.pods:
        if is_last_attempt:
            draft.stop(pod)
        else:
            draft.delete("Pod", pod)


def restart_once_stopped(draft: Draft) -> None:
    """Start the next attempt, or end the job, once every pod has reported how it ended."""
    if (cause := draft.tracking.ended_by) is None:
        return
    if (events := draft.observed.killing_events) and events.error:
        return
    cause = stopped_pods.record(draft, cause)
    if draft.ledger.reaches(draft.job.goal):
        draft.state.succeed(Reason.COMPLETED, finishing.describe_success(draft.job, draft.ledger))
        return
    if (kept := pods_to_keep(draft)) is None:
        return
    for member in draft.current_members():
        draft.ledger.mark_obsolete(member)
    if fatal := retries.first_fatal(draft, [cause]):
        draft.ledger.mark_failed(cause.role, cause.index)
        draft.newly_failed += 1
        retries.fail_job(draft, *fatal)
        return
    retries.charge(draft, cause)
    absent_peers.record_disruption(draft, cause)
    backoff.start_delay(draft)
    begin_next_attempt(draft, retries.summary(draft, cause), kept)


def pods_to_keep(draft: Draft) -> list[Member] | None:
    """The pods whose commands have stopped in place, or None while any pod may still be at work."""
    if draft.job.policy.suspend:
        return []
    members = draft.current_members()
    in_time = draft.tracking.stops_in_place and all(map(in_place.has_stopped, members))
    if members and not in_time:
        return None
    # A pod's count of restarts never goes down, so the next attempt would be charged for them too.
    return [member for member in members if not member.restarts]


def begin_next_attempt(draft: Draft, message: str, kept: list[Member]) -> None:
    if draft.tracking.stops_in_place:
        draft.stopped_in_place = list(draft.members)
    draft.state.group_stopped(draft.members, message, kept)
    if kept:
        # A pod that the cache lacks has not confirmed anything.
        draft.needs_every_pod |= len(kept) < draft.job.size
        draft.read_pods()
