"""Whether each Muster has ready pods, and a leader that renews its Lease."""

from collections.abc import AsyncIterator
from contextlib import suppress

import msgspec

from muster.api.fields import Json
from muster.api.labels import as_selector
from muster.api.pods import Pod
from muster.client.doctor.findings import Finding, ok, problem, unknown, warning
from muster.client.doctor.survey import Muster, Survey
from muster.client.jobs.operator_trouble import local_time
from muster.install.objects import OPERATOR
from muster.kube import reviews
from muster.kube.client import Client
from muster.kube.errors import Access, ApiError
from muster.kube.resources import LEASES, PODS


async def check(survey: Survey) -> AsyncIterator[Finding]:
    if survey.local:
        for part, trouble in survey.local.items():
            yield problem(f"{part}: {trouble}", "run `muster local down`, then `muster local up`")
    elif survey.local is not None:
        yield ok("this is a local cluster, and its own operator is running")
    elif not survey.musters:
        yield _nobody(survey)
    for muster in survey.musters:
        if muster.deployment and (finding := await _pods(survey.client, muster, muster.deployment)):
            yield finding
        yield await _leader(survey.client, muster)


def _nobody(survey: Survey) -> Finding:
    if not survey.is_complete:
        return unknown("you may not read the operator's Deployment or its Lease, if it has them")
    where = f"the namespace {survey.namespace}" if survey.namespace else "this cluster"
    return problem(
        f"no Muster is installed for {where}, and none holds a Lease",
        "run `muster install`; if you run `muster operator` yourself, give it --leader-elect",
    )


async def _pods(client: Client, muster: Muster, deployment: Json) -> Finding | None:
    wanted, ready = deployment["spec"].get("replicas", 1), muster.ready_replicas
    if not wanted:
        return problem(f"{muster.title} has 0 replicas", "run `muster install --replicas 2`")
    if ready >= wanted:
        return None
    text = f"{muster.title} has {ready} of {wanted} pods ready"
    if reasons := await _why_waiting(client, deployment["metadata"]["namespace"]):
        text += f" ({', '.join(reasons)})"
    return (warning if ready else problem)(text, _look_at_pods(muster))


async def _why_waiting(client: Client, namespace: str) -> list[str]:
    pods: list[Pod] = []
    with suppress(ApiError):
        ours = as_selector(OPERATOR)
        pods = msgspec.convert(await client.list_all(PODS, namespace, ours), list[Pod])
    waits = (each.state.waiting for pod in pods for each in pod.all_containers)
    scheduling = (pod.condition("PodScheduled") for pod in pods)
    return sorted({each.reason for each in (*waits, *scheduling) if each and each.reason})


async def _leader(client: Client, muster: Muster) -> Finding:
    if (lease := muster.lease) is None:
        return await _without_lease(client, muster)
    if not muster.is_leading:
        since = local_time(lease.renewed)
        text = f"{muster.title} has no leader: nobody has renewed the Lease since {since}"
        return problem(text, _look_at_pods(muster))
    if lease.holder != lease.leader.identity:
        return warning(
            f"the {lease} is held by {lease.holder}, which is not known to be a Muster",
            "if that is Training Operator, Muster waits until it is stopped",
        )
    pod, version = lease.holder.rpartition("_")[0] or lease.holder, lease.leader.version
    return ok(f"{muster.title}, {version}, is led by {pod} and runs jobs in {muster.scope}")


async def _without_lease(client: Client, muster: Muster) -> Finding:
    assert muster.operator
    if muster.operator.lease is None:
        return warning(f"{muster.title} runs without a leader election", "give it --leader-elect")
    home, _ = muster.operator.lease
    group = LEASES.api_version.partition("/")[0]
    if not await reviews.may_i(client, Access("get", LEASES.plural, group, home)):
        return unknown(f"you may not read the Lease of {muster.title}, so its leader is not known")
    return problem(f"{muster.title} has never had a leader", _look_at_pods(muster))


def _look_at_pods(muster: Muster) -> str:
    if muster.deployment is None:
        return "start the operator again, or run `muster install`"
    namespace, name = (muster.deployment["metadata"][each] for each in ("namespace", "name"))
    return (
        f"read `kubectl -n {namespace} describe pods` and "
        f"`kubectl -n {namespace} logs deployment/{name}`"
    )
