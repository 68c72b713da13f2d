"""Sending manifests to a cluster."""

import asyncio
from collections.abc import Sequence

from muster.api.problems import Problem
from muster.client.jobs.lookup import RESOURCES, Identity
from muster.client.manifests import Manifest, ManifestError, graph
from muster.client.manifests.reader import duplicate_names
from muster.client.submit.origin import record_origin
from muster.client.submit.preflight import Preflight
from muster.client.submit.writes import namespace_of, send, submission_error
from muster.install.kueue_api import kueue_version
from muster.kinds.registry import KINDS
from muster.kinds.scheduled import checks
from muster.kinds.scheduled.schedule import read_schedule_manifest
from muster.kube.client import Client
from muster.kube.discovery import UnknownKindError
from muster.kube.errors import ApiError, KubeError, UnreachableError
from muster.kube.resources import JOBS, Resource
from muster.model.graph import dependents_first
from muster.model.kueue_gates import waits_for_other_jobs

NEW_CRD_SECONDS = 10
_DEPENDENCIES = [*(RESOURCES[kind] for kind in KINDS), JOBS]


async def submit(
    client: Client, manifests: Sequence[Manifest], *, keep_origin: bool = False
) -> list[Identity]:
    """Write the manifests' objects, and return the jobs and schedules in the order of the files.

    The API server checks every object before any is changed. If a write fails all the same, the
    error lists the writes that were made before it. With `keep_origin`, a job on the local cluster
    runs in the folder that its manifest names, and not in the current one.
    """
    graph.place(manifests, client.namespace)
    schedules = [manifest for manifest in manifests if manifest.is_schedule]
    _check_in_place(schedules, client.namespace)
    if twice := list(duplicate_names(manifests, client.namespace)):
        raise ManifestError(twice)
    others = [each for each in manifests if not each.is_job and not each.is_schedule]
    jobs = [*dependents_first(graph.waits_for(manifests)), *schedules]

    if not keep_origin:
        await record_origin(client, manifests)
    needs_gate = any(each.kind and waits_for_other_jobs(each.body) for each in manifests)
    submission = _Submission(client, has_kueue=needs_gate and bool(await kueue_version(client)))
    await submission.check(manifests)
    # Create new objects before overwriting existing ones, because a quota can accept each new
    # object in a dry run and still refuse their sum.
    others.sort(key=lambda each: not submission.preflight.is_new(each))
    await submission.write([*others, *jobs])
    return [submission.written[each] for each in manifests if each.is_job or each.is_schedule]


class _Submission:
    def __init__(self, client: Client, has_kueue: bool) -> None:
        self._client = client
        self._changes: list[str] = []
        self.preflight = Preflight(client, has_kueue)
        self.written: dict[Manifest, Identity] = {}

    async def check(self, manifests: Sequence[Manifest]) -> None:
        """Some objects cannot be checked in full until another exists, such as their Namespace.

        Once nothing else is refused, those others are created. No existing object is changed.
        """
        await self.preflight.check(manifests)
        while refused := self.preflight.refused:
            needs = {each: self._unwritten(self.preflight.prerequisites(each)) for each in refused}
            if final := {each: error for each, error in refused.items() if not needs[each]}:
                raise submission_error(final, self._changes)
            await self.write([each for needed in needs.values() for each in needed])
            await self._check_again()

    async def write(self, manifests: Sequence[Manifest]) -> None:
        for manifest in manifests:
            if manifest not in self.written:
                await self._write(manifest)

    async def _check_again(self) -> None:
        """Repeat the refused dry runs. The API server takes a moment to serve a new CRD's kind."""
        refused = self.preflight.refused
        deadline = asyncio.get_running_loop().time() + NEW_CRD_SECONDS
        while True:
            try:
                await self.preflight.check(list(refused))
            except KubeError as error:
                raise type(error)("\n".join([str(error), *self._changes])) from None
            waiting = any(isinstance(each, UnknownKindError) for each in refused.values())
            if not waiting or asyncio.get_running_loop().time() > deadline:
                return
            await asyncio.sleep(0.1)

    async def _write(self, manifest: Manifest) -> None:
        accepted, has_kueue = self.preflight.accepted[manifest], self.preflight.has_kueue
        try:
            stored = (await send(self._client, accepted.resource, manifest, has_kueue))["metadata"]
        except UnreachableError as error:
            doubt = f"{manifest.where()}: {manifest.title} may or may not have been written"
            raise UnreachableError("\n".join([str(error), *self._changes, doubt])) from None
        except KubeError as error:
            raise submission_error({manifest: error}, self._changes) from None
        namespace = namespace_of(self._client, manifest)
        self.written[manifest] = Identity(
            accepted.resource, namespace, stored["name"], stored["uid"]
        )
        if stored["resourceVersion"] != accepted.stored_version:
            verb = "changed" if accepted.stored_version else "created"
            title = f"{accepted.resource.kind} {stored['name']}"
            self._changes.append(f"{manifest.where()}: {title} was {verb} before this error")

    def _unwritten(self, manifests: Sequence[Manifest]) -> list[Manifest]:
        return [each for each in manifests if each not in self.written]


async def unknown_dependencies(client: Client, manifests: Sequence[Manifest]) -> list[str]:
    """Return a warning for each dependency that is in neither the files nor the cluster."""
    graph.place(manifests, client.namespace)
    warnings = []
    for edge in graph.edges(manifests):
        namespace = edge.dependent.body["metadata"]["namespace"]
        wanted = edge.dependency
        resources = [each for each in _DEPENDENCIES if wanted.admits(each.api_version, each.kind)]
        if edge.matches or wanted.cluster or not resources:
            continue
        if not any([await _may_exist(client, each, namespace, wanted.name) for each in resources]):
            hint = edge.suggestion()
            warnings.append(edge.locate(f"will wait for {wanted}, which does not exist yet{hint}"))
    return warnings


def check_followable(manifests: Sequence[Manifest], namespace: str) -> None:
    """Refuse `--follow` for a batch/v1 Job that none of our jobs waits for.

    Its failure would go unnoticed.
    """
    graph.place(manifests, namespace)
    awaited = {job for edge in graph.edges(manifests) for job in edge.matches}
    complaint = (
        "Job is Kubernetes' own, and --follow cannot report its result; "
        "leave --follow out, or make it a BatchJob with `muster convert`"
    )
    if unseen := [
        each for each in manifests if each.is_job and not each.kind and each not in awaited
    ]:
        raise ManifestError(each.locate(Problem(("kind",), complaint)) for each in unseen)


def _check_in_place(schedules: Sequence[Manifest], namespace: str) -> None:
    """Validate schedules again with their namespace set, which their templates must agree with."""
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
