"""The operator's RBAC permissions, each with its reason, and the roles that let people use jobs.

deploy/chart/templates/_rules.tpl has the same rules for Helm, and a test holds the two equal.
"""

from dataclasses import dataclass
from typing import Any

from muster.api import kueue
from muster.api.dependencies import group_of
from muster.api.fields import Json
from muster.install.kind_choice import Kinds
from muster.kinds.scheduled.spec import SCHEDULED
from muster.model.kind import Kind

_READ = "get list watch"
_RBAC = "rbac.authorization.k8s.io"


@dataclass(frozen=True)
class Permission:
    resources: str
    """Resources separated by spaces, each written as `plural[/subresource][.group]`.

    This is empty if none of the chosen kinds needs the permission, which then has no rules.
    """
    verbs: str
    reason: str = ""
    names: tuple[str, ...] = ()

    def rules(self) -> list[Json]:
        by_group: dict[str, list[str]] = {}
        for each in self.resources.split():
            resource, _, group = each.partition(".")
            by_group.setdefault(group, []).append(resource)
        only = {"resourceNames": list(self.names)} if self.names else {}
        return [
            {"apiGroups": [group], "resources": resources, "verbs": self.verbs.split(), **only}
            for group, resources in by_group.items()
        ]


def in_namespaces(kinds: Kinds) -> list[Permission]:
    """What an operator with these kinds needs in each namespace whose jobs it runs."""
    jobs = _jobs(kinds)

    def if_a_job_has(extra_kind: str, resources: str) -> str:
        return resources if any(extra_kind in kind.extra_kinds for kind in jobs) else ""

    return [
        Permission(
            f"{_named(jobs)} jobs.batch", _READ, "Run jobs, and follow those that `runAfter` names"
        ),
        Permission(
            _written_jobs(kinds),
            "create patch delete",
            "Make a schedule's runs; open Kueue's gate; apply a TTL",
        ),
        Permission(_named(_schedules(kinds)), _READ, "Run schedules"),
        Permission(_named(kinds, "/status"), "update", "Record results"),
        Permission(
            _named(kinds, "/finalizers"),
            "update",
            "Own objects where the `OwnerReferencesPermissionEnforcement` plugin is on",
        ),
        Permission(
            "pods services", f"{_READ} create patch delete", "Run replicas, and give them names"
        ),
        Permission("pods/log", "get", "Keep a failed pod's last lines; notice a stall"),
        Permission("resourcequotas", "list watch", "Start a waiting job once its quota has room"),
        Permission("events", "create patch", "Report changes"),
        Permission(
            "events", "list", "Tell whether a container that exited 0 had been told to stop"
        ),
        Permission(
            "configmaps",
            f"{_READ} create update patch",
            "Saved logs; the supervisor's files; a wide TFJob's cluster; an MPIJob's hostfile",
        ),
        Permission(
            if_a_job_has("ServiceAccount", "serviceaccounts"),
            f"{_READ} create patch",
            "An MPIJob's launcher; free an account that users named from the job that owns it",
        ),
        Permission(
            if_a_job_has("Role", f"roles.{_RBAC} rolebindings.{_RBAC}"),
            f"{_READ} create patch",
            "Let that launcher enter its own workers",
        ),
        Permission(
            if_a_job_has("Role", "pods/exec"),
            "create",
            "Never used, but Kubernetes lets us grant only what we hold",
        ),
        Permission(
            if_a_job_has("HorizontalPodAutoscaler", "horizontalpodautoscalers.autoscaling"),
            f"{_READ} create patch delete",
            "An elastic PyTorchJob's metrics",
        ),
        Permission(
            "podgroups.scheduling.volcano.sh podgroups.scheduling.x-k8s.io",
            f"{_READ} create patch delete",
            "Gang scheduling",
        ),
        *FOR_QUEUES,
    ]


FOR_QUEUES = [
    Permission(
        f"workloads.{kueue.GROUP}",
        f"{_READ} create patch delete",
        "Ask Kueue for a job's quota",
    ),
    Permission(
        f"workloads/status.{kueue.GROUP}",
        "patch",
        "Give quota back, and tell Kueue that a job's pods are ready",
    ),
]
FOR_QUEUES_IN_CLUSTER = [
    Permission(
        f"resourceflavors.{kueue.GROUP} workloadpriorityclasses.{kueue.GROUP}",
        "get",
        "Send a queued job's pods to their flavor's nodes; find the job's priority",
    ),
    Permission(
        "priorityclasses.scheduling.k8s.io", "get list", "Give a Workload the priority of its pods"
    ),
]
"""An administrator has to grant these by hand to a single-namespace installation."""


def in_cluster(kinds: Kinds) -> list[Permission]:
    return [
        Permission("nodes", "list watch", "`nodeLostSeconds`, and naming a silent node"),
        Permission("namespaces", "list watch", "Drop the metrics of a deleted namespace"),
        Permission(
            "customresourcedefinitions.apiextensions.k8s.io",
            "get",
            "Tell an old or foreign CRD from ours",
            names=tuple(_named(kinds).split()),
        ),
        *FOR_QUEUES_IN_CLUSTER,
    ]


IN_OWN_NAMESPACE = [
    Permission("leases.coordination.k8s.io", f"{_READ} create update", "Leader election")
]


def to_view(kinds: Kinds) -> list[Permission]:
    return [
        Permission(_named(kinds), _READ),
        Permission(_named(kinds, "/status"), "get"),
        Permission(f"localqueues.{kueue.GROUP} workloads.{kueue.GROUP}", _READ),
    ]


def to_edit(kinds: Kinds) -> list[Permission]:
    """Editors may not change a Workload, because they could then raise their own job's priority."""
    scalable = [kind for kind in _jobs(kinds) if kind.scalable]
    return [
        *to_view(kinds),
        Permission(_named(kinds), "create update patch delete deletecollection"),
        Permission(_named(scalable, "/scale"), "get update patch"),
        # Kubeflow's SDK makes claims for its jobs, and reads events to report on them.
        Permission("persistentvolumeclaims", f"{_READ} create delete"),
        Permission("events", _READ),
    ]


def _named(kinds: Kinds, part: str = "") -> str:
    return " ".join(f"{kind.plural}{part}.{group_of(kind.api_version)}" for kind in kinds)


def _jobs(kinds: Kinds) -> list[Kind[Any]]:
    return [kind for kind in kinds if isinstance(kind, Kind)]


def _schedules(kinds: Kinds) -> Kinds:
    return [kind for kind in kinds if kind is SCHEDULED]


def _written_jobs(kinds: Kinds) -> str:
    """The operator changes a batch/v1 Job only if one of its schedules has created it."""
    return _named(_jobs(kinds)) + (" jobs.batch" if SCHEDULED in kinds else "")
