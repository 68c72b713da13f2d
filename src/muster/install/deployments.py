"""Finding the operators that are deployed in a cluster: Training Operator, or any Muster."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from muster.api.fields import Json
from muster.install.kind_choice import EVERY_KIND, Kinds, kinds_in
from muster.install.objects import NAME, OPERATOR
from muster.kube.client import Client
from muster.kube.resources import Resource

DEPLOYMENTS = Resource("apps/v1", "Deployment", "deployments")
WEBHOOKS = Resource(
    "admissionregistration.k8s.io/v1",
    "ValidatingWebhookConfiguration",
    "validatingwebhookconfigurations",
    namespaced=False,
)
_BINDINGS = Resource(
    "rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "clusterrolebindings", namespaced=False
)
OLD_WEBHOOKS = "validator.training-operator.kubeflow.org"
# Kubeflow's Training Operator uses the same lease, so the two never lead at the same time.
LEASE_NAME = "1ca428e5.training-operator.kubeflow.org"

_OLD_IMAGE = re.compile(r"(^|/)training-operator([:@]|$)")
_ALL_KINDS = frozenset(kind.name.lower() for kind in EVERY_KIND)
OLD_KINDS = frozenset(k.name.lower() for k in EVERY_KIND if "kubeflow.org" in k.api_version)


@dataclass(frozen=True)
class Scope:
    namespace: str
    """The namespace whose jobs an operator runs. Empty means all namespaces."""
    kinds: frozenset[str]
    """The kinds that it runs, in lower case."""

    def overlaps(self, other: "Scope") -> bool:
        meet = not self.namespace or not other.namespace or self.namespace == other.namespace
        return meet and bool(self.kinds & other.kinds)

    def __str__(self) -> str:
        return f"the namespace {self.namespace}" if self.namespace else "every namespace"


@dataclass(frozen=True)
class Operator:
    namespace: str
    name: str
    is_muster: bool
    replicas: int
    scope: Scope
    given_kinds: Kinds = EVERY_KIND
    """The kinds that a Muster was installed with. `--enable-scheme` can make it run fewer."""
    lease: tuple[str, str] | None = None
    """The namespace and name of its Lease, or None if it holds no election."""

    def is_installed_in(self, home: str) -> bool:
        """True if this is the Muster that an install in the namespace `home` would upgrade."""
        return self.is_muster and (self.namespace, self.name) == (home, NAME)

    def __str__(self) -> str:
        what = "Muster" if self.is_muster else "Training Operator"
        return f"{what} (Deployment {self.namespace}/{self.name})"


def scope_of(args: Sequence[str], namespace: str = "", kinds: frozenset[str] = _ALL_KINDS) -> Scope:
    """Read an operator's scope from its flags.

    Muster and Training Operator both accept Go's syntax.
    """
    line = " ".join(args)
    namespaces = re.findall(r"(?:^| )(?:--?namespace|-n)[= ](\S*)", line)
    schemes = re.findall(r"(?:^| )--?enable-scheme[= ](\S+)", line.lower())
    given = kinds & {kind.name.lower() for kind in kinds_in(args)}
    return Scope(namespaces[-1] if namespaces else namespace, frozenset(schemes) or given)


def flag_value(args: Sequence[str], name: str) -> str:
    """The last value that a flag is given, or an empty string."""
    return str(["", *re.findall(rf"(?:^| )--?{name}[= ](\S*)", " ".join(args))][-1])


def lease_place(args: Sequence[str], home: str) -> tuple[str, str] | None:
    """Read where an operator's Lease is from its flags, which Training Operator has too."""
    line = " ".join(args)
    elects = re.findall(r"(?:^| )--?leader-elect(?:=(\S*))?(?= |$)", line.lower())
    if not elects or elects[-1] in ("false", "f", "0"):
        return None
    namespace = flag_value(args, "leader-election-namespace")
    name = flag_value(args, "leader-election-id") or LEASE_NAME
    # A variable in this place is most likely the pod's own namespace.
    return home if not namespace or "$(" in namespace else namespace, name


async def find(client: Client) -> list[Operator]:
    return list(filter(None, map(as_operator, await client.list_all(DEPLOYMENTS))))


def as_operator(deployment: Json) -> Operator | None:
    metadata, template = deployment["metadata"], deployment["spec"]["template"]
    labels, container = template["metadata"].get("labels", {}), main_container(deployment)
    is_muster = labels.items() >= OPERATOR.items()
    marked = labels.get("control-plane") == "kubeflow-training-operator"
    if not (is_muster or marked or _OLD_IMAGE.search(container.get("image", ""))):
        return None
    namespace = _namespace_by_variable(container, own=metadata["namespace"])
    args = [*container.get("command", []), *container.get("args", [])]
    scope = scope_of(args, namespace, _ALL_KINDS if is_muster else OLD_KINDS)
    # The namespace comes from a variable, so assume that it may be any.
    if "$(" in scope.namespace:
        scope = Scope("", scope.kinds)
    replicas = deployment["spec"].get("replicas", 1)
    home, name = metadata["namespace"], metadata["name"]
    return Operator(home, name, is_muster, replicas, scope, kinds_in(args), lease_place(args, home))


def main_container(deployment: Json) -> Json:
    containers: list[Json] = deployment["spec"]["template"]["spec"]["containers"]
    return next((each for each in containers if each["name"] == NAME), containers[0])


def _namespace_by_variable(container: Json, own: str) -> str:
    namespace = ""
    for entry in container.get("env", []):
        if entry["name"] == "KUBEFLOW_NAMESPACE":
            source = entry.get("valueFrom", {}).get("fieldRef", {}).get("fieldPath")
            namespace = own if source == "metadata.namespace" else entry.get("value", "")
    return namespace


async def namespace_with_cluster_role(client: Client) -> str:
    """The namespace of the Muster that has the ClusterRole, or an empty string.

    The binding's name is fixed, so there is at most one.
    """
    subjects = (await client.get(_BINDINGS, None, NAME) or {}).get("subjects")
    return str(subjects[0].get("namespace", "")) if subjects else ""
