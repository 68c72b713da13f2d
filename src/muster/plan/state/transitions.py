"""A job's conditions, from Created to the one final condition that never changes."""

from muster.api.status import Condition, Ending
from muster.model.notices import notices
from muster.plan.draft import Draft
from muster.plan.messages import clip, some_of

# Tools read the last entry as the state, and these two say opposite things.
_EXCLUDES = {"Running": "Restarting", "Restarting": "Running"}


def enter(draft: Draft, name: str, message: str) -> bool:
    """Make a condition true, and the last. Returns whether that is a change."""
    status = draft.status
    if status.holds(name):
        return False
    entry = Condition(name, "True", draft.job.kind.name + name, message, draft.stamp, draft.stamp)
    others = [each for each in status.conditions if each.type not in (name, _EXCLUDES.get(name))]
    status.conditions = [*others, entry]
    return True


def leave(draft: Draft, name: str, change: str, message: str) -> None:
    """Make a condition false, and see that the last entry is still one that is true."""
    status = draft.status
    if not status.holds(name):
        return
    reason = draft.job.kind.name + change
    entry = Condition(name, "False", reason, message, draft.stamp, draft.stamp)
    status.conditions = [entry if each.type == name else each for each in status.conditions]
    if true := [each for each in status.conditions if each.status == "True"]:
        status.conditions = [*(each for each in status.conditions if each != true[-1]), true[-1]]


def drop(draft: Draft, name: str) -> None:
    draft.status.conditions = [each for each in draft.status.conditions if each.type != name]


def acknowledge(draft: Draft) -> None:
    job, status = draft.job, draft.status
    if not status.conditions:
        draft.tracking.default_policy = job.settings.default_policy
        for notice in [] if draft.problems else notices(job):
            draft.record_event(notice.reason, clip(notice.message), warning=True)
    if status.condition("Created") is None:
        enter(draft, "Created", f"{job.kind.name} {job.name} is created")
        status.conditions.insert(0, status.conditions.pop())


def restarting(draft: Draft, message: str) -> None:
    enter(draft, "Restarting", message)
    draft.record_event(f"{draft.job.kind.name}Restarting", message, warning=True)


def refuse_if_invalid(draft: Draft) -> None:
    """A job that has run, or has a live pod, waits to be mended. Only any other job fails."""
    if not draft.problems:
        return
    message = clip("; ".join(map(str, draft.problems[:8])))
    if draft.has_run or any(not member.pod.ended for member in draft.current_members()):
        draft.held_up("InvalidSpec", f"no pod is made or removed until this is mended: {message}")
    else:
        draft.record_extra_event("FailedValidation", message, warning=True)
        finish(draft, "Failed", "InvalidSpec", message, warning=True)


def succeed(draft: Draft) -> None:
    finish(draft, "Succeeded", "Completed", _achievement(draft))


def _achievement(draft: Draft) -> str:
    done = []
    for need in draft.job.goal.needs:
        succeeded, role = draft.ledger.succeeded(need.role) & need.among, need.role.lower()
        if len(succeeded) < need.count:
            continue
        if draft.job.goal.drains:
            return f"all {role}s have ended, and {len(succeeded)} succeeded"
        if len(need.among) == 1:
            done.append(f"{role}-{succeeded}")
        else:
            done.append(f"{len(succeeded)} of {len(need.among)} {role}s")
    return f"{some_of(list(dict.fromkeys(done)))} succeeded"


def finish(draft: Draft, ending: Ending, reason: str, message: str, warning: bool = False) -> None:
    status = draft.status
    if draft.job.policy.suspend:
        enter(draft, "Suspended", "the job ended while it was suspended")
    elif reason in ("Completed", "ReplicaFailed"):
        enter(draft, "Running", "the job has run")  # However briefly, it did.
    if running := status.condition("Running"):
        running.status = "False"
    drop(draft, "Restarting")
    enter(draft, ending, message)
    status.completion_time = draft.stamp
    status.reason, status.message = reason, message
    draft.tracking.ended_by = draft.tracking.lost_rank = draft.tracking.retry_time = None
    draft.record_event(draft.job.kind.name + ending, message, warning)
