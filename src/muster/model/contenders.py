"""The order of the jobs that wait for nodes, and which of them are in each other's way."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import product
from typing import Any, NamedTuple, Self

from muster.api.status import CapacityWait
from muster.model.job import Job
from muster.model.node_needs import NodeNeeds

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


class Position(NamedTuple):
    """Jobs get the free nodes in the order in which their positions sort."""

    last_until: datetime
    """Jobs that have given way come after all others, the first to be due first."""
    may_yield: bool
    """A job that cannot give its nodes back goes ahead of those that can."""
    negated_priority: int
    created: datetime
    namespace: str
    name: str
    kind: str

    @classmethod
    def of(cls, job: Job[Any], wait: CapacityWait) -> Self:
        last_until = wait.last_until or _LONG_AGO
        age = job.metadata.creation_timestamp or _LONG_AGO, job.namespace, job.name, job.kind.name
        return cls(last_until, wait.may_yield, -wait.priority, *age)

    @property
    def has_given_way(self) -> bool:
        return self.last_until != _LONG_AGO


@dataclass(frozen=True)
class Contender:
    """A job that waits for nodes, as the other such jobs see it."""

    position: Position
    needs: frozenset[NodeNeeds]
    """What the pods of each of its roles need."""
    holds_nodes: bool

    @classmethod
    def of(cls, job: Job[Any]) -> Self | None:
        wait = job.status.tracking.capacity_wait
        if wait is None or job.status.ending or job.metadata.deleting or not job.managed_here:
            return None
        needs = frozenset(
            NodeNeeds.of(role.pod_spec, wait.selectors.get(role.name, {}))
            for role in job.populated_roles
        )
        return cls(Position.of(job, wait), needs, wait.pods_on_nodes > 0)

    @property
    def keeps_nodes(self) -> bool:
        return self.holds_nodes and not self.position.may_yield

    def competes_with(self, other: Self) -> bool:
        """True if a pod of one job could use the room that a pod of the other takes."""
        pairs = product(self.needs, other.needs)
        return self.needs == other.needs or any(a.competes_with(b) for a, b in pairs)


@dataclass(frozen=True)
class Rivals:
    """Those of the jobs that compete with one job which its decisions depend on."""

    seen_from: Position
    """The job's own position, as its stored status has it."""
    ahead: Contender | None = None
    """The nearest one ahead. Only that is named, so that a change at the front wakes one job."""
    behind: Sequence[Contender] = ()
    """All that are behind, for a job that has none ahead."""
    blocker: Contender | None = None
    """For a job that keeps its nodes, another that does so too."""


def rivals_in(line: Sequence[Contender], index: int) -> Rivals:
    """The rivals of the job at that index of a sorted line."""
    job = line[index]
    earlier = (line[each] for each in reversed(range(index)))
    ahead = next(filter(job.competes_with, earlier), None)
    behind = [] if ahead else list(filter(job.competes_with, line[index + 1 :]))
    blocker = None
    if job.keeps_nodes:
        keepers = (each for each in line if each.keeps_nodes and each is not job)
        blocker = next(filter(job.competes_with, keepers), None)
    return Rivals(job.position, ahead, behind, blocker)
