"""What a kind of job is made of: data, and a few small functions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from muster.api.fields import Json
from muster.api.problems import Notice, Path, Problem
from muster.api.spec import RestartPolicy, RunSpec
from muster.api.status import Status
from muster.kinds.admission import Rule
from muster.kinds.goal import Goal, all_of
from muster.kinds.pool import PodCounts, Pool
from muster.kinds.reactions import Reaction
from muster.kinds.versions import Versions

if TYPE_CHECKING:
    from muster.kinds.job import Job, Replica

S = TypeVar("S", bound=RunSpec)


class Fallback(str):
    """A variable's value that gives way, without a warning, to one that the user set."""


@dataclass(frozen=True)
class FromField:
    """A variable's value that the kubelet takes from a field of the pod."""

    path: str


@dataclass(frozen=True)
class Shared:
    """A variable's value that the kubelet takes from a ConfigMap, so that no pod has a copy."""

    config_map: str
    key: str
    value: str


Env = dict[str, str | FromField | Shared]


@dataclass(frozen=True)
class Port:
    name: str
    number: int


@dataclass(frozen=True)
class Role:
    name: str
    required: bool = False
    single: bool = False
    """It has at most one replica."""
    default_replicas: int = 1
    indexed: bool = True
    """False leaves the index out of its pod's name and labels."""
    named: bool = True
    """False names its pods `<job>-<index>`, with `-r<n>` for retries, so failed ones can stay."""
    after: str | None = None
    """Its pods are made only once all of that role's are running."""
    counted_at_end: bool = True
    """False for pods that only host another role's work, and so have no result of their own."""


@dataclass(frozen=True)
class Extra:
    """An object, other than a pod or its Service, that a job needs while it runs."""

    body: Json
    shareable: bool = False
    """Someone else's object of this name will do as well."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Served:
    """A kind of object that has a CRD and a controller of ours."""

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
class Kind(Served, Generic[S]):
    framework: str
    """The value of the `framework` label on metrics."""
    spec: type[S]
    status: type[Status] = Status
    roles: Sequence[Role]
    """In the order in which their pods are made."""
    loose_roles: bool = False
    """Role names match in any case, and unknown ones are accepted."""
    leads: Sequence[str]
    """The first of these roles that a job has decides when it is Running."""
    masters: Sequence[str] | None = None
    """The first of these that a job has is labelled as master. By default, `leads`."""
    container: str
    """The main one. In a pod that has none of this name, it is the first."""
    container_required: bool = True
    port: Port | None
    """A kind with no port has no Services."""
    restart_policy: RestartPolicy = "Never"
    backoff_limit: Callable[[S], int | None] = lambda spec: None
    """For a job that neither its author nor the administrator gave one."""
    counts_like_a_job: bool = False
    """As in batch/v1: a disruption is charged like any failure, and every container must succeed.

    This is about what a pod's end means. Whether pods take turns is `pool`, job by job.
    """
    passes_finalizers: bool = True
    """Its pods get their template's finalizers."""
    scalable: bool = False
    """Its workers can be set through the scale subresource."""
    known_to_kueue: bool = True
    needs_real_node: str = ""
    """Why `muster run` cannot run it, if it cannot."""
    announces: Sequence[str] = ()
    """Changes for which this kind has an event and others have none."""

    environment: Callable[[Job[S], Replica], Env]
    environment_in: Literal["all", "main", "first", "init too"] = "all"
    """Which containers get those variables. `all` leaves out init containers."""
    succeeds: Callable[[Job[S]], Goal] = lambda job: all_of(job, job.lead)
    """Unless the job has `successRules`."""
    elastic: Callable[[Job[S]], bool] = lambda job: False
    """The job works with fewer replicas than it asks for."""
    is_rank: Callable[[Job[S], str], bool] = lambda job, role: True
    """In a job of fixed size, this role's replicas cannot work without the other ranks."""
    tolerates: Callable[[Job[S], str], bool] = lambda job, role: False
    """A replica of this role that may not be retried does not fail the job."""
    pool: Callable[[Job[S]], Pool | None] = lambda job: None
    replaces_early: Callable[[Job[S]], bool] = lambda job: False
    """A pod that is being deleted has failed, and its successor need not wait for it."""
    reactions: Callable[[Job[S]], Iterable[Reaction]] = lambda job: ()
    """Its own rules about failures, which come before `failureRules`."""
    addressable: Callable[[Job[S]], bool] = lambda job: False
    """Though the kind has no port, `serviceScope: Group` gives this job a Service."""
    marks: Callable[[Job[S], Replica, int], Json] = lambda job, replica, charges: {}
    """More `labels` and `annotations` for a replica's pod."""
    summarise: Callable[[Job[S], Any, PodCounts], None] | None = None
    """Fill in what its status has beyond the fields of every kind."""
    equip: Callable[[Job[S], Replica, Json], None] = lambda job, replica, pod_spec: None
    """Add volumes or init containers to a replica's own copy of its pod spec."""
    extras: Callable[[Job[S], Sequence[Replica]], Iterable[Extra]] = lambda job, running: ()
    """The other objects that the job needs, given which of its replicas are running."""
    extra_kinds: Sequence[str] = ()
    """The kinds of object that `extras` can return, which the operator has to watch."""
    check: Callable[[Job[S]], Iterable[Problem | Notice]] = lambda job: ()
    """What is wrong or doubtful in a job, beyond what every kind is checked for."""
    rules: Callable[[Kind[S]], Iterable[Rule]] = lambda kind: ()
    """The problems that `check` finds, as the API server can find them."""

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
        """The role that a manifest means by this name, if it is one of ours."""
        for role in self.roles:
            if role.name == written or (self.loose_roles and role.name.lower() == written.lower()):
                return role
        return None
