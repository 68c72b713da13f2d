"""What a kind's API looks like: all that its CRD, its RBAC rules and its manifests depend on.

How its jobs run is in `runtime.py`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from muster.api.objects import StoredJob
from muster.api.problems import Path
from muster.api.spec import RunSpec
from muster.api.status import Status
from muster.model.runtime import Runtime
from muster.model.versions import Versions

S = TypeVar("S", bound=RunSpec)


@dataclass(frozen=True)
class Port:
    name: str
    number: int


@dataclass(frozen=True)
class Role:
    name: str
    required: bool = False
    single: bool = False
    """The role has at most one replica."""
    default_replicas: int = 1
    only_observes: bool = False
    """The other roles work as usual while this role's replicas are absent."""
    indexed: bool = True
    """If False, the index is left out of the pod's name and labels."""
    named: bool = True
    """If False, pods are named `<job>-<index>`, and `-r<n>` is added for each retry.

    A failed pod can then stay for its logs beside the pod that replaces it.
    """


@dataclass(frozen=True)
class Rule:
    """A CEL validation rule, with which the API server refuses an invalid job."""

    field: str
    """The field that the error names, such as `.runPolicy.managedBy`."""
    complaint: str
    holds: str
    """An expression that is true of a valid job. In a kind's own rules, `self` is the spec.

    An expression that uses `oldSelf` applies only to updates.
    """
    binds_edits: bool = False
    """Check updates too. That slows every status write, so use it only where scaling needs it."""


@dataclass(frozen=True, eq=False, kw_only=True)
class CustomResource:
    """A kind of object for which Muster has a CRD and a reconciler."""

    name: str
    api_version: str = "kubeflow.org/v1"
    versions: Versions = field(default_factory=Versions)

    @property
    def plural(self) -> str:
        return self.name.lower() + "s"

    @property
    def operator_name(self) -> str:
        return self.name.lower() + "-controller"


@dataclass(frozen=True, eq=False, kw_only=True)
class Kind(CustomResource, Generic[S]):
    framework: str
    """The value of the `framework` label on metrics."""
    spec: type[S]
    status: type[Status] = Status
    roles: Sequence[Role]
    """The roles, in the order in which their pods are created."""
    loose_roles: bool = False
    """Role names match in any case, and unknown ones are accepted."""
    leads: Sequence[str]
    """A job is Running when a pod of the first of these roles that it has is running."""
    container: str
    """The main container's name. In a pod that has no such container, the first is the main one."""
    container_required: bool = True
    port: Port | None
    """A kind with no port has no Services."""
    scalable: bool = False
    """The number of workers can be set through the scale subresource."""
    extra_kinds: Sequence[str] = ()
    """The kinds of object that `Runtime.extra_objects` can return, which the operator watches."""
    rules: Callable[["Kind[S]"], Iterable[Rule]] = lambda kind: ()
    """The CEL equivalents of the problems that `Runtime.check` finds."""

    runtime: Runtime[Any]
    """How the kind's jobs run."""
    other_runtime: Callable[[StoredJob], Runtime[Any] | None] = lambda stored: None
    """For a kind whose API versions behave differently: the runtime that this job needs instead."""

    @property
    def roles_field(self) -> str:
        """The name of the replica map in its manifests, such as `tfReplicaSpecs`, if it has one."""
        spec = self.spec
        written = dict(zip(spec.__struct_fields__, spec.__struct_encode_fields__, strict=True))
        return written.get("roles", "")

    def roles_path(self, *steps: str) -> Path:
        """A kind with no replica map has its one template directly under `spec`."""
        return ("spec", self.roles_field, *steps) if self.roles_field else ("spec",)

    def role(self, written: str) -> Role | None:
        """The role that a manifest means by this name, if the kind has it."""
        for role in self.roles:
            if role.name == written or (self.loose_roles and role.name.lower() == written.lower()):
                return role
        return None
