"""Finding the cluster's operators once, for all the checks, as far as this user may see them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from muster.api.fields import Json
from muster.install import deployments, leases
from muster.install.deployments import DEPLOYMENTS, Operator, Scope
from muster.install.kueue_api import kueue_version
from muster.install.leases import Leader, OperatorLease
from muster.install.objects import NAMESPACE, VERSION
from muster.kube import reviews
from muster.kube.client import Client
from muster.kube.errors import Access, ApiError
from muster.kube.resources import LEASES

EVERYTHING = deployments.scope_of([])


@dataclass(frozen=True)
class Muster:
    """An installation, or an operator that is known only by its Lease."""

    title: str
    scope: Scope
    deployment: Json | None = None
    lease: OperatorLease | None = None
    is_leading: bool = False
    """True if its Lease is held."""

    @property
    def operator(self) -> Operator | None:
        return deployments.as_operator(self.deployment) if self.deployment else None

    @property
    def args(self) -> list[str]:
        container = deployments.main_container(self.deployment) if self.deployment else {}
        return [*container.get("command", []), *container.get("args", [])]

    @property
    def ready_replicas(self) -> int:
        return int((self.deployment or {}).get("status", {}).get("readyReplicas", 0))

    @property
    def is_at_work(self) -> bool:
        return self.is_leading if self.lease else self.ready_replicas > 0

    @property
    def other_version(self) -> str:
        """Its version, if that is known to differ from this command's."""
        version = self.lease.leader.version if self.lease else VERSION
        return "" if version == VERSION else version


@dataclass(frozen=True)
class Survey:
    client: Client
    namespace: str
    """The namespace that the user asked about. Empty means the whole cluster."""
    musters: list[Muster]
    """Those that concern that namespace."""
    training_operators: list[Operator]
    """Each Training Operator that has replicas, for whichever namespace."""
    is_complete: bool
    """False if this user may not list all Deployments, so that there may be other operators."""
    local: Mapping[str, str] | None
    """The broken parts of a local cluster, which runs an operator of its own. Otherwise None."""
    kueue_version: str
    """The version of Kueue's API that Muster would use. Empty if the cluster has none."""

    def covers(self, scope: Scope) -> bool:
        """True if an operator with this scope concerns the namespace that the user asked about."""
        return not self.namespace or scope.namespace in ("", self.namespace)

    @property
    def scopes(self) -> list[Scope]:
        return [each.scope for each in self.musters]

    @property
    def scopes_at_work(self) -> list[Scope]:
        if self.local is not None and "operator" not in self.local:
            return [EVERYTHING]
        return [each.scope for each in self.musters if each.is_at_work]


async def take_survey(client: Client, namespace: str, local: Mapping[str, str] | None) -> Survey:
    likely = {NAMESPACE, namespace or client.namespace}
    bodies, is_complete = await _deployments(client, likely)
    deployed = [(each, body) for body in bodies if (each := deployments.as_operator(body))]
    unclaimed = await leases.find(client, *likely)
    now, musters = client.transport.server_time, []
    for operator, body in deployed:
        if operator.is_muster:
            ours = [each for each in unclaimed if _is_lease_of(operator, each)]
            unclaimed = [each for each in unclaimed if each not in ours]
            lease = max(ours, key=lambda each: each.renewed, default=None)
            lease = lease or await _unmarked_lease(client, operator)
            is_leading = lease is not None and lease.is_held(now)
            musters.append(Muster(str(operator), operator.scope, body, lease, is_leading))
    # A Lease outlives its operator, so one that has run out counts only if there is no other.
    held = [each for each in unclaimed if each.is_held(now)]
    for lease in held if held or musters or local is not None else unclaimed:
        musters.append(Muster(f"Muster ({lease})", lease.leader.scope, None, lease, lease in held))
    old = [each for each, _ in deployed if each.replicas and not each.is_muster]
    survey = Survey(
        client, namespace, musters, old, is_complete, local, await kueue_version(client)
    )
    return replace(survey, musters=[each for each in musters if survey.covers(each.scope)])


async def visible_namespace(survey: Survey, may_list: Access) -> str:
    """The namespace in which to look: the one asked about, else all, else the user's own."""
    if survey.namespace or await reviews.may_i(survey.client, may_list):
        return survey.namespace
    return survey.client.namespace


async def _deployments(client: Client, likely: set[str]) -> tuple[list[Json], bool]:
    try:
        return await client.list_all(DEPLOYMENTS), True
    except ApiError as error:
        if error.code != 403:
            raise
    found = []
    for namespace in sorted(likely):
        with suppress(ApiError):
            found += await client.list_all(DEPLOYMENTS, namespace)
    return found, False


def _is_lease_of(operator: Operator, lease: OperatorLease) -> bool:
    if operator.lease is None:
        return False
    namespace, name = operator.lease
    return lease.namespace == namespace and (lease.name == name or "$(" in name)


async def _unmarked_lease(client: Client, operator: Operator) -> OperatorLease | None:
    """Neither the first release nor Training Operator writes anything about itself on a Lease."""
    with suppress(ApiError):
        if operator.lease and (body := await client.get(LEASES, *operator.lease)):
            holder, scope = body.get("spec", {}).get("holderIdentity", ""), operator.scope
            # A holder's identity begins with the name of its pod.
            is_ours = not holder or holder.startswith(f"{operator.name}-")
            identity, version = (holder, "an earlier release") if is_ours else ("", VERSION)
            leader = Leader(identity, version, scope.namespace, tuple(scope.kinds))
            return leases.lease_of(leader, body)
    return None
