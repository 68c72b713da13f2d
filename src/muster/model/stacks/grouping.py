"""Putting ranks with the same stack together, one pod at a time, in bounded memory."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from muster.api.indexes import Indexes
from muster.api.stacks import Frame, GroupState, ProcessStack, StackGroup
from muster.model.stacks import frames, odd_ranks

MOST_COMPARED = 64
MOST_SHOWN = 12

Replica = tuple[str, int]
"""A pod's role and index."""
_Key = tuple[GroupState, tuple[Frame, ...]]
_ELSEWHERE: _Key = ("Elsewhere", ())


@dataclass
class _Members:
    count: int = 0
    replicas: dict[str, Indexes] = field(default_factory=dict)
    ranks: Indexes = field(default_factory=Indexes)

    def add(self, other: "_Members") -> None:
        self.count += other.count
        self.ranks |= other.ranks
        for role, indexes in other.replicas.items():
            self.replicas[role] = self.replicas.get(role, Indexes()) | indexes


class Grouping:
    def __init__(self) -> None:
        self._groups: dict[_Key, _Members] = {}

    def add(self, replica: Replica, processes: Sequence[ProcessStack]) -> None:
        role, index = replica
        if not processes:
            self.add_without_stack(replica, "NoPython")
        for each in processes:
            members = _Members(each.count, {role: Indexes.of([index])}, Indexes.of(each.ranks))
            key: _Key = each.state, each.frames
            if each.frames and key not in self._groups and len(self._groups) >= MOST_COMPARED:
                key = _ELSEWHERE
            self._groups.setdefault(key, _Members()).add(members)

    def add_without_stack(self, replica: Replica, state: GroupState) -> None:
        role, index = replica
        members = _Members(1, {role: Indexes.of([index])})
        self._groups.setdefault((state, ()), _Members()).add(members)

    def finish(self, bystanders: Collection[str]) -> tuple[list[StackGroup], str]:
        """Return the groups and their summary. No rank of the roles in `bystanders` stands out."""
        groups = {key: _group(key, members) for key, members in self._groups.items()}
        summary = odd_ranks.mark(list(groups.values()), bystanders)
        stacks = sorted((key for key in groups if key[1]), key=lambda key: _order(groups[key]))
        # The rarest stacks and the commonest say the most.
        for key in stacks[MOST_SHOWN - 2 : -2]:
            del groups[key]
            self._groups.setdefault(_ELSEWHERE, _Members()).add(self._groups.pop(key))
        if _ELSEWHERE in self._groups:
            groups[_ELSEWHERE] = _group(_ELSEWHERE, self._groups[_ELSEWHERE])
        return sorted(groups.values(), key=_order), summary


def _group(key: _Key, members: _Members) -> StackGroup:
    state, stack = key
    replicas = {role: str(indexes) for role, indexes in sorted(members.replicas.items())}
    location, waits = frames.location_in(stack), frames.waits_for_peers(stack)
    return StackGroup(state, members.count, replicas, str(members.ranks), location, stack, waits)


def _order(group: StackGroup) -> tuple[object, ...]:
    first = min((role, next(iter(Indexes.parse(each)))) for role, each in group.replicas.items())
    return not group.stands_out, group.state == "Elsewhere", group.count, first
