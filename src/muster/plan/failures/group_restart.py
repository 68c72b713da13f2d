"""Restarting all replicas together, with one retry charged and no overlap between attempts.

The first failure to show is not always the cause: peers die of a lost node before the loss does.
So an attempt is first ended, and judged only when the last of its pods has reported.
"""

from muster.api.status import Failure
from muster.plan.draft import Draft
from muster.plan.failures import disruptions, history, lost_nodes, outcomes, retries, sidecars
from muster.plan.failures.retries import FailedPod
from muster.plan.failures.verdicts import blame, is_false_start
from muster.plan.messages import describe
from muster.plan.state import transitions
from muster.plan.state.members import Member


def end_attempt(draft: Draft, failed_pod: FailedPod) -> None:
    job, cause = draft.job, failed_pod.failure
    never = (
        all(role.restart_policy == "Never" for role in job.populated_roles)
        and not job.failure_matchers
    )
    if (never or job.policy.backoff_limit == 0) and (end := retries.fatal(draft, [cause])):
        retries.give_up(draft, [failed_pod], end[1])  # Nothing that comes to light could help.
        return
    history.remember(draft, failed_pod.member, [cause])
    retries.lengthen_streak(draft, [failed_pod])
    draft.tracking.ended_by = cause
    transitions.restarting(draft, describe(cause, job))


def judge_ending_attempt(draft: Draft) -> None:
    if draft.tracking.ended_by is None:
        return
    if (events := draft.observed.killing_events) and events.error:
        return
    cause = _hear_the_others(draft, draft.tracking.ended_by)
    if draft.ledger.reaches(draft.job.goal):
        transitions.succeed(draft)
        return
    if draft.current_members() and not draft.job.policy.suspend:
        return
    for member in draft.current_members():
        draft.ledger.mark_obsolete(member)
    if end := retries.fatal(draft, [cause]):
        draft.ledger.mark_failed(cause.role, cause.index)
        draft.newly_failed += 1
        retries.fail(draft, *end)
        return
    retries.charge(draft, cause)
    retries.delay(draft)
    draft.ledger.open_next_attempt(draft.members)
    message = f"attempt {draft.tracking.attempt}: {retries.summary(draft, cause)}"
    draft.record_event("GroupRestarted", message, warning=True)


def _hear_the_others(draft: Draft, cause: Failure) -> Failure:
    """Dismiss each pod that has had its say, and return the likeliest cause so far."""
    for member in draft.current_members():
        rival = _testimony(draft, member, cause)
        if rival and blame(draft.job, rival) < blame(draft.job, cause):
            history.correct(draft, member, cause, rival)
            draft.tracking.ended_by = cause = rival
        if not rival and _succeeded_before(draft, member, cause):
            draft.ledger.record_success(member)
        elif member.pod.ended or member.pod.force_deleted or lost_nodes.is_lost(draft, member.pod):
            draft.ledger.mark_obsolete(member)
    return cause


def _succeeded_before(draft: Draft, member: Member, cause: Failure) -> bool:
    """Its kubelet was only slower to report. A later exit 0 may be the answer to a signal."""
    time = member.exit.finished_at if member.exit else None
    before = time is not None and time < cause.earliest_time and sidecars.main_succeeded(member)
    return before and not outcomes.failed_probe(draft, member)


def _testimony(draft: Draft, member: Member, cause: Failure) -> Failure | None:
    """A failure of this pod that is none of our doing."""
    pod, end = member.pod, member.exit
    found: Failure | None = None
    # A suspension leaves no time to wait and see whether a silent node comes back.
    if lost_nodes.is_lost(draft, pod) or (
        draft.job.policy.suspend and lost_nodes.is_stranded(draft, pod)
    ):
        since = draft.observed.unready_nodes[pod.spec.node_name]
        found = outcomes.failure(draft, member, "NodeLost", since)
    elif (disruption := disruptions.declared(draft, member)) and disruption.spoils_exit:
        found = outcomes.disrupted(draft, member, disruption)
    elif end and end.exit_code and end.finished_at:
        # What we stopped died no earlier than the cause, but perhaps in the same second.
        signalled = (pod.metadata.deleting or pod.stopping) and end.reason != "OOMKilled"
        if end.finished_at < cause.time or not signalled:
            found = outcomes.exit_of(draft, member, member.main_container, end)
    return found if found and member.wanted and not is_false_start(draft.job, found) else None


def end_pods(draft: Draft) -> None:
    """If this looks like the end of the job, its pods are only stopped, to keep their logs."""
    cause = draft.tracking.ended_by
    assert cause
    last = retries.fatal(draft, [cause]) is not None
    for pod in draft.pods:
        if last:
            draft.stop(pod)
        else:
            draft.delete("Pod", pod)
    what = describe(cause, draft.job)
    draft.held_up("Restarting", f"{what}; waiting for the rest of the group to stop")
