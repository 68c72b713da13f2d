"""Kueue's names, and its objects cut down to the fields that we read."""

from collections.abc import Mapping

from msgspec import field

from muster.api.fields import Json
from muster.api.objects import Object, View

GROUP = "kueue.x-k8s.io"
V1BETA1 = f"{GROUP}/v1beta1"
API_VERSIONS = (f"{GROUP}/v1beta2", V1BETA1)
"""The versions that Muster can use, the better one first."""

WORKLOAD = "Workload"
WORKLOAD_PRIORITY_CLASS = "WorkloadPriorityClass"

# Labels on a job
QUEUE = f"{GROUP}/queue-name"
PRIORITY_CLASS = f"{GROUP}/priority-class"
MAX_EXECUTION_SECONDS = f"{GROUP}/max-exec-time-seconds"

ADMISSION_GATES = f"{GROUP}/admission-gated-by"
"""An annotation on a job. Kueue does not admit the job while this names any gate."""
OUR_GATE = "muster.dev/run-after"

PROVISIONING_PREFIX = f"provreq.{GROUP}/"
"""A job's annotations with this prefix are for the autoscaler, and are copied to the Workload."""

# On a Workload
JOB_UID = f"{GROUP}/job-uid"
FINALIZER = f"{GROUP}/resource-in-use"
EXECUTION_SECONDS = "accumulatedPastExecutionTimeSeconds"
EXECUTION_SECONDS_V1BETA1 = "accumulatedPastExexcutionTimeSeconds"  # The misspelling is Kueue's.
POD_SETS = "muster.dev/pod-sets"
"""An annotation on each Workload that Muster maintains. It is a digest of what the job asks for."""
HELD = "muster.dev/held"
"""An annotation on a Workload of Kueue's own, which Muster has deactivated while the job waits."""

# On a pod
POD_SET = f"{GROUP}/podset"
LOCAL_QUEUE = f"{GROUP}/local-queue-name"
CLUSTER_QUEUE = f"{GROUP}/cluster-queue-name"
WORKLOAD_NAME = f"{GROUP}/workload"
TOPOLOGY_GATE = f"{GROUP}/topology"
UNCONSTRAINED_TOPOLOGY = f"{GROUP}/podset-unconstrained-topology"
TOPOLOGY_LEVELS = (
    f"{GROUP}/podset-required-topology",
    f"{GROUP}/podset-preferred-topology",
    UNCONSTRAINED_TOPOLOGY,
)
QUEUED_BY_ITSELF = f"{GROUP}/managed"
"""Kueue puts this label on a pod that it queues apart from the pod's job."""

NO_REASON = "Kueue has not admitted it, and has given no reason yet"
"""This can last: Kueue passes over a Workload while an identical one ahead of it does not fit."""


def queue_of(labels: Mapping[str, str]) -> str:
    """The name of the LocalQueue that a job's labels ask for. It is empty if they ask for none."""
    return labels.get(QUEUE, "")


def external_framework(kind: str, api_version: str) -> str:
    """A kind as Kueue's setting `integrations.externalFrameworks` names it."""
    group, _, version = api_version.partition("/")
    return f"{kind}.{version}.{group}"


class PodSet(View, frozen=True):
    name: str = ""
    count: int = 1
    template: Json = {}
    topology_request: Json = {}


class WorkloadSpec(View, frozen=True):
    queue_name: str = ""
    active: bool = True
    pod_sets: tuple[PodSet, ...] = ()


class TopologyAssignment(View, frozen=True):
    """The hosts that Kueue chose. Kueue itself gives them to the pods, so we read no field."""


class PodSetAssignment(View, frozen=True):
    name: str = ""
    flavors: dict[str, str] = {}
    count: int | None = None
    topology_assignment: TopologyAssignment | None = None


class Admission(View, frozen=True):
    cluster_queue: str = ""
    pod_set_assignments: tuple[PodSetAssignment, ...] = ()


class PodSetUpdate(View, frozen=True):
    name: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    node_selector: dict[str, str] = {}
    tolerations: tuple[Json, ...] = ()


class AdmissionCheck(View, frozen=True):
    name: str = ""
    state: str = ""
    message: str = ""
    pod_set_updates: tuple[PodSetUpdate, ...] = ()


