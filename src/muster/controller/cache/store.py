"""The jobs, and all that they own, as last heard from the API server."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import msgspec

from muster.api import labels
from muster.api.objects import Object, OwnedObject, StoredJob
from muster.api.pods import Pod
from muster.controller.cache.relist import Sweeps
from muster.controller.keys import JobKey, key_of, schedule_of
from muster.controller.options import Options
from muster.controller.resources import owned_resources
from muster.install.resources import job_resource
from muster.kinds.registry import API_VERSIONS, KINDS, SERVED
from muster.kube.client import Client
from muster.kube.informer import Informer
from muster.kube.resources import JOBS, PODS, SERVICES, Resource
from muster.plan.observed import CreateError, LogActivity, Ref

# These carry our labels, so the server can select them. The rest are sifted as they arrive.
_LABELLED = (PODS, SERVICES)
_VIEWS: dict[str, type[Object]] = {"Pod": Pod, "Service": Object} | dict.fromkeys(
    [*SERVED, JOBS.kind], StoredJob
)

JobListener = Callable[[str, StoredJob | None, StoredJob | None], None]


@dataclass
class Dossier:
    """What is known of one job. Losing it costs nothing but a few requests."""

    objects: dict[Ref, Object] = field(default_factory=dict)
    finalized: dict[str, Pod] = field(default_factory=dict)
    """Pods that stay only for their logs, kept apart so that a pass need not go through them."""
    doubts: set[Ref] = field(default_factory=set)
    """Names that the watches may be wrong about, to be read from the server before a pass."""
    at_deletion: dict[str, Pod] = field(default_factory=dict)
    refusal: CreateError | None = None
    log_activity: LogActivity | None = None

    def __contains__(self, ref: Ref) -> bool:
        return ref in self.objects or (ref[0] == "Pod" and ref[1] in self.finalized)

    def add(self, kind: str, found: Object) -> None:
        if isinstance(found, Pod) and found.finalized:
            self.finalized[found.metadata.name] = found
        else:
            self.objects[kind, found.metadata.name] = found

    def pop(self, ref: Ref) -> Object | None:
        finalized = self.finalized.pop(ref[1], None) if ref[0] == "Pod" else None
        return self.objects.pop(ref, finalized)


class Cache:
    def __init__(self, client: Client, options: Options, wake: Callable[[JobKey], None]) -> None:
        self._wake = wake
        self._dossiers: dict[JobKey, Dossier] = {}
        self._half_blind: set[JobKey] = set()
        self._operator_names = sorted(SERVED[name].operator_name for name in options.kinds)
        self.informers: dict[str, Informer[Any]] = {}
        """By kind. It is for the caller to run them."""
        self.served: dict[str, bool] = {}
        """By kind: absent at first, then True once its caches are full, or False if skipped."""
        self.job_listeners: list[JobListener] = []
        """Told of each change to a job of ours, and to a schedule's batch/v1 Job."""
        self.sweeps = Sweeps(client, self.informers)

        self._watch = partial(Informer[Any], client, namespace=options.namespace)
        self.selector = f"{labels.OPERATOR_NAME} in ({','.join(self._operator_names)})"
        for kind in (SERVED[name] for name in options.kinds):
            on_change = partial(self._job_changed, kind.name)
            self.informers[kind.name] = self._watch(job_resource(kind), _decode_job, on_change)
            for resource in owned_resources(kind, options.settings):
                self.informers[resource.kind] = self._watch_owned(resource)

    def _watch_owned(self, resource: Resource) -> Informer[Any]:
        if resource == JOBS:
            on_change = partial(self._tell_listeners, JOBS.kind)
            return self._watch(JOBS, decode_result, on_change, labels=labels.SCHEDULED_JOB)
        return self._watch(
            resource,
            partial(_decode_owned, resource),
            partial(self._owned_changed, resource.kind),
            labels=self.selector if resource in _LABELLED else "",
        )

    def knows_all_jobs(self) -> bool:
        kinds = KINDS.keys() & self.informers.keys()
        return all(self.informers[name].synced.is_set() or name in self.served for name in kinds)

    def wake_when_all_jobs_are_known(self, key: JobKey) -> None:
        self._half_blind.add(key)
        self.note_progress()

    def note_progress(self) -> None:
        """A kind's jobs have been listed, or it has turned out to have none."""
        while self._half_blind and self.knows_all_jobs():
            self._wake(self._half_blind.pop())

    def job(self, key: JobKey) -> StoredJob | None:
        return self.informers[key.kind].get(key.namespace, key.name)

    def dossier(self, key: JobKey) -> Dossier:
        return self._dossiers.setdefault(key, Dossier())

    def tidy(self, key: JobKey) -> None:
        """Keep nothing in memory for a job that is over."""
        dossier = self.dossier(key)
        if not (dossier.objects or dossier.finalized or dossier.doubts):
            del self._dossiers[key]

    def keys(self, kind: str) -> set[JobKey]:
        """Every job of this kind, and every one that has gone and left something behind."""
        jobs = {JobKey(kind, j.metadata.namespace, j.metadata.name) for j in self.informers[kind]}
        return jobs | {key for key in self._dossiers if key.kind == kind}

    def wake_named(self, namespace: str, name: str) -> None:
        """Wake any job of this name, and its schedule."""
        for kind in API_VERSIONS.keys() & self.informers.keys():
            if job := self.informers[kind].get(namespace, name):
                for key in (JobKey(kind, namespace, name), schedule_of(job)):
                    if key and key.kind in self.served:
                        self._wake(key)

    def keys_on_node(self, node: str) -> Iterator[JobKey]:
        pods: Iterable[Pod] = self.informers.get("Pod", ())
        return filter(None, (key_of(pod) for pod in pods if pod.spec.node_name == node))

    def take_in(self, kind: str, answer: msgspec.Raw) -> Object:
        """Keep what the server has answered with, so that no pass is older than our own writes."""
        informer = self.informers[kind]
        found = msgspec.json.decode(answer, type=_VIEWS.get(kind, OwnedObject))
        if informer.resource not in _LABELLED or self.is_selected(found):
            informer.assume(answer)
        return found

    def note_if_stray(self, pod: Object) -> None:
        if labels.FINALIZER in pod.metadata.finalizers and (key := self._watched_key(pod)):
            self.dossier(key).doubts.add(("Pod", pod.metadata.name))
            self._wake(key)

    def is_selected(self, found: Object) -> bool:
        return found.metadata.labels.get(labels.OPERATOR_NAME) in self._operator_names

    def _job_changed(self, kind: str, old: StoredJob | None, new: StoredJob | None) -> None:
        job = new or old
        assert job
        key = JobKey(kind, job.metadata.namespace, job.metadata.name)
        edited = not (old and new) or old.metadata.generation != new.metadata.generation
        if edited and key in self._dossiers:
            self._dossiers[key].refusal = None
        if new is None:
            self.sweeps.forget(job.metadata.uid)
        self._wake(key)
        if kind in KINDS:
            self._tell_listeners(kind, old, new)

    def _tell_listeners(self, kind: str, old: StoredJob | None, new: StoredJob | None) -> None:
        for listener in self.job_listeners:
            listener(kind, old, new)

    def _owned_changed(self, kind: str, old: Object | None, new: Object | None) -> None:
        if old and (key := self._watched_key(old)):
            dossier, ref = self.dossier(key), (kind, old.metadata.name)
            last = dossier.pop(ref)
            if new is None:
                dossier.at_deletion.pop(old.metadata.uid, None)
                if isinstance(last, Pod) and last.tracked:
                    # Our finalizer would have kept it, so it may only have lost its labels.
                    dossier.doubts.add(ref)
            self._wake(key)
        if new and (key := self._watched_key(new)):
            dossier = self.dossier(key)
            dossier.add(kind, new)
            if not new.metadata.deleting:  # A restore from a backup can undo a deletion.
                dossier.at_deletion.pop(new.metadata.uid, None)
            elif isinstance(new, Pod) and not new.ended:
                dossier.at_deletion.setdefault(new.metadata.uid, new)
            self._wake(key)

    def _watched_key(self, found: Object) -> JobKey | None:
        key = key_of(found)
        return key if key and key.kind in self.informers else None


def _decode_job(raw: msgspec.Raw) -> StoredJob:
    job = msgspec.json.decode(raw, type=StoredJob)
    # Without the copies, each job would keep the whole page that it came in alive.
    return StoredJob(job.metadata, job.spec.copy(), job.status.copy())


def decode_result(raw: msgspec.Raw) -> StoredJob:
    """Someone else's job, of which we need to know only how it is doing."""
    job = msgspec.json.decode(raw, type=StoredJob)
    return StoredJob(job.metadata, status=job.status.copy())


def _decode_owned(resource: Resource, raw: msgspec.Raw) -> Object | None:
    if resource in _LABELLED:
        return msgspec.json.decode(raw, type=_VIEWS[resource.kind])
    if key_of(msgspec.json.decode(raw, type=Object)):
        return msgspec.json.decode(raw, type=OwnedObject)
    return None
