"""Sending manifests to a cluster."""

from collections.abc import Sequence

from muster.client.errors import with_remedy
from muster.client.finding import RESOURCES, Identity
from muster.client.manifests import Manifest, ManifestError, graph
from muster.kinds.chains import dependents_first
from muster.kinds.gates import gated
from muster.kinds.registry import KINDS
from muster.kinds.scheduled import checks
from muster.kinds.scheduled.schedule import read_schedule_manifest
from muster.kube.client import Client
from muster.kube.discovery import UnknownKindError, find_resource
from muster.kube.errors import ApiError, KubeError, UnreachableError
from muster.kube.resources import JOBS, Resource

_DEPENDENCIES = [*(RESOURCES[kind] for kind in KINDS), JOBS]
_NEEDED_FOR_A_DRY_RUN = ("Namespace", "CustomResourceDefinition")


async def submit(client: Client, manifests: Sequence[Manifest]) -> list[Identity]:
    """Returns the jobs and schedules, in the order of the files.

    If one is refused, none starts, and no ConfigMap or claim that stands beside them is changed.
    Those are applied before the jobs, and dependents are created before what they need.
    """
    graph.place(manifests, client.namespace)
    schedules = [manifest for manifest in manifests if manifest.is_schedule]
    _check_in_place(schedules, client.namespace)
    in_order = [*dependents_first(graph.waits_for(manifests)), *schedules]
    others = [each for each in manifests if not each.is_job and not each.is_schedule]
    groundwork = [each for each in others if each.body["kind"] in _NEEDED_FOR_A_DRY_RUN]
    for manifest in groundwork:
        await _send(client, manifest)
    for manifest in in_order if len(manifests) > 1 else ():
        await _send(client, manifest, dry_run=True)
    for manifest in others:
        if manifest not in groundwork:
            await _send(client, manifest)
    sent = {manifest: await _send(client, manifest) for manifest in in_order}
    return [sent[manifest] for manifest in manifests if manifest in sent]


async def unknown_dependencies(client: Client, manifests: Sequence[Manifest]) -> list[str]:
    """A warning for each that is neither in the files nor, as far as we can see, in the cluster."""
    graph.place(manifests, client.namespace)
    warnings = []
    for edge in graph.edges(manifests):
        namespace = edge.dependent.body["metadata"]["namespace"]
        wanted = edge.dependency
        resources = [each for each in _DEPENDENCIES if wanted.admits(each.api_version, each.kind)]
        if edge.matches or wanted.cluster or not resources:
            continue
        if not any([await _may_exist(client, each, namespace, wanted.name) for each in resources]):
            hint = graph.suggestion(edge, manifests)
            warnings.append(edge.locate(f"will wait for {wanted}, which does not exist yet{hint}"))
    return warnings


def _check_in_place(schedules: Sequence[Manifest], namespace: str) -> None:
    """Whether a template's namespace is its schedule's shows only once that has one."""
    errors: list[str] = []
    for manifest in schedules:
        metadata = manifest.body["metadata"]
        metadata["namespace"] = metadata.get("namespace") or namespace
        errors += map(manifest.locate, checks.problems(read_schedule_manifest(manifest.body)))
    if errors:
        raise ManifestError(errors)


async def _may_exist(client: Client, resource: Resource, namespace: str, name: str) -> bool:
    try:
        return await client.get(resource, namespace, name) is not None
    except ApiError:
        return False


async def _send(client: Client, manifest: Manifest, dry_run: bool = False) -> Identity:
    body = gated(manifest.body) if manifest.kind else manifest.body
    namespace = body["metadata"].get("namespace") or client.namespace
    name = body["metadata"].get("name")
    try:
        resource = await find_resource(client, body["apiVersion"], body["kind"])
        query = {"fieldValidation": "Strict"} | ({"dryRun": "All"} if dry_run else {})
        if manifest.is_job or not name:
            stored = await client.create(resource, namespace, body, query)
        else:
            stored = await client.apply(resource, namespace, name, body, query)
    except UnreachableError:
        raise
    except KubeError as error:
        line = f"{manifest.where()}: {manifest.title}: {with_remedy(error)}"
        not_installed = isinstance(error, UnknownKindError) and body["kind"] in RESOURCES
        if not_installed or (isinstance(error, ApiError) and not error.invalid):
            raise KubeError(line) from None
        raise ManifestError([line]) from None
    return Identity(resource, namespace, stored["metadata"]["name"], stored["metadata"]["uid"])
