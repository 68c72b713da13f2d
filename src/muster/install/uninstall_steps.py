"""Going away without taking a job along: CRDs, jobs and pods all stay."""

from functools import partial

import msgspec

from muster.api.objects import StoredJob
from muster.api.policy import MOVABLE_FIELDS
from muster.api.settings import Settings
from muster.install import deployments
from muster.install.deployments import Scope
from muster.install.install_steps import refuse_helm_release
from muster.install.objects import NAME, OPERATOR, Installation, objects
from muster.install.resources import job_resource
from muster.install.steps import Step, deleting, until_no_pod_runs
from muster.kinds.registry import KINDS, SERVED
from muster.kube.client import Client
from muster.kube.errors import KubeError
from muster.kube.listing import each_of
from muster.kube.resources import SERVICE_ACCOUNTS, Resource
from muster.model.reading import read_job

_OLD_POLICY = {*(each.encode_name for each in MOVABLE_FIELDS), "suspend", "managedBy"}
_OURS = [job_resource(kind) for kind in SERVED.values()]


async def removal(client: Client, namespace: str) -> tuple[list[Step], Scope]:
    """The steps that remove the operator in this namespace, and the jobs that it ran."""
    await refuse_helm_release(client, namespace)
    # By its rights, which outlast its Deployment if an earlier try was cut short.
    watched = (
        "" if await deployments.namespace_with_cluster_role(client) == namespace else namespace
    )
    operators = await deployments.find(client)
    if watched and not await client.get(SERVICE_ACCOUNTS, namespace, NAME):
        homes = " and ".join(each.namespace for each in operators if each.is_muster)
        hint = f", but in {homes}; pass -n" if homes else "; `muster release` frees stuck pods"
        raise KubeError(f"Muster is not installed in {namespace}{hint}")
    steps = []
    for body in reversed(objects(Installation(namespace, watched=watched, monitoring=True))):
        if body["kind"] != "Namespace":  # It may hold other things, and jobs among them.
            steps += await deleting(client, body)
        if body["kind"] == "Deployment":  # With its rights, so that it finishes its writes.
            stopped = partial(until_no_pod_runs, client, namespace, OPERATOR)
            steps.append(Step("wait", "for the operator's pods to stop", stopped))
    scopes = (each.scope for each in operators if each.is_installed_in(namespace))
    return steps, next(scopes, deployments.scope_of([], watched))


async def jobs_needing_muster(client: Client, scope: Scope) -> list[str]:
    """Each schedule, and each unfinished job that Training Operator would run in another way."""
    lines = []
    for resource in (each for each in _OURS if each.kind.lower() in scope.kinds):
        async for stored in each_of(client, resource, scope.namespace, StoredJob):
            if needs := _needs(resource, stored):
                name = f"{stored.metadata.namespace}/{stored.metadata.name}"
                lines.append(f"{resource.kind} {name}: {needs}")
    return lines


def _needs(resource: Resource, stored: StoredJob) -> str:
    job = read_job(KINDS[resource.kind], stored, Settings()) if resource.kind in KINDS else None
    if job and job.status.ending:
        return ""
    if not job or resource.api_version.startswith("muster.dev/"):
        return "only Muster runs this kind"
    fields = [f"runPolicy.{name}" for name in msgspec.to_builtins(job.policy).keys() - _OLD_POLICY]
    fields += (
        each.encode_name for each in MOVABLE_FIELDS if getattr(job.spec, each.name) is not None
    )
    return ", ".join(sorted(fields))
