"""When the API server will not create what a job needs."""

import zlib
from collections.abc import Sequence

from muster.plan import conditions, services
from muster.plan.draft import Draft
from muster.plan.members import Member
from muster.plan.seen import Ref, Refusal
from muster.plan.wording import clip


def may_try(draft: Draft, missing: Sequence[Ref]) -> bool:
    refusal, whole = draft.seen.refusal, draft.tracking.whole
    if refusal is None:
        return True
    # Once its pods are given back, a role that starts after them is no longer among the missing.
    gives_back = refusal.by_quota and not whole and draft.job.needs_everyone
    if refusal.ref not in missing and not gives_back:
        return True
    message = clip(refusal.message)
    # A job that has run, or that has all its pods, was made invalid by an edit that can be undone.
    if refusal.permanent and not draft.has_run and not (whole and draft.open_members()):
        conditions.finish(draft, "Failed", "InvalidSpec", message, warning=True)
        return False
    if not refusal.by_quota:
        draft.held_up("FailedCreate", message)
        return draft.has_passed(refusal.time, _pause(draft, refusal))

    # A quota's message has its current use, which would make the status change all the time.
    quota = message.partition("exceeded quota: ")[2].partition(",")[0]
    draft.held_up("WaitingForQuota", f"the quota {quota} has no room for the rest of the job")
    due = draft.has_passed(refusal.time, _pause(draft, refusal))
    if not gives_back:
        return due
    if not due:
        _give_back(draft)
    return due and all(map(draft.ledger.is_open, _live(draft)))


def _give_back(draft: Draft) -> None:
    """Two jobs that each held half a quota would wait for each other for ever."""
    for member in draft.open_members():
        draft.ledger.dismiss(member)
        draft.delete("Pod", member.pod)
    services.keep_only(draft, ())


def _live(draft: Draft) -> list[Member]:
    return [member for member in draft.members if not member.pod.ended]


def _pause(draft: Draft, refusal: Refusal) -> float:
    """With a jitter that differs from job to job, so that rivals do not collide again."""
    jitter = zlib.crc32(f"{refusal.times} {draft.job.metadata.uid}".encode()) / 2**32
    return refusal.pause_seconds * (0.5 + jitter)
