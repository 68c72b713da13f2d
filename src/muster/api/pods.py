"""A pod, cut down to the fields that we read."""

from datetime import datetime, timedelta

from msgspec import field

from muster.api.labels import FINALIZER
from muster.api.objects import Object, ObjectCondition, View, moment

UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"
"""A field selector for the pods that have not ended."""

STAMP_DIGITS = 9
# The API server takes any 64-bit number of seconds, but dates have bounds.
LONGEST_GRACE_SECONDS = 365 * 24 * 3600


class Waiting(View, frozen=True):
    reason: str = ""
    message: str = ""


class Running(View, frozen=True):
    start: str | None = field(default=None, name="startedAt")

    @property
    def started_at(self) -> datetime | None:
        return moment(self.start)


class Terminated(View, frozen=True):
    exit_code: int = 0
    reason: str = ""
    message: str = ""
    start: str | None = field(default=None, name="startedAt")
    finish: str | None = field(default=None, name="finishedAt")

    @property
    def started_at(self) -> datetime | None:
        return moment(self.start)

    @property
    def finished_at(self) -> datetime | None:
        return moment(self.finish)


class State(View, frozen=True):
    waiting: Waiting | None = None
    running: Running | None = None
    terminated: Terminated | None = None


class ContainerStatus(View, frozen=True):
    name: str = ""
    state: State = State()
    last_state: State = State()
    restart_count: int = 0

    @property
    def has_run(self) -> bool:
        if self.state.running or self.last_state.terminated:
            return True
        if (end := self.state.terminated) is None:
            return False
        # The kubelet also reports a container that it never started as terminated, in this way.
        return end.reason != "ContainerStatusUnknown" or end.started_at is not None


class PodStatus(View, frozen=True):
    phase: str = "Pending"
    reason: str = ""
    message: str = ""
    start: str | None = field(default=None, name="startTime")
    conditions: tuple[ObjectCondition, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()

    @property
    def start_time(self) -> datetime | None:
        return moment(self.start)


class Probe(View, frozen=True):
    """A probe. We read none of its fields, only whether a container has one."""


class Container(View, frozen=True):
    name: str = ""
    liveness_probe: Probe | None = None
    startup_probe: Probe | None = None


class PodSpec(View, frozen=True):
    node_name: str = ""
    restart_policy: str = "Always"
    active_deadline_seconds: int | None = None
    termination_grace_period_seconds: int = 30
    containers: tuple[Container, ...] = ()


class Pod(Object, frozen=True):
    spec: PodSpec = PodSpec()
    status: PodStatus = PodStatus()

    @property
    def running(self) -> bool:
        return self.status.phase == "Running"

    @property
    def ended(self) -> bool:
        """True if the pod is Succeeded or Failed, so that none of its containers will run again."""
        return self.status.phase in ("Succeeded", "Failed")

    @property
    def rejected(self) -> bool:
        """True if the kubelet rejected the pod after it was scheduled."""
        return self.status.message.startswith("Pod was rejected")

    @property
    def started(self) -> bool:
        """True if the user's program has run, or may have."""
        phase, containers = self.status.phase, self.status.container_statuses
        if phase == "Pending" or self.rejected or (phase == "Failed" and containers):
            return any(container.has_run for container in containers)
        return phase != "Failed" or bool(self.spec.node_name)

    @property
    def stopping(self) -> bool:
        """True if `activeDeadlineSeconds` is 1, which is how we stop a pod but keep its logs."""
        return self.spec.active_deadline_seconds == 1

    @property
    def grace_period(self) -> timedelta:
        """How long the pod's containers get between SIGTERM and SIGKILL."""
        seconds = self.spec.termination_grace_period_seconds
        return timedelta(seconds=max(0, min(seconds, LONGEST_GRACE_SECONDS)))

    @property
    def force_deleted(self) -> bool:
        """True if the pod's deletion has no grace period left, so only finalizers keep it."""
        return self.metadata.deleting and not self.metadata.deletion_grace_period_seconds

    @property
    def tracked(self) -> bool:
        return FINALIZER in self.metadata.finalizers

    @property
    def finalized(self) -> bool:
        """True if the pod has ended and our finalizer is off. It remains only for its logs."""
        return self.ended and not self.tracked and not self.metadata.deleting

    @property
    def ready(self) -> bool:
        ready = self.condition("Ready")
        return ready is not None and ready.status == "True"

    @property
    def all_containers(self) -> tuple[ContainerStatus, ...]:
        return self.status.init_container_statuses + self.status.container_statuses

    def container(self, name: str) -> ContainerStatus | None:
        return next((each for each in self.all_containers if each.name == name), None)

    def condition(self, name: str) -> ObjectCondition | None:
        return next((each for each in self.status.conditions if each.type == name), None)

    def stamp(self, annotation: str) -> int:
        """Read a number that Muster annotated the pod with, such as its attempt.

        The default is 0.
        """
        text = self.metadata.annotations.get(annotation, "")
        return int(text) if text.isdecimal() and len(text) <= STAMP_DIGITS else 0
