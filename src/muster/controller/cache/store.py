"""The informers for jobs and the objects that they own, with an index of those by job."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import msgspec

from muster.api import labels
from muster.api.objects import Object, StoredJob
from muster.api.pods import Pod
from muster.controller.cache.decoding import (
    LABELLED,
    decode_any,
    decode_job,
    decode_owned,
    decode_without_spec,
)
from muster.controller.cache.job_cache import JobCache
from muster.controller.cache.relist import JobRelister
from muster.controller.keys import key_of, schedule_of
from muster.controller.options import Options
from muster.controller.reconciler import ObjectKey
from muster.controller.resources import owned_resources
from muster.install.resources import job_resource
from muster.kinds.custom_resources import CUSTOM_RESOURCES
from muster.kinds.registry import API_VERSIONS, KINDS
from muster.kube.client import Client
from muster.kube.informer import Informer
from muster.kube.resources import JOBS, Resource
from muster.plan.observed import CreateError

JobListener = Callable[[str, StoredJob | None, StoredJob | None], None]
"""Takes a job's kind, its old state and its new state."""


class Cache:
    def __init__(
        self, client: Client, options: Options, enqueue: Callable[[ObjectKey], None]
    ) -> None:
        self._enqueue = enqueue
        self._job_caches: dict[ObjectKey, JobCache] = {}
        self._waiting_for_sync: set[ObjectKey] = set()
        self._operator_names = sorted(
            CUSTOM_RESOURCES[name].operator_name for name in options.kinds
        )
        self.informers: dict[str, Informer[Any]] = {}
        """The informers by kind. `Watches` runs them."""
        self.served: dict[str, bool] = {}
        """A kind is absent at first, then True once its caches sync, or False if it is skipped."""
        self.job_listeners: list[JobListener] = []
        """These are called for each change to a Muster job, or to a schedule's batch/v1 Job."""
        self.schedule_create_errors: dict[ObjectKey, CreateError] = {}
        """The latest refused create of each schedule. A job's is in its `JobCache`."""
        self.relister = JobRelister(client, self.informers)
        self.job_listeners.append(self.relister.job_changed)

        self._watch = partial(Informer[Any], client, namespace=options.namespace)
        self.selector = f"{labels.OPERATOR_NAME} in ({','.join(self._operator_names)})"
        for kind in (CUSTOM_RESOURCES[name] for name in options.kinds):
            on_change = partial(self._job_changed, kind.name)
            self.informers[kind.name] = self._watch(job_resource(kind), decode_job, on_change)
            for resource in owned_resources(kind, options.settings):
                self.informers[resource.kind] = self.watch_owned(resource)

    def watch_owned(self, resource: Resource) -> Informer[Any]:
        if resource == JOBS:
            on_change = partial(self._notify_listeners, JOBS.kind)
            return self._watch(JOBS, decode_without_spec, on_change, labels=labels.SCHEDULED_JOB)
        return self._watch(
            resource,
            partial(decode_owned, resource),
            partial(self._owned_changed, resource.kind),
            labels=self.selector if resource in LABELLED else "",
        )

    def jobs_synced(self) -> bool:
        """Return True once the jobs of every kind have been listed, or the kind is skipped."""
        kinds = KINDS.keys() & self.informers.keys()
        return all(self.informers[name].synced.is_set() or name in self.served for name in kinds)

    def enqueue_when_jobs_synced(self, key: ObjectKey) -> None:
        self._waiting_for_sync.add(key)
        self.enqueue_if_jobs_synced()

    def enqueue_if_jobs_synced(self) -> None:
        """Enqueue the keys that were waiting for `jobs_synced`, if it has become true."""
        while self._waiting_for_sync and self.jobs_synced():
            self._enqueue(self._waiting_for_sync.pop())

    def get(self, key: ObjectKey) -> StoredJob | None:
        """Return the cached job or schedule."""
        return self.informers[key.kind].get(key.namespace, key.name)

    def job_cache(self, key: ObjectKey) -> JobCache:
        return self._job_caches.setdefault(key, JobCache())

    def find_job_cache(self, key: ObjectKey) -> JobCache | None:
        return self._job_caches.get(key)

    def create_error(self, key: ObjectKey) -> CreateError | None:
        """Return the latest refused create of a job or a schedule."""
        if job_cache := self._job_caches.get(key):
            return job_cache.create_error
        return self.schedule_create_errors.get(key)

    def forget_create_errors(self) -> None:
        """Have each job and schedule that pauses after a refused create try again."""
        for key, job_cache in self._job_caches.items():
            if job_cache.create_error and not job_cache.create_error.permanent:
                job_cache.create_error = None
                self._enqueue(key)
        for key, error in list(self.schedule_create_errors.items()):
            if not error.permanent:
                del self.schedule_create_errors[key]
                self._enqueue(key)

    def drop_if_empty(self, key: ObjectKey) -> None:
        """Free the `JobCache` of a job that has no objects left."""
        job_cache = self.job_cache(key)
        if not (job_cache.objects or job_cache.finalized or job_cache.unverified):
            del self._job_caches[key]

    def keys(self, kind: str) -> set[ObjectKey]:
        """Return every job of this kind, including deleted jobs that have left objects behind."""
        jobs = {
            ObjectKey(kind, j.metadata.namespace, j.metadata.name) for j in self.informers[kind]
        }
        return jobs | {key for key in self._job_caches if key.kind == kind}

    def enqueue_named(self, namespace: str, name: str) -> None:
        """Enqueue any job of this name, and its schedule."""
        for kind in API_VERSIONS.keys() & self.informers.keys():
            if job := self.informers[kind].get(namespace, name):
                for key in (ObjectKey(kind, namespace, name), schedule_of(job)):
                    if key and key.kind in self.served:
                        self._enqueue(key)

    def keys_on_node(self, node: str) -> Iterator[ObjectKey]:
        pods: Iterable[Pod] = self.informers.get("Pod", ())
        return filter(None, (key_of(pod) for pod in pods if pod.spec.node_name == node))

    def assume(self, kind: str, response: msgspec.Raw) -> Object:
        """Cache an object from a response, so that no reconcile is behind our own writes."""
        informer = self.informers[kind]
        found = decode_any(kind, response)
        if informer.resource not in LABELLED or self.is_selected(found):
            informer.assume(response)
        return found

    def track_unlabelled_pod(self, pod: Object) -> None:
        """Have a job reconcile a pod that has lost its labels but still has our finalizer."""
        if labels.FINALIZER in pod.metadata.finalizers and (key := self._watched_key(pod)):
            self.job_cache(key).unverified.add(("Pod", pod.metadata.name))
            self._enqueue(key)

    def is_selected(self, found: Object) -> bool:
        return found.metadata.labels.get(labels.OPERATOR_NAME) in self._operator_names

    def _job_changed(self, kind: str, old: StoredJob | None, new: StoredJob | None) -> None:
        job = new or old
        assert job
        key = ObjectKey(kind, job.metadata.namespace, job.metadata.name)
        edited = not (old and new) or old.metadata.generation != new.metadata.generation
        if edited and key in self._job_caches:
            self._job_caches[key].create_error = None
        self._enqueue(key)
        if kind in KINDS:
            self._notify_listeners(kind, old, new)

    def _notify_listeners(self, kind: str, old: StoredJob | None, new: StoredJob | None) -> None:
        for listener in self.job_listeners:
            listener(kind, old, new)

    def _owned_changed(self, kind: str, old: Object | None, new: Object | None) -> None:
        if old and (key := self._watched_key(old)):
            job_cache, ref = self.job_cache(key), (kind, old.metadata.name)
            last = job_cache.pop(ref)
            if new is None:
                job_cache.forget_pod(old.metadata.uid)
                if isinstance(last, Pod) and last.tracked:
                    # The finalizer prevents deletion, so the pod may only have lost its labels.
                    job_cache.unverified.add(ref)
            self._enqueue(key)
        if new and (key := self._watched_key(new)):
            job_cache = self.job_cache(key)
            job_cache.add(kind, new)
            if not new.metadata.deleting:  # A restore from a backup can undo a deletion.
                job_cache.at_deletion.pop(new.metadata.uid, None)
            elif isinstance(new, Pod) and not new.ended:
                job_cache.at_deletion.setdefault(new.metadata.uid, new)
            self._enqueue(key)

    def _watched_key(self, found: Object) -> ObjectKey | None:
        key = key_of(found)
        return key if key and key.kind in self.informers else None
