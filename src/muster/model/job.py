"""The one job that every kind and API version is read into."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic

from muster.api.fields import Json
from muster.api.indexes import Indexes
from muster.api.objects import Metadata
from muster.api.policy import MANAGED_HERE, RunPolicy
from muster.api.problems import Path, Problem
from muster.api.settings import Settings
from muster.api.spec import RestartPolicy
from muster.api.status import Status
from muster.model.failure_rules import FailureMatcher, of_policy
from muster.model.goal import Goal, Need
from muster.model.kind import Kind, Role, S
from muster.model.pool import Pool
from muster.model.replica import Replica
from muster.model.runtime import Runtime


def all_containers(pod_spec: Json) -> list[Json]:
    return [*pod_spec.get("initContainers", []), *pod_spec.get("containers", [])]


@dataclass(frozen=True)
class JobRole:
    """One role of one job, with its defaults filled in."""

    traits: Role
    path: Path
    """The role's place in the manifest."""
    count: int
    restart_policy: RestartPolicy
    kubelet_may_retry: bool
    """The kubelet may retry this role's failures by restarting the container."""
    template: Json
    port: int
    starts_after: str | None
    """This role's pods are created only once all of that role's are running."""
    idle: bool
    """The role's pods only host another role's work, and have no result of their own."""

    @property
    def name(self) -> str:
        return self.traits.name

    @property
    def pod_spec(self) -> Json:
        spec: Json = self.template.get("spec", {})
        return spec

    @property
    def containers(self) -> list[Json]:
        containers: list[Json] = self.pod_spec.get("containers", [])
        return containers


