"""Which ranks hold the others up, and a sentence that says so."""

from collections.abc import Collection, Sequence

from muster.api.indexes import Indexes
from muster.api.stacks import GroupState, StackGroup
from muster.model.replica import short_name
from muster.model.stacks import frames

Place = list[StackGroup]
"""The groups that stand on one line, or that give no stack for one reason."""

_FROZEN = ("Stopped", "InKernel", "Silent")
FINDINGS: dict[GroupState, tuple[str, str]] = {
    "Answered": ("runs no Python code", "run no Python code"),
    "Stopped": ("has been stopped by a signal", "have been stopped by a signal"),
    "InKernel": (
        "is stuck in the kernel, as in a driver or a mount",
        "are stuck in the kernel, as in a driver or a mount",
    ),
    "Silent": ("does not answer a request for its stack", "do not answer a request for stacks"),
    "NoPython": ("has no Python process to ask", "have no Python process to ask"),
    "Unreachable": ("has a supervisor that does not answer", "have supervisors that do not answer"),
    "Unsupervised": ("is not supervised", "are not supervised"),
    "Elsewhere": ("stands elsewhere", "stand elsewhere"),
}
"""What is said about a group that has no frames, for one member and for several."""


def mark(groups: Sequence[StackGroup], bystanders: Collection[str]) -> str:
    """Set `stands_out` on the groups of the odd ranks, if there are any, and return a summary."""
    by_place: dict[object, Place] = {}
    for group in groups:
        if not group.replicas.keys() <= set(bystanders):
            by_place.setdefault((group.state, group.location, group.waits), []).append(group)
    places = sorted(by_place.values(), key=_count)
    if not any(place[0].state in ("Answered", *_FROZEN) for place in places):
        return "no stack could be read"
    if len(places) == 1 and _count(places[0]) > 1:
        return f"all {_count(places[0])} ranks {_stand(places[0])}"
    if (odd := _odd_place(places)) is None:
        return f"no rank stands out: {_listed(places[::-1], '')}"
    for group in odd:
        group.stands_out = True
    others = [place for place in places[::-1] if place is not odd]
    return f"{_who(odd)} {_stand(odd)}" + (f", while {_listed(others, 'other ')}" if others else "")


def replicas_of(groups: Sequence[StackGroup]) -> list[tuple[str, int]]:
    parts = (part for group in groups for part in group.replicas.items())
    return sorted({(role, index) for role, each in parts for index in Indexes.parse(each)})


def rank_of(groups: Sequence[StackGroup]) -> int | None:
    """The number of the only rank in these groups, if that is known."""
    return next(iter(Indexes.parse(groups[0].ranks)), None) if _count(groups) == 1 else None


def _odd_place(places: list[Place]) -> Place | None:
    """`places` has the smallest first.

    On a GPU, a rank often waits for its peers on a line that looks like work, such as
    `loss.item()`. So of the places that are not known to be waits, the smallest is the odd one.
    """

    def having(*states: str) -> list[Place]:
        return [each for each in places if each[0].state in states and not each[0].waits]

    working = having("Answered", "Unreachable")
    suspects = having(*_FROZEN) or ([] if having("Elsewhere") else working or having("NoPython"))
    is_tie = len(suspects) > 1 and _count(suspects[0]) == _count(suspects[1])
    return suspects[0] if suspects and not is_tie else None


def _count(place: Sequence[StackGroup]) -> int:
    return sum(group.count for group in place)


def _who(place: Place) -> str:
    [first, *others] = (short_name(*replica) for replica in replicas_of(place))
    if _count(place) > 1:
        return f"{_count(place)} ranks of {first}" + f" and {len(others)} more" * bool(others)
    return first if (rank := rank_of(place)) is None else f"{first} (rank {rank})"


def _stand(place: Place) -> str:
    group, several = place[0], _count(place) > 1
    if group.location is None:
        return FINDINGS[group.state][several]
    verb, innermost = ("wait" if group.waits else "stand") + "s" * (not several), group.frames[0]
    inside = "" if innermost == group.location else f" ({frames.describe(innermost)})"
    return f"{verb} at {frames.describe(group.location)}{inside * (not group.waits)}"


def _listed(places: list[Place], other: str) -> str:
    """Describe the first two places, and count the ranks in the rest."""

    def ranks(count: int) -> str:
        return f"{count} {other}rank" + "s" * (count > 1)

    parts = [f"{ranks(_count(each))} {_stand(each)}" for each in places[:2]]
    if rest := sum(map(_count, places[2:])):
        parts.append(f"{ranks(rest)} {FINDINGS['Elsewhere'][rest > 1]}")
    return ", and ".join(parts)
