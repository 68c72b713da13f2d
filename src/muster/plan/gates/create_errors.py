"""When the API server will not create what a job needs."""

import zlib
from collections.abc import Sequence

from muster.plan.draft import Draft
from muster.plan.messages import clip
from muster.plan.objects import services
from muster.plan.observed import CreateError, Ref
from muster.plan.state import transitions
from muster.plan.state.members import Member


def may_try(draft: Draft, missing: Sequence[Ref]) -> bool:
    create_error, whole = draft.observed.create_error, draft.tracking.whole
    if create_error is None:
        return True
    # Once its pods are given back, a role that starts after them is no longer among the missing.
    gives_back = create_error.by_quota and not whole and draft.job.needs_everyone
    if create_error.ref not in missing and not gives_back:
        return True
    message = clip(create_error.message)
    # A job that has run, or that has all its pods, was made invalid by an edit that can be undone.
    if create_error.permanent and not draft.has_run and not (whole and draft.current_members()):
        transitions.finish(draft, "Failed", "InvalidSpec", message, warning=True)
        return False
    if not create_error.by_quota:
        draft.held_up("FailedCreate", message)
        return draft.has_passed(create_error.time, _pause(draft, create_error))

    # A quota's message has its current use, which would make the status change all the time.
    quota = message.partition("exceeded quota: ")[2].partition(",")[0]
    draft.held_up("WaitingForQuota", f"the quota {quota} has no room for the rest of the job")
    due = draft.has_passed(create_error.time, _pause(draft, create_error))
    if not gives_back:
        return due
    if not due:
        _give_back(draft)
    return due and all(map(draft.ledger.is_current, _live(draft)))


def _give_back(draft: Draft) -> None:
    """Two jobs that each held half a quota would wait for each other for ever."""
    for member in draft.current_members():
        draft.ledger.mark_obsolete(member)
        draft.delete("Pod", member.pod)
    services.keep_only(draft, ())


def _live(draft: Draft) -> list[Member]:
    return [member for member in draft.members if not member.pod.ended]


def _pause(draft: Draft, create_error: CreateError) -> float:
    """With a jitter that differs from job to job, so that rivals do not collide again."""
    jitter = zlib.crc32(f"{create_error.times} {draft.job.metadata.uid}".encode()) / 2**32
    return create_error.pause_seconds * (0.5 + jitter)
