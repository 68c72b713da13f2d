"""Answering a plan's questions about Kueue, with reads from the API server."""

from dataclasses import replace
from typing import Any, TypeVar, assert_never

import msgspec

from muster.api import kueue
from muster.api.kueue import PriorityClass, ResourceFlavor, Workload
from muster.controller.cache.store import Cache
from muster.controller.cache.workloads import WorkloadWatch
from muster.controller.reconciler import ObjectKey
from muster.controller.workers import SlowSource
from muster.install.resources import job_resource
from muster.kube.client import Client
from muster.kube.decoding import decode
from muster.kube.errors import KubeError
from muster.kube.listing import each_of
from muster.kube.resources import Resource
from muster.model.job import Job
from muster.plan.kueue.workload import name_of, priority_class_of
from muster.plan.kueue_answers import KueueAnswers, Question

_PRIORITY_CLASSES = Resource("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses", False)

T = TypeVar("T")


class KueueReader:
    def __init__(self, client: Client, cache: Cache, watch: WorkloadWatch) -> None:
        self.watch = watch
        self._client = client
        self._cache = cache
        self._webhook = SlowSource("a dry run of the job")

    def still_valid(self, known: KueueAnswers) -> KueueAnswers:
        """Drop the answers if the watch has been stopped or restarted since they were read.

        A plan would take a watch that is between two versions for a cluster without Kueue.
        """
        version = self.watch.api_version
        return known if known.api_version == version else KueueAnswers(version)

    async def answer(self, job: Job[Any], known: KueueAnswers, question: Question) -> KueueAnswers:
        """Add the answer to those that this reconcile has, or else the reason why it has none."""
        if question is not Question.WORKLOAD and Question.WORKLOAD not in known.errors:
            known = await self.answer(job, known, Question.WORKLOAD)
        error = known.errors.get(Question.WORKLOAD, "")
        try:
            if question is Question.WORKLOAD or (self.watch.api_version and not error):
                known = await self._read(job, known, question)
            elif not error:
                error = "the cluster no longer has Kueue"
        except KubeError as failure:
            error = str(failure)
        return replace(known, errors={**known.errors, question: error})

    async def _read(self, job: Job[Any], known: KueueAnswers, question: Question) -> KueueAnswers:
        match question:
            case Question.WORKLOAD:
                if self.watch.api_version and await self._refresh_workload(job):
                    return known
                return replace(known, api_version=await self.watch.look_for_kueue())
            case Question.FLAVORS:
                return replace(known, flavors=await self._flavors(job))
            case Question.PRIORITY:
                return replace(known, priority_class=await self._priority_class(job))
            case Question.INTEGRATION:
                return replace(known, has_integration=await self._webhook_suspends(job))
            case _:
                assert_never(question)

    async def _refresh_workload(self, job: Job[Any]) -> bool:
        """Bring the cache up to date, and return True if the job has a Workload."""
        informer, cached, found = self._cache.informers[kueue.WORKLOAD], self._workloads(job), False
        for name in sorted(cached.keys() | {name_of(job)}):
            if response := await self._client.raw.get(informer.resource, job.namespace, name):
                informer.assume(response)
                found = True
            elif name in cached:
                informer.forget(job.namespace, name, cached[name].metadata.uid)
        return found

    def _workloads(self, job: Job[Any]) -> dict[str, Workload]:
        objects = self._cache.job_cache(_key(job)).objects.items()
        return {name: found for (_, name), found in objects if isinstance(found, Workload)}

    async def _flavors(self, job: Job[Any]) -> dict[str, ResourceFlavor]:
        resource = self._of_kueue("ResourceFlavor", "resourceflavors")
        names = {name for workload in self._workloads(job).values() for name in workload.flavors}
        return {name: await self._get(resource, name, ResourceFlavor) for name in sorted(names)}

    async def _priority_class(self, job: Job[Any]) -> PriorityClass | None:
        kind, name = priority_class_of(job)
        if kind == kueue.WORKLOAD_PRIORITY_CLASS:
            resource = self._of_kueue(kind, "workloadpriorityclasses")
            return await self._get(resource, name, PriorityClass)
        if name:
            return await self._get(_PRIORITY_CLASSES, name, PriorityClass)
        classes = each_of(self._client, _PRIORITY_CLASSES, None, PriorityClass)
        # A race can leave two defaults, and then Kubernetes takes the lower one.
        defaults = [each async for each in classes if each.global_default]
        return min(defaults, key=lambda each: each.value, default=None)

    async def _webhook_suspends(self, job: Job[Any]) -> bool:
        if not (stored := self._cache.get(_key(job))):
            raise KubeError("the job has been deleted")
        spec = msgspec.json.decode(stored.spec)
        spec["runPolicy"] = spec.get("runPolicy", {}) | {"suspend": False}
        # The cluster's admission policies may require the labels and annotations that the job has.
        marks = {"labels": job.metadata.labels, "annotations": job.metadata.annotations}
        metadata = {"name": f"trial-{job.metadata.uid[:8]}"} | marks
        head = {"apiVersion": job.kind.api_version, "kind": job.kind.name}
        body, resource = head | {"metadata": metadata, "spec": spec}, job_resource(job.kind)
        async with self._webhook.turn():
            trial = await self._client.create(resource, job.namespace, body, {"dryRun": "All"})
        return bool(trial["spec"].get("runPolicy", {}).get("suspend"))

    def _of_kueue(self, kind: str, plural: str) -> Resource:
        return Resource(self.watch.api_version, kind, plural, namespaced=False)

    async def _get(self, resource: Resource, name: str, shape: type[T]) -> T:
        is_name = name not in (".", "..")
        if not (is_name and (response := await self._client.raw.get(resource, None, name))):
            raise KubeError(f"there is no {resource.kind} {name}")
        return decode(bytes(response), shape)


def _key(job: Job[Any]) -> ObjectKey:
    return ObjectKey(job.kind.name, job.namespace, job.name)
