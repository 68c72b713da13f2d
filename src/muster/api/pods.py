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

# When a kubelet rejects a pod, `status.reason` names the check that failed. These checks look at
# what the pod asks for, so a node that fails one would fail it for every copy of the pod.
_UNSUPPORTED = (
    "AppArmor",
    "InitContainerRestartPolicyForbidden",
    "PodFeatureUnsupported",
    "PodLevelResourcesNotSupported",
    "PodOSNotSupported",
    "PodOSSelectorNodeLabelDoesNotMatch",
    "SupplementalGroupsPolicyNotSupported",
    "SysctlForbidden",
)
# These look at the state of the node, as do the reasons that begin with `OutOf`.
_NO_ROOM = (
    "InvalidNodeInfo",
    "NodeAffinity",
    "NodePorts",
    "NodeShutdown",
    "SMTAlignmentError",
    "TaintToleration",
    "TopologyAffinityError",
    "UnexpectedAdmissionError",
    "VolumeAttachmentLimitExceeded",
)
# A pod that was admitted can end with one of these reasons before any container has run.
_AFTER_ADMISSION = ("DeadlineExceeded", "NodeLost", "Preempting", "Shutdown", "Terminated")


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

    @property
    def is_unknown(self) -> bool:
        """True if nobody saw the container end, as when its node reboots. The code is made up.

        containerd reports the first of these reasons, and the kubelet the second if the container
        runtime knows nothing of the container.
        """
        return self.reason in ("Unknown", "ContainerStatusUnknown") and self.exit_code != 0

    @property
    def could_not_start(self) -> bool:
        """True if the container's command was never run, for example because it does not exist."""
        return self.reason in ("StartError", "ContainerCannotRun")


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
        if self.state.running or self.last_state.terminated or self.restart_count:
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
    address: str = field(default="", name="podIP")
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
    restart_policy: str = ""
    liveness_probe: Probe | None = None
    startup_probe: Probe | None = None


class PodSpec(View, frozen=True):
    node_name: str = ""
    node_selector: dict[str, str] = {}
    priority: int = 0
    restart_policy: str = "Always"
    active_deadline_seconds: int | None = None
    termination_grace_period_seconds: int = 30
    init_containers: tuple[Container, ...] = ()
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
    def alive(self) -> bool:
        """True if the pod may be running, or may yet start."""
        return not self.ended and not self.force_deleted

    @property
    def rejected(self) -> bool:
        """True if the kubelet refused to admit the pod.

        A kubelet admits its pods again whenever it starts, and a rejection erases their container
        statuses. So a rejected pod may have been running, and nothing in it shows that.
        """
        reason = self.status.reason
        if self.status.phase != "Failed" or reason in ("", *_AFTER_ADMISSION):
            return False
        known = reason in _UNSUPPORTED or reason in _NO_ROOM or reason.startswith("OutOf")
        # That leaves newer kubelets' reasons, and `Evicted`, which a running pod can get too.
        return known or not self.all_containers

    @property
    def placed(self) -> bool:
        return bool(self.spec.node_name) and not self.rejected

    @property
    def unschedulable_since(self) -> datetime | None:
        scheduled = None if self.spec.node_name else self.condition("PodScheduled")
        if scheduled is None or scheduled.reason != "Unschedulable":
            return None
        return scheduled.last_transition_time or self.metadata.creation_timestamp

    @property
    def unsupported(self) -> bool:
        """True if the pod was rejected for what it asks for, and not for the state of its node."""
        return self.rejected and self.status.reason in _UNSUPPORTED

    @property
    def started(self) -> bool:
        """True if the pod shows that the user's program has run, or may have."""
        phase, containers = self.status.phase, self.status.container_statuses
        if phase == "Pending" or self.rejected or (phase == "Failed" and self.all_containers):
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
    def reported_unready(self) -> bool:
        """Unlike `not ready`, this is False for a pod that has no Ready condition."""
        ready = self.condition("Ready")
        return ready is not None and ready.status != "True"

    @property
    def all_containers(self) -> tuple[ContainerStatus, ...]:
        return self.status.init_container_statuses + self.status.container_statuses

    def is_native_sidecar(self, name: str) -> bool:
        init = self.spec.init_containers
        return any(each.name == name and each.restart_policy == "Always" for each in init)

    def container(self, name: str) -> ContainerStatus | None:
        # A plan calls this many times for each pod, and a generator would be three times as slow.
        for each in self.status.init_container_statuses + self.status.container_statuses:
            if each.name == name:
                return each
        return None

    def condition(self, name: str) -> ObjectCondition | None:
        for each in self.status.conditions:
            if each.type == name:
                return each
        return None

    def stamp(self, annotation: str) -> int:
        """Read a number that Muster annotated the pod with, such as its attempt.

        The default is 0.
        """
        text = self.metadata.annotations.get(annotation, "")
        return int(text) if text.isdecimal() and len(text) <= STAMP_DIGITS else 0
