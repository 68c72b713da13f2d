"""Reading a job's output: from its pods, or from what was saved of one that failed."""

import asyncio
import heapq
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any, NamedTuple

from muster.api.pods import Pod
from muster.api.problems import did_you_mean
from muster.api.status import Failure
from muster.client.errors import NotFoundError
from muster.client.finding import pods_of
from muster.kinds.job import Job
from muster.kube.client import Client, lines
from muster.kube.errors import KubeError
from muster.kube.resources import CONFIG_MAPS
from muster.plan.members import identify


class Line(NamedTuple):
    source: str
    """`worker-0`, or `worker-0/proxy` for any container but a pod's first."""
    text: str


def source_of(job: str, pod: Pod, container: str) -> str:
    source = pod.metadata.name.removeprefix(f"{job}-")
    if source[0].isdecimal():  # A BatchJob's pods leave their role out of their names.
        source = f"worker-{source}"
    return source if container == pod.spec.containers[0].name else f"{source}/{container}"


@dataclass(frozen=True)
class Choice:
    role: str | None = None
    rank: int | None = None
    """An index in the role. With no role, replicas are counted from the leading role on."""

    def of(self, job: Job[Any]) -> Callable[[Pod], bool]:
        roles = sorted(job.staffed, key=lambda each: each.name != job.lead)
        if self.role is not None:
            roles = [each for each in roles if each.name.lower() == self.role.lower()]
            if not roles:
                hint = did_you_mean(self.role, job.roles) or f"; it has {', '.join(job.roles)}"
                raise NotFoundError(f"{job.name} has no role {self.role}{hint}")
        index = self.rank
        while index is not None and roles and index >= roles[0].count:
            index -= roles.pop(0).count
        if index is not None and not (roles and index >= 0):
            raise NotFoundError(f"{job.name} has no rank {self.rank}")
        names = {each.name for each in (roles if index is None else roles[:1])}

        def wanted(pod: Pod) -> bool:
            member = identify(job, pod)
            return member is not None and member.role in names and index in (None, member.index)

        return wanted


async def merged(client: Client, job: Job[Any], choice: Choice, tail: int | None) -> list[Line]:
    """The chosen pods' lines, in the order of their times."""
    query = {"timestamps": "true"} | ({} if tail is None else {"tailLines": str(tail)})
    few_at_once = asyncio.Semaphore(16)

    async def read(pod: Pod, container: str) -> list[tuple[str, Line]]:
        source, found = source_of(job.name, pod, container), []
        chunks = client.log(job.namespace, pod.metadata.name, query | {"container": container})
        try:
            async with few_at_once, aclosing(chunks):
                async for line in lines(chunks):
                    time, _, text = line.decode(errors="replace").partition(" ")
                    found.append((sortable(time), Line(source, text)))
        except KubeError as error:
            found.append(("~", Line(source, f"[this log cannot be read: {error}]")))
        return found

    pods = filter(choice.of(job), await pods_of(client, job))
    reads = (read(pod, each.name) for pod in pods for each in pod.all_containers if each.has_run)
    logs = await asyncio.gather(*reads)
    return [line for _, line in heapq.merge(*logs, key=lambda each: each[0])]


async def saved(client: Client, job: Job[Any], attempt: int) -> list[Line]:
    """Outside Group scope, each failure in the job ends an attempt."""
    kept = {
        _attempt(job, each, position): each
        for position, each in enumerate(job.status.failures)
        if each.saved_log or each.log_tail
    }
    if not (failure := kept.get(attempt)):
        hint = f"; there is one of attempt {', '.join(map(str, sorted(kept)))}" if kept else ""
        raise NotFoundError(f"{job.name} has no saved failure of attempt {attempt}{hint}")
    name, _, key = failure.saved_log.partition("/")
    stored = await client.get(CONFIG_MAPS, job.namespace, name) if name else None
    text = (stored or {}).get("data", {}).get(key) or failure.log_tail
    source = f"{failure.role.lower()}-{failure.index}"
    return [Line(source, line) for line in text.removesuffix("\n").split("\n")]


def _attempt(job: Job[Any], failure: Failure, position: int) -> int:
    if job.restarts_together:
        return failure.attempt
    status = job.status
    # The list has the first failure and the latest few, of these many in all.
    total = max(
        status.retries + status.disruptions + (status.ending == "Failed"), len(status.failures)
    )
    left_out = total - len(status.failures)
    return position + left_out if position else 0


def sortable(time: str) -> str:
    """A kubelet may leave out the zeros at the end of a fraction."""
    whole, _, fraction = time.removesuffix("Z").partition(".")
    return f"{whole}.{fraction:0<9}"
