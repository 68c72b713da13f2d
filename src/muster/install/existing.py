"""Finding the installation that a cluster has, and reading its choices back from its objects.

The live objects are the only record, so this works however Muster was installed or edited.
"""

from dataclasses import replace

from muster.api.fields import Json
from muster.install import deployments
from muster.install.kind_choice import EVERY_KIND, Kinds, kinds_flags
from muster.install.objects import (
    NAME,
    NAMESPACE,
    Installation,
    cluster_rbac,
    monitoring,
    namespaced_rbac,
)
from muster.install.steps import stored_as_ours
from muster.kube.client import Client
from muster.kube.errors import KubeError


async def home(client: Client) -> str:
    """The namespace of the installation that an upgrade without -n means, or an empty string."""
    found = [
        each for each in await deployments.find(client) if each.is_installed_in(each.namespace)
    ]
    homes = sorted(each.namespace for each in found)
    if NAMESPACE in homes:
        return NAMESPACE
    if len(homes) > 1:
        raise KubeError(f"Muster is installed in {' and '.join(homes)}; pass -n to say which")
    return homes[0] if homes else await deployments.namespace_with_cluster_role(client)


async def installation(client: Client, namespace: str) -> Installation:
    """The choices of the installation in this namespace, or the defaults if it has none."""
    defaults = Installation(namespace)
    monitored = any([await stored_as_ours(client, body) for body in monitoring(defaults)])
    role = await stored_as_ours(client, namespaced_rbac(defaults)[0])
    has_role = bool(role)
    has_cluster_role = await deployments.namespace_with_cluster_role(client) == namespace
    deployment = await client.get(deployments.DEPLOYMENTS, namespace, NAME)
    # The RBAC objects remain if the Deployment was deleted, or an install was interrupted.
    if deployment is None:
        watched = namespace if has_role and not has_cluster_role else ""
        if has_cluster_role:
            role = await stored_as_ours(client, cluster_rbac(defaults)[0])
        flags = kinds_flags(_kinds_granted(role or {}))
        return replace(defaults, watched=watched, args=flags, monitoring=monitored)

    container = deployments.main_container(deployment)
    args = container.get("args", [])
    # An interrupted change of scope leaves both a Role and a ClusterRole. The operator's
    # --namespace flag then decides.
    confined = deployments.scope_of(args).namespace == namespace
    is_single = confined and has_role if has_cluster_role else confined or has_role
    watched = namespace if is_single else ""
    always_there = ["operator", "--leader-elect", "--namespace=", f"--namespace={watched}"]
    always_there += defaults.supervisor_flags
    return Installation(
        namespace=namespace,
        image=container["image"],
        watched=watched,
        args=tuple(each for each in args if each not in always_there),
        replicas=deployment["spec"]["replicas"],
        monitoring=monitored,
        supervises=any(each.lstrip("-").startswith("supervisor-") for each in args),
        resources=container.get("resources", {}),
    )


async def installed_kinds(client: Client, namespace: str) -> Kinds:
    """The kinds of the Muster in this namespace, or else of all that the cluster has.

    With no Muster installed, that is every kind.
    """
    musters = [each for each in await deployments.find(client) if each.is_muster]
    meant = [each for each in musters if each.namespace == namespace] or musters
    given = {kind for each in meant for kind in each.given_kinds}
    return [kind for kind in EVERY_KIND if kind in given] or EVERY_KIND


def _kinds_granted(role: Json) -> Kinds:
    resources = {name for rule in role.get("rules") or () for name in rule.get("resources", ())}
    return [kind for kind in EVERY_KIND if f"{kind.plural}/status" in resources] or EVERY_KIND
