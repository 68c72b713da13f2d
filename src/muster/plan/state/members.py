"""Which replica a pod stands for."""

import re
from typing import Any

import msgspec

from muster.api import labels
from muster.api.fields import MOST_REPLICAS
from muster.api.pods import ContainerStatus, Pod, Terminated
from muster.model.job import Job

_UNNAMED = re.compile(r"([0-9]+)(-r[0-9]+)?")


class Member(msgspec.Struct, frozen=True, eq=False, gc=False):
    pod: Pod
    role: str
    index: int
    main_container: str
    wanted: bool
    """The spec still has this replica."""
    attempt: int
    incarnation: int
    """How many pods its replica had before it, in that attempt."""

    @property
    def name(self) -> str:
        """Short enough for a sentence: `worker-3`."""
        return f"{self.role.lower()}-{self.index}"

    @property
    def main(self) -> ContainerStatus | None:
        return self.pod.container(self.main_container)

    @property
    def exit(self) -> Terminated | None:
        """How the main container ended, if it has."""
        return self.main.state.terminated if self.main else None

    @property
    def restarts(self) -> int:
        """Retries that the kubelet made in place."""
        if self.pod.spec.restart_policy == "Never":
            return 0  # Only sidecars restart there, and that is no retry of the job's work.
        return sum(container.restart_count for container in self.pod.all_containers)


def identify(job: Job[Any], pod: Pod) -> Member | None:
    """Go by the pod's name, which cannot change, and failing that by its labels."""
    suffix = pod.metadata.name.removeprefix(f"{job.name}-")
    label, _, number = suffix.rpartition("-")
    if (role := job.role_named(suffix)) and not role.traits.indexed:
        label, number = suffix, "0"
    elif not job.kind.roles[0].named and (unnamed := _UNNAMED.fullmatch(suffix)):
        label, number = job.kind.roles[0].name, unnamed[1]
    elif not job.role_named(label) or not number.isdecimal():
        label = pod.metadata.labels.get(labels.REPLICA_TYPE, "")
        number = pod.metadata.labels.get(labels.REPLICA_INDEX, "")
    if not label or not number.isdecimal() or int(number) >= MOST_REPLICAS:
        return None
    role, index = job.role_named(label), int(number)
    names = [container.name for container in pod.spec.containers]
    main = job.kind.container if job.kind.container in names or not names else names[0]
    return Member(
        pod,
        role.name if role else label,
        index,
        main,
        wanted=role is not None and index < role.count,
        attempt=pod.stamp(labels.ATTEMPT),
        incarnation=pod.stamp(labels.INCARNATION),
    )