class ReclaimablePods(View, frozen=True):
    name: str = ""
    count: int = 0


class WorkloadStatus(View, frozen=True):
    conditions: tuple[Json, ...] = ()
    """These are kept whole, because a patch has to repeat the ones that it does not change."""
    admission: Admission | None = None
    admission_checks: tuple[AdmissionCheck, ...] = ()
    reclaimable_pods: tuple[ReclaimablePods, ...] = ()
    execution_seconds: int = field(default=0, name=EXECUTION_SECONDS)
    execution_seconds_v1beta1: int = field(default=0, name=EXECUTION_SECONDS_V1BETA1)


class Workload(Object, frozen=True):
    api_version: str = ""
    spec: WorkloadSpec = WorkloadSpec()
    status: WorkloadStatus = WorkloadStatus()

    @property
    def is_ours(self) -> bool:
        """True if Muster maintains this Workload, and not one of Kueue's integrations."""
        return POD_SETS in self.metadata.annotations

    @property
    def is_deactivated(self) -> bool:
        """True if a user or Kueue has deactivated the Workload."""
        return not self.spec.active and HELD not in self.metadata.annotations

    @property
    def has_quota(self) -> bool:
        return self.holds("QuotaReserved") and not self.holds("Finished")

    @property
    def lets_pods_run(self) -> bool:
        revoked = self.holds("Evicted") or not self.spec.active or self.metadata.deleting
        return self.has_quota and self.holds("Admitted") and not revoked

    def condition(self, name: str) -> Json:
        """The condition of this type. It is empty if the Workload has none."""
        return next((each for each in self.status.conditions if each.get("type") == name), {})

    def holds(self, name: str) -> bool:
        return self.condition(name).get("status") == "True"

    def pod_set(self, role: str) -> PodSet | None:
        return next((each for each in self.spec.pod_sets if each.name == role.lower()), None)

    def assignment(self, role: str) -> PodSetAssignment | None:
        return next((each for each in self._assignments if each.name == role.lower()), None)

    @property
    def _assignments(self) -> tuple[PodSetAssignment, ...]:
        return self.status.admission.pod_set_assignments if self.status.admission else ()

    @property
    def flavors(self) -> set[str]:
        return {name for each in self._assignments for name in each.flavors.values()}

    def room(self, pod_set: PodSet) -> int:
        """How many of this pod set's pods the Workload has quota for, or else asks for."""
        entries, assignment = self.status.reclaimable_pods, self.assignment(pod_set.name)
        asked = pod_set.count - sum(each.count for each in entries if each.name == pod_set.name)
        return asked if not assignment or assignment.count is None else min(asked, assignment.count)

    @property
    def why_waiting(self) -> str:
        """Why the Workload's pods may not run, in Kueue's words if it gives any."""
        if self.lets_pods_run:
            return ""
        if self.metadata.deleting or self.holds("Finished"):
            return self._message("Finished") or "its Workload is being deleted"
        evicted = self._message("Evicted") if self.holds("Evicted") else ""
        if not self.spec.active:
            return evicted or "its Workload is not active"
        if not self.has_quota:
            message = self._message("QuotaReserved")
            # After a reactivation, this repeats the eviction's message until Kueue has a new one.
            was_inactive = self.condition("Evicted").get("reason") == "Deactivated"
            return message if message and not (was_inactive and message == evicted) else NO_REASON
        checks = (
            f"the admission check {each.name} is {each.state}: {each.message}".removesuffix(": ")
            for each in self.status.admission_checks
            if each.state != "Ready"
        )
        return evicted or "; ".join(checks) or "it has its quota, and is not admitted yet"

    def _message(self, name: str) -> str:
        condition = self.condition(name)
        return str(condition.get("message") or condition.get("reason") or "")


class FlavorSpec(View, frozen=True):
    node_labels: dict[str, str] = {}
    tolerations: tuple[Json, ...] = ()


class ResourceFlavor(Object, frozen=True):
    spec: FlavorSpec = FlavorSpec()


class PriorityClass(Object, frozen=True):
    """A PriorityClass, or one of Kueue's WorkloadPriorityClasses."""

    kind: str = "PriorityClass"
    """The items of a list of PriorityClasses do not give their kind."""
    value: int = 0
    global_default: bool = False
