"""Telling which of two exits in one second came first, which only supervisors can.

A leader that exits 0 as soon as it loses a peer must not make its job succeed.
"""

from datetime import UTC, datetime

from muster.plan.draft import Draft
from muster.plan.state.members import Member


def successes_after_a_failure(draft: Draft) -> dict[Member, datetime]:
    """The commands that exited 0 after another had failed, with the exact time of each."""
    exits = {
        m: end for m in draft.current_members() if (end := m.reported_exit) and not end.ordered
    }
    if (first := min((end.time for end in exits.values() if end.code), default=None)) is None:
        return {}
    later = {member: end.time for member, end in exits.items() if not end.code and end.time > first}
    return {member: datetime.fromtimestamp(time, UTC) for member, time in later.items()}
