"""Restarting every replica at no charge, as when someone asks for it."""

from muster.api import labels
from muster.plan.draft import Draft
from muster.plan.failures import retries
from muster.plan.messages import clip
from muster.plan.state import transitions

ASKED = "a restart was asked for"
LONGEST_REQUEST = 64


def restart_if_asked(draft: Draft) -> None:
    tracking = draft.tracking
    asked = clip(draft.job.metadata.annotations.get(labels.RESTART, ""), LONGEST_REQUEST)
    if not asked or asked == tracking.restart or draft.problems:
        return
    tracking.restart = asked
    # Pods that are yet to start, or are being ended anyway, need no restart on top.
    if tracking.ended_by or not tracking.attempt_time or draft.job.policy.suspend:
        return
    retries.end_streak(draft)
    restart_all(draft, ASKED)


def restart_all(draft: Draft, why: str) -> None:
    for member in draft.current_members():
        draft.ledger.interrupt(member)
    draft.ledger.open_next_attempt(draft.members)
    transitions.enter(draft, "Restarting", why)
    draft.record_event("GroupRestarted", why)
