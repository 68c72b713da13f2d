"""Which replica a line of output comes from, and which replicas a user has asked for."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from muster.api.pods import Pod
from muster.api.problems import did_you_mean
from muster.client.errors import NotFoundError
from muster.model.job import Job
from muster.plan.state.members import identify


class Line(NamedTuple):
    source: str
    """`worker-0`, or `worker-0/proxy` for any container but a pod's first."""
    text: str


class Output(NamedTuple):
    """Some of one source's lines, with their newlines. The last may go on in its next `Output`."""

    source: str
    text: str


def lines_of(outputs: Iterable[Output], longest: float = math.inf) -> Iterator[Line]:
    """Yield each line. One of more than about `longest` characters comes as several."""
    unfinished = defaultdict[str, list[str]](list)
    for source, text in outputs:
        *lines, rest = text.split("\n")
        if lines and source in unfinished:
            lines[0] = "".join([*unfinished.pop(source), lines[0]])
        for line in lines:
            yield Line(source, line)
        if rest:
            unfinished[source].append(rest)
            if sum(map(len, unfinished[source])) >= longest:
                yield Line(source, "".join(unfinished.pop(source)))
    for source, pieces in unfinished.items():
        yield Line(source, "".join(pieces))


def source_of(job: str, pod: Pod, container: str) -> str:
    source = pod.metadata.name.removeprefix(f"{job}-")
    if source[0].isdecimal():  # A BatchJob's pods leave their role out of their names.
        source = f"worker-{source}"
    return source if container == pod.spec.containers[0].name else f"{source}/{container}"


@dataclass(frozen=True)
class ReplicaFilter:
    role: str | None = None
    rank: int | None = None
    """An index within `role`.

    Without a role, replicas are numbered from the leading role onwards.
    """

    def __str__(self) -> str:
        rank = "" if self.rank is None else f"rank {self.rank}"
        return " of ".join(filter(None, [rank, self.role and f"the role {self.role}"]))

    def of(self, job: Job[Any]) -> Callable[[Pod], bool]:
        is_chosen = self.replicas_of(job)

        def wanted(pod: Pod) -> bool:
            member = identify(job, pod)
            return member is not None and is_chosen(member.role, member.index)

        return wanted

    def replicas_of(self, job: Job[Any]) -> Callable[[str, int], bool]:
        """The result takes a replica's role and index."""
        roles = sorted(job.populated_roles, key=lambda each: each.name != job.lead)
        if self.role is not None:
            roles = [each for each in roles if each.name.lower() == self.role.lower()]
            if not roles:
                hint = did_you_mean(self.role, job.roles) or f"; it has {', '.join(job.roles)}"
                raise NotFoundError(f"{job.name} has no role {self.role}{hint}")
        index = self.rank
        while index is not None and roles and index >= roles[0].count:
            index -= roles.pop(0).count
        if index is not None and not (roles and index >= 0):
            where = f" in the role {self.role}, whose ranks count from 0" if self.role else ""
            raise NotFoundError(f"{job.name} has no rank {self.rank}{where}")
        names = {each.name for each in (roles if index is None else roles[:1])}
        return lambda role, number: role in names and index in (None, number)
