"""A set of a job's replicas, whose cost depends on the pods that exist and not on its size."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from muster.api.indexes import Indexes
from muster.model.job import Job
from muster.model.replica import Replica, short_name
from muster.plan.messages import MOST_NAMED, some_of
from muster.plan.state.members import Member

Place = tuple[str, int]
"""A replica's role and index."""


@dataclass(frozen=True)
class Roster:
    """Some of a job's replicas, each with its current pod if it has one.

    A job may declare 100,000 replicas and have no pod. So a loop over a roster must stop early,
    at the first replica without a pod or after a fixed number. The other methods are cheap.
    """

    job: Job[Any]
    indexes: Mapping[str, Indexes]
    """The indexes of each role, in the order of the job's roles."""
    current: Mapping[Place, Member]
    """All of the job's current pods, including those of replicas that are not in this roster."""

    def __iter__(self) -> Iterator[tuple[Replica, Member | None]]:
        return ((self.job.replica(*place), self.current.get(place)) for place in self.places())

    def __len__(self) -> int:
        return sum(map(len, self.indexes.values()))

    def __contains__(self, place: Place) -> bool:
        role, index = place
        return role in self.indexes and index in self.indexes[role]

    def places(self) -> Iterator[Place]:
        return ((role, index) for role, indexes in self.indexes.items() for index in indexes)

    @property
    def roles(self) -> list[str]:
        return [role for role, indexes in self.indexes.items() if indexes]

    @property
    def members(self) -> list[Member]:
        return [member for place, member in self.current.items() if place in self]

    @property
    def has_all_pods(self) -> bool:
        return len(self.members) == len(self)

    @property
    def has_started(self) -> bool:
        return sum(member.pod.started for member in self.members) == len(self)

    def only(self, roles: Container[str]) -> "Roster":
        indexes = {role: each for role, each in self.indexes.items() if role in roles}
        return replace(self, indexes=indexes)

    def without(self, members: Iterable[Member]) -> "Roster":
        leaving = defaultdict[str, list[int]](list)
        for member in members:
            leaving[member.role].append(member.index)
        indexes = {role: each - Indexes.of(leaving[role]) for role, each in self.indexes.items()}
        return replace(self, indexes=indexes)

    def first(self, count: int) -> "Roster":
        indexes = {}
        for role, each in self.indexes.items():
            indexes[role] = each.lowest(count)
            count -= len(indexes[role])
        return replace(self, indexes=indexes)

    def in_words(self) -> str:
        """`master-0, worker-0, worker-1 and 97 more`"""
        names = [short_name(*place) for place in islice(self.places(), MOST_NAMED)]
        return some_of(names, total=len(self))
