"""The operator's RBAC permissions, each with its reason, and the roles that let people use jobs."""

from dataclasses import dataclass

from muster.api.dependencies import group_of
from muster.api.fields import Json
from muster.kinds.custom_resources import CUSTOM_RESOURCES
from muster.kinds.registry import KINDS
from muster.kinds.scheduled.spec import SCHEDULED
from muster.model.kind import CustomResource

_READ = "get list watch"


@dataclass(frozen=True)
class Permission:
    resources: str
    """Resources separated by spaces, each written as `plural[/subresource][.group]`."""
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


def _named(*kinds: CustomResource, part: str = "") -> str:
    return " ".join(f"{kind.plural}{part}.{group_of(kind.api_version)}" for kind in kinds)


JOBS = f"{_named(*KINDS.values())} jobs.batch"
_ALL = _named(*CUSTOM_RESOURCES.values())

IN_NAMESPACES = [
    Permission(JOBS, _READ, "Run jobs, and follow those that `runAfter` names"),
    Permission(
        JOBS, "create patch delete", "Make a schedule's runs; open Kueue's gate; apply a TTL"
    ),
    Permission(_named(SCHEDULED), _READ, "Run schedules"),
    Permission(_named(*CUSTOM_RESOURCES.values(), part="/status"), "update", "Record results"),
    Permission(
        _named(*CUSTOM_RESOURCES.values(), part="/finalizers"),
        "update",
        "Own objects where the `OwnerReferencesPermissionEnforcement` plugin is on",
    ),
    Permission(
        "pods services", f"{_READ} create patch delete", "Run replicas, and give them names"
    ),
    Permission("pods/log", "get", "Keep a failed pod's last lines; notice a stall"),
    Permission("events", "create patch", "Report changes"),
    Permission("events", "list", "Tell whether a container that exited 0 had been told to stop"),
    Permission(
        "configmaps",
        f"{_READ} create update patch",
        "Saved logs; a wide TFJob's cluster; an MPIJob's hostfile",
    ),
    Permission("serviceaccounts", f"{_READ} create", "An MPIJob's launcher"),
    Permission(
        "roles.rbac.authorization.k8s.io rolebindings.rbac.authorization.k8s.io",
        f"{_READ} create patch",
        "Let that launcher enter its own workers",
    ),
    Permission("pods/exec", "create", "Never used, but Kubernetes lets us grant only what we hold"),
    Permission(
        "horizontalpodautoscalers.autoscaling",
        f"{_READ} create patch delete",
        "An elastic PyTorchJob's metrics",
    ),
    Permission(
        "podgroups.scheduling.volcano.sh podgroups.scheduling.x-k8s.io",
        f"{_READ} create patch delete",
        "Gang scheduling",
    ),
]
IN_CLUSTER = [
    Permission("nodes", "list watch", "`nodeLostSeconds`, and naming a silent node"),
    Permission(
        "customresourcedefinitions.apiextensions.k8s.io",
        "get",
        "Tell an old or foreign CRD from ours",
        names=tuple(_ALL.split()),
    ),
]
IN_OWN_NAMESPACE = [
    Permission("leases.coordination.k8s.io", f"{_READ} create update", "Leader election")
]

TO_RELEASE = [Permission(f"pods {JOBS}", "get list patch"), Permission(_named(SCHEDULED), "list")]

TO_VIEW = [
    Permission(_ALL, _READ),
    Permission(_named(*CUSTOM_RESOURCES.values(), part="/status"), "get"),
    Permission("localqueues.kueue.x-k8s.io", _READ),
]
TO_EDIT = [
    *TO_VIEW,
    Permission(_ALL, "create update patch delete deletecollection"),
    Permission(
        _named(*(kind for kind in KINDS.values() if kind.scalable), part="/scale"),
        "get update patch",
    ),
    # Kubeflow's SDK makes claims for its jobs, and reads events to report on them.
    Permission("persistentvolumeclaims", f"{_READ} create delete"),
    Permission("events", _READ),
]
