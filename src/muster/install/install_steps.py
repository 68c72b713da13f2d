"""Working out the steps of an install, an upgrade, or a takeover from Training Operator."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from muster.api.fields import Json
from muster.install import deployments, handover, sharing
from muster.install.crd_steps import definitions
from muster.install.deployments import (
    DEPLOYMENTS,
    OLD_KINDS,
    OLD_WEBHOOKS,
    WEBHOOKS,
    Operator,
    Scope,
)
from muster.install.objects import (
    NAME,
    Installation,
    cluster_scoped,
    monitoring,
    namespace,
    namespaced_rbac,
    objects,
)
from muster.install.steps import Step, applying, deleting, deleting_found, until_no_pod_runs
from muster.kube.client import Client
from muster.kube.dry_run import DryRun
from muster.kube.errors import KubeError
from muster.kube.resources import NAMESPACES

_NO_REPLICAS = {"spec": {"replicas": 0}}
_SHARE = ", or leave its kinds to it with --kinds"
SHARED_CRDS = (
    "do not delete Training Operator's manifests or Helm release: they include the CRDs that "
    "Muster uses, and deleting a CRD deletes every job of its kind. Delete its Deployment alone."
)


@dataclass
class Proposal:
    steps: list[Step] = field(default_factory=list)
    blockers: list[str] = field(default_factory=list)
    """The reasons why the install cannot go ahead. If there is one, no step may be taken."""
    warnings: list[str] = field(default_factory=list)


async def propose(
    client: Client, installation: Installation, replace_old: bool = False
) -> Proposal:
    proposal = Proposal()
    await refuse_helm_release(client, installation.namespace)
    operators = await deployments.find(client)
    others = [each for each in operators if not each.is_installed_in(installation.namespace)]
    after = deployments.scope_of(installation.args, installation.watched)
    before = next((each.scope for each in operators if each not in others), after)
    proposal.warnings += _warnings(installation, before, after)
    proposal.warnings += await handover.abandoned(client, before, after)
    await _resolve_conflicts(client, installation, after, others, replace_old, proposal)
    await _check_neighbours(client, installation, after, others, replace_old, proposal)
    privileged = await deployments.namespace_with_cluster_role(client)
    if not installation.watched and any(
        each.is_muster and each.namespace == privileged for each in others
    ):
        proposal.blockers.append(
            f"the Muster in {privileged} has rights in the whole cluster, as only one can; "
            "upgrade that one with -n, or pass --single-namespace"
        )
    proposal.steps += await definitions(client, installation.kinds)
    if installation.watched and not await client.get(NAMESPACES, None, installation.namespace):
        proposal.steps.append(await applying(client, namespace(installation)))
    proposal.steps += [await applying(client, body) for body in objects(installation)]
    for body in _left_over(installation, had_cluster_role=privileged == installation.namespace):
        proposal.steps += await deleting(client, body)
    proposal.steps += handover.releasing(client, installation.namespace, before, after)
    return proposal


def _warnings(installation: Installation, before: Scope, after: Scope) -> Iterator[str]:
    if not installation.replicas:
        yield "the operator has 0 replicas, so no job will run; --replicas starts it"
    if not installation.supervises:
        yield (
            "jobs will run unsupervised, because the operator's image may be too old for "
            "--supervisor-url; pass --image with an image of this release"
        )
    if after.namespace not in ("", before.namespace):
        yield (
            "the operator will run fewer namespaces than before. If no other operator "
            "takes those jobs over, run `muster release`, or their pods cannot be deleted"
        )


def _left_over(installation: Installation, had_cluster_role: bool) -> list[Json]:
    """The objects to delete, which an earlier installation with other choices may have created."""
    spare = [] if installation.monitoring else monitoring(installation)
    if not installation.watched:
        return spare + namespaced_rbac(installation)
    # Delete in reverse order. The ClusterRoleBinding is how a retry notices these objects, so it
    # must go near the end.
    return spare + cluster_scoped(installation)[::-1] if had_cluster_role else spare


async def refuse_helm_release(client: Client, home: str) -> None:
    match await client.get(DEPLOYMENTS, home, NAME):
        case {"metadata": {"annotations": {"meta.helm.sh/release-name": release}}}:
            raise KubeError(f"Muster in {home} belongs to the Helm release {release}; use helm")


async def _resolve_conflicts(
    client: Client,
    installation: Installation,
    scope: Scope,
    others: list[Operator],
    replace_old: bool,
    proposal: Proposal,
) -> None:
    conflicting = [each for each in others if each.scope.overlaps(scope)]
    for operator in conflicting:
        if operator.replicas and (remedy := _remedy(operator, scope, replace_old)):
            proposal.blockers.append(
                f"{operator} runs the jobs of {operator.scope}, "
                f"and two operators would fight over them{remedy}"
            )
        elif (
            replace_old and not operator.is_muster
        ):  # Stop it even at 0 replicas, as its pods may still be running.
            await DryRun(client).patch(DEPLOYMENTS, operator.namespace, operator.name, _NO_REPLICAS)
            subject = f"{operator}, which has {operator.replicas} replicas"
            proposal.steps.append(Step("stop", subject, partial(_scale_down, client, operator)))

    # Without any of Kubeflow's kinds, Muster shares neither webhooks nor CRDs with its operator.
    if not any(kind.name.lower() in OLD_KINDS for kind in installation.kinds):
        return
    old = [each for each in others if not each.is_muster]
    staying = [each for each in old if not (replace_old and each in conflicting)]
    if not any(each.replicas for each in staying):
        await _clear_old_webhooks(client, replace_old, proposal)
    if old:
        proposal.warnings.append(SHARED_CRDS)


async def _check_neighbours(
    client: Client,
    installation: Installation,
    scope: Scope,
    others: list[Operator],
    replace_old: bool,
    proposal: Proposal,
) -> None:
    """Check the running operators that share no job with this installation, and so stay."""
    home = installation.namespace
    lease = deployments.lease_place(["--leader-elect", *installation.args], home)
    ours = Operator(home, NAME, True, installation.replicas, scope, lease=lease)
    neighbours = [each for each in others if each.replicas and not each.scope.overlaps(scope)]
    clashes = list(sharing.shared_leases(ours, neighbours))
    old = [each for each in neighbours if not each.is_muster]
    if old and scope.kinds & OLD_KINDS:
        configuration = await client.get(WEBHOOKS, None, OLD_WEBHOOKS) or {}
        clashes += sharing.unserved_webhooks(configuration, scope.kinds, old)
    proposal.blockers += (f"{text}; {remedy}" for text, remedy in clashes)
    if replace_old:
        proposal.warnings += (
            f"{each} is not replaced, because Muster runs none of its jobs; to take them over, "
            "pass --kinds all or --no-single-namespace"
            for each in old
        )


def _remedy(operator: Operator, ours: Scope, replace_old: bool) -> str:
    """Advice to append to the message about a conflict. Empty if the operator may be stopped."""
    if operator.is_muster:
        return f"; uninstall it first{_SHARE}"
    if ours.namespace and not operator.scope.namespace:
        return f"; give it a --namespace, or install Muster for all{_SHARE}"
    if left := sorted(operator.scope.kinds - ours.kinds - {"mxjob"}):  # Release 1.9 has no MXJob.
        shared = ", ".join(sorted(operator.scope.kinds & ours.kinds))
        return (
            f", but without it nothing would run {', '.join(left)}; "
            f"take {shared} from it with its --enable-scheme, or from Muster with --kinds"
        )
    return "" if replace_old else f"; pass --replace-training-operator{_SHARE}"


async def _clear_old_webhooks(client: Client, replace_old: bool, proposal: Proposal) -> None:
    if not (found := await client.get(WEBHOOKS, None, OLD_WEBHOOKS)):
        return
    if replace_old:
        proposal.steps.append(await deleting_found(client, WEBHOOKS, found))
    else:
        proposal.blockers.append(
            f"the {WEBHOOKS.kind} {OLD_WEBHOOKS} has no operator behind it, and would block "
            "every job; pass --replace-training-operator"
        )


async def _scale_down(client: Client, operator: Operator) -> None:
    stored = await client.patch(DEPLOYMENTS, operator.namespace, operator.name, _NO_REPLICAS)
    spec = stored["spec"]
    labels = spec["selector"].get("matchLabels", spec["template"]["metadata"]["labels"])
    await until_no_pod_runs(client, operator.namespace, labels)
