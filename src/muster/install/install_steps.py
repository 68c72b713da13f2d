"""Installing and upgrading, also in the place of Training Operator."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from muster.api.fields import Json
from muster.install import deployments
from muster.install.crds import crd
from muster.install.deployments import DEPLOYMENTS, OLD_WEBHOOKS, WEBHOOKS, Reach, Rival
from muster.install.objects import (
    NAME,
    Installation,
    cluster_scoped,
    monitoring,
    namespace,
    objects,
    rights_in_one_namespace,
)
from muster.install.steps import Step, applying, deleting, deleting_found, title, until_no_pod_runs
from muster.kinds.registry import SERVED
from muster.kube.client import Client
from muster.kube.dry_run import DryRun
from muster.kube.errors import KubeError
from muster.kube.resources import CRDS, NAMESPACES
from muster.model.kind import CustomResource

_NO_REPLICAS = {"spec": {"replicas": 0}}
SHARED_CRDS = (
    "do not delete Training Operator's manifests or Helm release: they include the CRDs that "
    "Muster uses, and deleting a CRD deletes every job of its kind. Delete its Deployment alone."
)


@dataclass
class Proposal:
    steps: list[Step] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)
    """While there is one, no step may be taken."""
    warnings: list[str] = field(default_factory=list)


async def propose(client: Client, it: Installation, replace_old: bool = False) -> Proposal:
    proposal = Proposal()
    await refuse_if_helms(client, it.namespace)
    operators = await deployments.find(client)
    others = [each for each in operators if not each.is_installed_in(it.namespace)]
    before = [each.reach for each in operators if each not in others]
    proposal.warnings += _warnings(it, before[0] if before else None)
    await _make_way(client, it, others, replace_old, proposal)
    privileged = await deployments.home_of_cluster_rights(client)
    if not it.watched and any(each.is_muster and each.namespace == privileged for each in others):
        proposal.refusals.append(
            f"the Muster in {privileged} has rights in the whole cluster, as only one can; "
            "upgrade that one with -n, or pass --single-namespace"
        )
    proposal.steps += await definitions(client)
    if it.watched and not await client.get(NAMESPACES, None, it.namespace):
        proposal.steps.append(await applying(client, namespace(it)))
    proposal.steps += [await applying(client, body) for body in objects(it)]
    for body in _left_over(it, had_cluster_rights=privileged == it.namespace):
        proposal.steps += await deleting(client, body)
    return proposal


def _warnings(it: Installation, before: Reach | None) -> Iterator[str]:
    if not it.replicas:
        yield "the operator has 0 replicas, so no job will run; --replicas starts it"
    if before and not deployments.reach_of(it.args, it.watched).includes(before):
        yield (
            "the operator will run fewer namespaces or kinds than before. If no other operator "
            "takes those jobs over, run `muster release`, or their pods cannot be deleted"
        )


def _left_over(it: Installation, had_cluster_rights: bool) -> list[Json]:
    """What an earlier installation here may have had, with other choices."""
    spare = [] if it.monitoring else monitoring(it)
    if not it.watched:
        return spare + rights_in_one_namespace(it)
    # In reverse, so that the binding by which a later try would notice them goes near the end.
    return spare + cluster_scoped(it)[::-1] if had_cluster_rights else spare


async def definitions(client: Client) -> list[Step]:
    steps = []
    for kind in SERVED.values():
        body = crd(kind)
        stored = await client.get(CRDS, None, body["metadata"]["name"])
        if stored and (owner := _foreign_owner(kind, stored)):
            steps.append(Step("leave", f"{title(body)}, which is {owner}'s"))
        else:
            steps.append(await applying(client, body))
    return steps


def _foreign_owner(kind: CustomResource, definition: Json) -> str | None:
    spec = definition["spec"]
    for version in spec["versions"]:
        if owner := kind.versions.foreign.get(f"{spec['group']}/{version['name']}"):
            return owner
    return None


async def refuse_if_helms(client: Client, home: str) -> None:
    match await client.get(DEPLOYMENTS, home, NAME):
        case {"metadata": {"annotations": {"meta.helm.sh/release-name": release}}}:
            raise KubeError(f"Muster in {home} belongs to the Helm release {release}; use helm")


async def _make_way(
    client: Client, it: Installation, others: list[Rival], replace_old: bool, proposal: Proposal
) -> None:
    ours = deployments.reach_of(it.args, it.watched)
    in_the_way = [each for each in others if each.reach.overlaps(ours)]
    for rival in in_the_way:
        if rival.replicas and (remedy := _remedy(rival, ours, replace_old)):
            proposal.refusals.append(
                f"{rival} runs the jobs of {rival.reach}, "
                f"and two operators would fight over them{remedy}"
            )
        elif replace_old and not rival.is_muster:  # Also at 0: its pods may not have stopped yet.
            await DryRun(client).patch(DEPLOYMENTS, rival.namespace, rival.name, _NO_REPLICAS)
            subject = f"{rival}, which has {rival.replicas} replicas"
            proposal.steps.append(Step("stop", subject, partial(_scale_down, client, rival)))

    old = [each for each in others if not each.is_muster]
    staying = [each for each in old if not (replace_old and each in in_the_way)]
    if not any(each.replicas for each in staying):
        await _clear_old_webhooks(client, replace_old, proposal)
    if old:
        proposal.warnings.append(SHARED_CRDS)


def _remedy(rival: Rival, ours: Reach, replace_old: bool) -> str:
    """The end of a refusal. Empty if the rival may be stopped."""
    if rival.is_muster:
        return "; uninstall it first"
    if ours.namespace and not rival.reach.namespace:
        return "; give it a --namespace, or install Muster for all"
    if left := sorted(rival.reach.kinds - ours.kinds - {"mxjob"}):  # Release 1.9 has no MXJob.
        return f", but without it nothing would run {', '.join(left)}"
    return "" if replace_old else "; pass --replace-training-operator"


async def _clear_old_webhooks(client: Client, replace_old: bool, proposal: Proposal) -> None:
    if not (found := await client.get(WEBHOOKS, None, OLD_WEBHOOKS)):
        return
    if replace_old:
        proposal.steps.append(await deleting_found(client, WEBHOOKS, found))
    else:
        proposal.refusals.append(
            f"the {WEBHOOKS.kind} {OLD_WEBHOOKS} has no operator behind it, and would block "
            "every job; pass --replace-training-operator"
        )


async def _scale_down(client: Client, rival: Rival) -> None:
    stored = await client.patch(DEPLOYMENTS, rival.namespace, rival.name, _NO_REPLICAS)
    spec = stored["spec"]
    labels = spec["selector"].get("matchLabels", spec["template"]["metadata"]["labels"])
    await until_no_pod_runs(client, rival.namespace, labels)
