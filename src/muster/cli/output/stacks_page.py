"""The text of `muster stacks`."""

from collections.abc import Iterator

from muster.api.indexes import Indexes
from muster.api.stacks import StackGroup, Stacks
from muster.model.stacks import frames
from muster.model.stacks.odd_ranks import FINDINGS

LONGEST_RANGES = 60


def render(stacks: Stacks) -> str:
    when = f"{stacks.time:%Y-%m-%d %H:%M:%S} UTC"
    title = f"Attempt {stacks.attempt} {'at' if stacks.request else 'stalled at'} {when}"
    groups = ("\n".join(_lines(group)) for group in stacks.groups)
    return "\n\n".join([f"{title}: {stacks.summary}", *groups])


def _lines(group: StackGroup) -> Iterator[str]:
    several = group.count > 1
    pods = ", ".join(f"{role.lower()} {_ranges(each)}" for role, each in group.replicas.items())
    numbers = f"rank{'s' * several} {_ranges(group.ranks)} in " if group.ranks else ""
    note = "stands out" if group.stands_out else "waiting for peers" if group.waits else ""
    yield f"{group.count} rank{'s' * several}{', ' * bool(note)}{note} ({numbers}{pods})"
    if not group.frames:
        yield f"    {FINDINGS[group.state][several]}"
    marked = group.frames.index(group.location) if group.location in group.frames else None
    for depth, frame in enumerate(group.frames):
        yield f"  {'>' if depth == marked else ' '} {frames.describe(frame)}"


def _ranges(indexes: str) -> str:
    return Indexes.parse(indexes).as_ranges(LONGEST_RANGES)