@dataclass(frozen=True, eq=False)
class Job(Generic[S]):
    kind: Kind[S]
    runtime: Runtime["Job[S]"]
    metadata: Metadata
    spec: S
    """The spec as it was written. `roles` and `policy` have the defaults filled in."""
    roles: dict[str, JobRole]
    policy: RunPolicy
    status: Status
    settings: Settings
    unreadable: tuple[Problem, ...] = ()
    """Parts of the stored spec that did not fit its schema, and were left out."""

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace

    @property
    def managed_here(self) -> bool:
        return self.policy.managed_by in ("", MANAGED_HERE)

    @cached_property
    def populated_roles(self) -> list[JobRole]:
        """The roles that have replicas. A role with none is treated as absent."""
        return [role for role in self.roles.values() if role.count]

    @cached_property
    def size(self) -> int:
        return sum(role.count for role in self.populated_roles)

    @property
    def width(self) -> int:
        """How many replicas run at once."""
        return min(self.size, self.pool.parallelism) if self.pool else self.size

    def count(self, role: str) -> int:
        return self.roles[role].count if role in self.roles else 0

    def main_container(self, role: str) -> str:
        return self._main_containers[role] if role in self.roles else self.main_among([])

    @cached_property
    def _main_containers(self) -> dict[str, str]:
        return {
            name: self.main_among([each.get("name", "") for each in role.containers])
            for name, role in self.roles.items()
        }

    def main_among(self, names: Sequence[str]) -> str:
        """The main container of a pod that has these containers."""
        if (chosen := self.runtime.main_container(self)) and chosen in names:
            return chosen
        return names[0] if names and self.kind.container not in names else self.kind.container

    def role_named(self, written: str) -> JobRole | None:
        """The role that a rule or a label means, in whatever case it is written."""
        return self._roles_by_label.get(written.lower())

    @cached_property
    def _roles_by_label(self) -> dict[str, JobRole]:
        return {name.lower(): role for name, role in self.roles.items()}

    def replica(self, role: str, index: int) -> Replica:
        name = self._stems[role]
        if self.roles[role].traits.indexed:
            name += f"-{index}"
        host = f"{name}.{self.name}" if self.shares_service else name
        return Replica(role, index, name, host, self.roles[role].port)

    @cached_property
    def _stems(self) -> dict[str, str]:
        """The name of each role's replicas, up to the index."""
        return {
            name: f"{self.name}-{name.lower()}" if role.traits.named else self.name
            for name, role in self.roles.items()
        }

    def replica_named(self, name: str) -> Replica | None:
        number = name.rpartition("-")[2]
        index = int(number) if number.isdecimal() else 0
        roles = (role.name for role in self.populated_roles if index < role.count)
        replicas = (self.replica(role, index) for role in roles)
        return next((replica for replica in replicas if replica.name == name), None)

    def pod_name(self, replica: Replica, incarnation: int) -> str:
        reused = self.roles[replica.role].traits.named or not incarnation
        return replica.name if reused else f"{replica.name}-r{incarnation}"

    def replicas(self, role: str) -> Iterator[Replica]:
        return (self.replica(role, index) for index in range(self.count(role)))

    def names(self, role: str) -> list[str]:
        """The names of a role's replicas. This is far quicker than going through `replicas`."""
        if not (count := self.count(role)) or not self.roles[role].traits.indexed:
            return [replica.name for replica in self.replicas(role)]
        stem = self._stems[role]
        return [f"{stem}-{index}" for index in range(count)]

    def hosts(self, role: str) -> Sequence[str]:
        """A role's host names. They are cached, because every pod may need the whole list."""
        if role not in self._hosts:
            domain = f".{self.name}" if self.shares_service else ""
            self._hosts[role] = [name + domain for name in self.names(role)]
        return self._hosts[role]

    @cached_property
    def _hosts(self) -> dict[str, list[str]]:
        return {}

    @cached_property
    def lead(self) -> str | None:
        return self.first_with_replicas(self.kind.leads)

    def first_with_replicas(self, roles: Sequence[str]) -> str | None:
        return next((role for role in roles if self.count(role)), None)

    def is_master(self, role: str, index: int) -> bool:
        """True for the pods that are labelled as master, which Katib and the Kubeflow SDK read."""
        masters = self.first_with_replicas(self.runtime.masters or self.kind.leads)
        return role == masters and (role != "Worker" or index == 0)

    @cached_property
    def goal(self) -> Goal:
        if not self.policy.success_rules:
            if self.runtime.succeeds:
                return self.runtime.succeeds(self)
            return Goal((self.need(self.lead),)) if self.lead else Goal()
        needs = []
        for rule in self.policy.success_rules:
            role = self.role_named(rule.role)
            if role is None or not role.count:
                return Goal()
            needs.append(self.need(role.name, rule.count))
        return Goal(tuple(needs))

    def need(self, role: str, count: int | None = None) -> Need:
        """That many of a role's replicas must succeed. By default, all of them must."""
        size = self.count(role)
        return Need(role, size if count is None else count, Indexes.below(size))

    @cached_property
    def failure_matchers(self) -> list[FailureMatcher]:
        """The job's failure rules. The first one that matches a failure decides."""
        return [*self.runtime.failure_matchers(self), *of_policy(self.policy)]

    @cached_property
    def pool(self) -> Pool | None:
        return self.runtime.pool(self)

    @property
    def elastic(self) -> bool:
        return self.runtime.elastic(self)

    @property
    def needs_everyone(self) -> bool:
        """True if none of the job's replicas can work until all have started."""
        return not (self.pool or self.elastic)

    def is_rank(self, role: str) -> bool:
        """True if this role's replicas and the other ranks need one another for all their work."""
        return self.restarts_together or (self.needs_everyone and self.runtime.is_rank(self, role))

    @property
    def gang_scheduler(self) -> str:
        """A pool's pods can do without each other, so they are a gang only if they ask to be."""
        alone = self.pool and not self.policy.scheduling_policy
        return "" if alone else self.settings.gang_scheduler

    @cached_property
    def yields(self) -> bool:
        """True if the job asks to start whole, and no scheduler sees to that, so Muster does."""
        if not (self.restarts_together or self.policy.scheduling_policy is not None):
            return False
        schedulers = {role.pod_spec.get("schedulerName") for role in self.populated_roles}
        has_gang = self.gang_scheduler or schedulers - {None, "", "default-scheduler"}
        return self.needs_everyone and not has_gang

    @property
    def restarts_together(self) -> bool:
        return self.policy.restart_scope == "Group"

    @cached_property
    def shares_service(self) -> bool:
        reachable = self.kind.port is not None or self.runtime.addressable(self)
        return self.policy.service_scope == "Group" and reachable
