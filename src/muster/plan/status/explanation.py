"""Why an unfinished job is where it is, in one reason and one sentence."""

from functools import partial

from muster.model.replica import Replica
from muster.plan.draft import Draft
from muster.plan.failures import lost_nodes, sidecars
from muster.plan.failures.manual_restart import ASKED
from muster.plan.failures.verdicts import blame
from muster.plan.messages import clip, describe, some_of
from muster.plan.modes import pool
from muster.plan.state import transitions
from muster.plan.state.members import Member

Explanation = tuple[str, str]

_ROUTINE_WAITS = ("", "ContainerCreating", "PodInitializing")
# These are the normal course of things, or have an event of their own.
_UNREMARKABLE = ("Starting", "Running", "Restarting", "Suspended", "FailedCreate")
_EXPECTED = ("WaitingForDependency", "WaitingForGang", "WaitingForSidecar", "SchedulingGated")


def explain(draft: Draft) -> None:
    status = draft.status
    unstarted = [each for each, member in draft.expected() if not (member and member.pod.started)]
    if draft.job.pool and any(member.pod.running for member in draft.current_members()):
        unstarted = []  # In a pool that is at work, some pod or other is always starting.
    restarting = _is_restarting(draft, unstarted)
    if not restarting and not status.holds("Suspended"):
        _note_running(draft)

    stranded = lost_nodes.complaint(draft)
    reason, message = (
        (("NodeNotReady", stranded) if stranded else None)
        or (("WaitingForDependency", draft.waiting) if draft.waiting else None)
        or draft.obstacle
        or pod_trouble(draft)
        or (_starting(draft, unstarted, restarting) if unstarted else None)
        or _sidecars(draft)
        or ("Running", _head_count(draft))
    )
    if reason != status.reason and reason not in _UNREMARKABLE:
        draft.record_event(reason, clip(message), warning=reason not in _EXPECTED)
    status.reason, status.message = reason, clip(message)


def _is_restarting(draft: Draft, unstarted: list[Replica]) -> bool:
    if draft.tracking.ended_by:
        return True
    return draft.status.holds("Restarting") and any(
        (not draft.tracking.started and draft.tracking.attempt)
        or draft.ledger.incarnation(replica.role, replica.index)
        for replica in unstarted
    )


def _note_running(draft: Draft) -> None:
    lead, message = draft.job.lead, f"{draft.job.kind.name} {draft.job.name} is running"
    leading = any(member.role == lead and member.pod.running for member in draft.current_members())
    if leading and transitions.enter(draft, "Running", message):
        draft.record_extra_event("Running", message)


def pod_trouble(draft: Draft) -> Explanation | None:
    """What holds the first troubled pod back, in Kubernetes' own words."""
    troubles = [(member, _trouble(member)) for member in draft.current_members()]
    troubled = [(member.name, trouble) for member, trouble in troubles if trouble]
    if not troubled:
        return None
    reason, words = troubled[0][1]
    names = some_of([name for name, (other, _) in troubled if other == reason])
    return reason, f"{names}: {words or reason}"


def _trouble(member: Member) -> Explanation | None:
    for container in member.pod.all_containers:
        if (waiting := container.state.waiting) and waiting.reason not in _ROUTINE_WAITS:
            return waiting.reason, waiting.message
    if (scheduled := member.pod.condition("PodScheduled")) and scheduled.status == "False":
        return scheduled.reason or "Unschedulable", scheduled.message
    return None


def _starting(draft: Draft, unstarted: list[Replica], restarting: bool) -> Explanation:
    job, tracking = draft.job, draft.tracking
    vacant = {(replica.role, replica.index) for replica in unstarted}
    closed = [member for member in draft.members if not draft.ledger.is_current(member)]
    leaving = [
        member.name
        for member in closed
        if (
            pool.holds_its_place(draft, member)
            if job.pool
            else draft.ledger.is_of_past_attempt(member) or (member.role, member.index) in vacant
        )
    ]
    waiting_roles = {replica.role for replica in unstarted}
    held = [role for role in job.populated_roles if role.starts_after in waiting_roles]
    names = [
        f"{replica.role.lower()}-{replica.index}"
        for replica in unstarted
        if job.roles[replica.role].starts_after not in waiting_roles
    ]
    if leaving:
        wait = f"waiting for the old pod of {some_of(leaving)} to go"
    elif tracking.retry_time:
        wait = f"the next try is at {tracking.retry_time:%H:%M:%S} UTC"
    else:
        who = f"the {held[0].name.lower()} is " if held else ""
        wait = f"{who}waiting for {some_of(names)} to start"
    if restarting and (asked := draft.status.condition("Restarting")) and asked.message == ASKED:
        return "Restarting", f"{ASKED}; {wait}"
    if restarting and draft.status.failures:
        latest = {(each.role, each.index): each for each in draft.status.failures}
        theirs = [
            latest[each] for each in latest.keys() & vacant if draft.ledger.incarnation(*each)
        ]
        cause = min(theirs, key=partial(blame, job), default=draft.status.failures[-1])
        return "Restarting", f"{describe(cause, job)}; {wait}"
    if job.pool and draft.status.holds("Running"):
        return "Running", f"{pool.progress(draft)}; {wait}"
    return "Starting", wait


def _sidecars(draft: Draft) -> Explanation | None:
    if not (members := sidecars.are_all_that_is_left(draft)):
        return None
    containers = sorted({name for member in members for name in sidecars.lingering(member)})
    grace = draft.job.policy.sidecar_grace_seconds
    outlook = (
        "runPolicy.sidecarGraceSeconds would end the wait" if grace is None else f"it has {grace} s"
    )
    done = some_of([member.name for member in members])
    return "WaitingForSidecar", f"{done} succeeded, but {some_of(containers)} still runs; {outlook}"


def _head_count(draft: Draft) -> str:
    if draft.job.pool:
        return pool.progress(draft)
    running = sum(member.pod.running for member in draft.current_members())
    return f"{running} of {draft.job.size} replicas running"
