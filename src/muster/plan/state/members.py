"""A job's members: its pods, each with the replica that it belongs to."""

import re
from typing import Any

import msgspec

from muster.api import labels
from muster.api.fields import MOST_REPLICAS
from muster.api.pods import ContainerStatus, Pod, Terminated
from muster.api.supervision import Exit, Report
from muster.model.job import Job
from muster.model.replica import short_name

_UNNAMED = re.compile(r"([0-9]+)(-r[0-9]+)?")


class Member(msgspec.Struct, frozen=True, eq=False, gc=False):
    """One of a job's pods, with its role and index."""

    pod: Pod
    role: str
    index: int
    main_container: str
    wanted: bool
    """False if the spec no longer has this replica."""
    attempt: int
    incarnation: int
    """How many pods the replica had before this one, in that attempt."""
    report: Report | None = None
    """The latest that the pod's supervisor has said. It may be about an earlier attempt."""
    kept_from: Pod | None = None
    """The pod as it is stored, if it was created for an earlier attempt and has been kept."""
    supervisor_waits: bool = False
    """True if the main container is shown as ended, although only its command has."""

    @property
    def name(self) -> str:
        return short_name(self.role, self.index)

    @property
    def is_supervised(self) -> bool:
        return labels.SUPERVISED in self.pod.metadata.annotations

    @property
    def is_kept(self) -> bool:
        return self.kept_from is not None

    @property
    def reported_exit(self) -> Exit | None:
        """How the command of this attempt ended, according to the supervisor."""
        return self.report.exit if self.report and self.report.attempt == self.attempt else None

    @property
    def exit_was_ordered(self) -> bool:
        return self.reported_exit is not None and self.reported_exit.ordered

    @property
    def main(self) -> ContainerStatus | None:
        return self.pod.container(self.main_container)

    @property
    def exit(self) -> Terminated | None:
        """How the main container ended, if it has."""
        return self.main.state.terminated if self.main else None

    @property
    def main_succeeded(self) -> bool:
        """True if the main container has exited 0, and the kubelet will not start it again."""
        pod, end = self.pod, self.exit
        # A pod has a `reason` if its kubelet cut it short, for example at the pod's own deadline.
        cut_short = pod.status.reason and not pod.stopping
        final = pod.spec.restart_policy != "Always"
        unasked = not (cut_short or self.exit_was_ordered)
        return end is not None and end.exit_code == 0 and final and unasked

    @property
    def restarts(self) -> int:
        """How often the kubelet has restarted this pod's containers after a failure."""
        if self.pod.spec.restart_policy == "Never":
            return 0  # Only sidecars restart there, and that is no retry of the job's work.
        return sum(container.restart_count for container in self.pod.all_containers)


def identify(job: Job[Any], pod: Pod) -> Member | None:
    """Find a pod's replica from its name, which cannot change, or else from its labels."""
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
    # A webhook may have put its own container first, so the template says which is the main one.
    main = job.main_container(role.name if role else label)
    if names and main not in names:  # The template has been edited since the pod was created.
        main = job.main_among(names)
    return Member(
        pod,
        role.name if role else label,
        index,
        main,
        wanted=role is not None and index < role.count,
        attempt=pod.stamp(labels.ATTEMPT),
        incarnation=pod.stamp(labels.INCARNATION),
    )
