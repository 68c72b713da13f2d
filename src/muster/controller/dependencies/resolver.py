"""Finding the jobs that a job waits for, here or in another cluster."""

from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import structs

from muster.api.dependencies import Dependency, DependencyStatus, group_of, status_of, title
from muster.api.objects import StoredJob
from muster.controller.cache.store import Cache
from muster.controller.dependencies.graph import Waiter, Waiters, sighting
from muster.controller.dependencies.watches import Lookouts, Place, Wake
from muster.controller.keys import JobKey
from muster.controller.options import KindName, Options
from muster.kinds.registry import API_VERSIONS, KINDS
from muster.kube.client import Client
from muster.kube.informer import Informer
from muster.kube.resources import Resource
from muster.model.job import Job

_BUILT_IN = [KindName(group_of(v), kind, v.rpartition("/")[2]) for kind, v in API_VERSIONS.items()]


@dataclass
class _Search:
    """Where one dependency may be."""

    informers: list[Informer[StoredJob]] = field(default_factory=list)
    complete: bool = True
    """Every place has answered, if only to refuse."""
    trouble: str = ""


class Upstream:
    """No request to another cluster is ever made within a pass, so none can hold a job up."""

    def __init__(self, client: Client, cache: Cache, options: Options, wake: Wake) -> None:
        self._client = client
        self._cache = cache
        self._clusters = {"", *options.remote_clusters}
        self._kinds = {(k.group, k.kind): k for k in [*options.dependency_kinds, *_BUILT_IN]}
        self._waiters = Waiters(wake)
        on_change = self._waiters.dependency_changed
        self.lookouts = Lookouts(client, options.remote_clusters, on_change, wake)
        cache.job_listeners.append(self._job_changed)

    def is_awaited(self, kind: str, namespace: str, name: str) -> bool:
        resource, blind = self._cache.informers[kind].resource, not self._cache.knows_all_jobs()
        return blind or self._waiters.is_awaited(resource, namespace, name)

    def cycle(self, key: JobKey) -> list[str]:
        def find(other: JobKey) -> StoredJob | None:
            return self._cache.job(other) if other.kind in self._cache.informers else None

        found = self._waiters.cycle(key, find) if self._cache.knows_all_jobs() else []
        return [title(each.kind, each.name) for each in found]

    async def sightings(
        self, key: JobKey, job: Job[Any]
    ) -> dict[Dependency, DependencyStatus | str]:
        """Each job whose result this one still needs, or else why it cannot be seen."""
        found: dict[Dependency, DependencyStatus | str] = {}
        first = self._waiters.waiting(key)
        for each in first.unsettled if first else ():
            if not (waiter := self._waiters.waiting(key)):
                break  # It has gone meanwhile, and nobody would end a lookout that it began.
            if each.cluster not in self._clusters:
                found[each] = f"the operator has no --remote-cluster named {each.cluster}"
            elif bound := status_of(each, job.status.dependencies):
                found[each] = await self._follow(key, waiter, bound)
            else:
                found[each] = await self._bind(key, waiter, job, each)
        return found

    async def _follow(
        self, key: JobKey, waiter: Waiter, bound: DependencyStatus
    ) -> DependencyStatus | str:
        if bound.uid in waiter.departed:
            return waiter.departed[bound.uid][0]
        exact = Dependency(bound.name, bound.kind, bound.api_version, cluster=bound.cluster)
        search = self._search(key, exact)
        for informer in search.informers:
            job = informer.get(key.namespace, bound.name)
            # A lookout is younger than the binding, but a standby's own cache may be behind it.
            if not (job and job.metadata.uid == bound.uid) and not bound.cluster:
                job = await self._read(informer.resource, key.namespace, bound.name)
            if not job or job.metadata.uid != bound.uid:
                last = waiter.departed.get(bound.uid)
                return last[0] if last else structs.replace(bound, result="Deleted")
            now = sighting(bound.cluster, informer.resource, job)
            if now.result or not search.trouble:
                return now
        return search.trouble

    async def _bind(
        self, key: JobKey, waiter: Waiter, job: Job[Any], wanted: Dependency
    ) -> DependencyStatus | str:
        search = self._search(key, wanted)
        if not search.complete:
            return f"cluster {wanted.cluster} has yet to answer" if wanted.cluster else ""
        there = [
            (informer.resource, found)
            for informer in search.informers
            if (found := informer.get(key.namespace, wanted.name))
            and found.metadata.uid != job.metadata.uid
        ]
        if len(there) > 1:
            kinds = " and a ".join(sorted(resource.kind for resource, _ in there))
            return f"{wanted} is the name of a {kinds}; give its kind"
        for resource, cached in there:
            # There may still be an earlier job of this name, deleted to make way for ours.
            place = resource, key.namespace, wanted.name
            live = cached if wanted.cluster else await self._read(*place)
            if live and not (live.metadata.deleting and _is_older(live, job)):
                return sighting(wanted.cluster, resource, live)
        born = job.metadata.creation_timestamp
        brief = [last for last, time in waiter.departed.values() if time and born and time >= born]
        return status_of(wanted, brief) or search.trouble or f"{wanted} does not exist"

    def _search(self, key: JobKey, wanted: Dependency) -> _Search:
        kinds = [
            each for each in self._kinds.values() if wanted.admits(each.api_version, each.kind)
        ]
        search, cache = _Search(), self._cache
        if not kinds:
            search.trouble = f"the operator has no --dependency-kind for {wanted}"
        for kind in kinds:
            ours = kind.kind in KINDS and kind in _BUILT_IN and kind.kind in cache.informers
            if ours and not wanted.cluster:
                informer: Informer[StoredJob] | None = cache.informers[kind.kind]
                search.complete &= cache.knows_all_jobs()
            else:
                lookout = self.lookouts.use(Place(wanted.cluster, key.namespace, kind), key)
                informer = lookout.informer
                search.complete &= lookout.has_answered
                if lookout.trouble and (wanted.kind or not lookout.kind_is_absent):
                    where = f"cluster {wanted.cluster}: " if wanted.cluster else ""
                    search.trouble = search.trouble or f"{where}{lookout.trouble}"
            if informer and informer.synced.is_set():
                search.informers.append(informer)
        return search

    async def _read(self, resource: Resource, namespace: str, name: str) -> StoredJob | None:
        answer = await self._client.raw.get(resource, namespace, name)
        return msgspec.json.decode(answer, type=StoredJob) if answer else None

    def _job_changed(self, kind: str, old: StoredJob | None, new: StoredJob | None) -> None:
        job = new or old
        if not job or kind not in KINDS:
            return
        key = JobKey(kind, job.metadata.namespace, job.metadata.name)
        for _, namespace, name in self._waiters.job_changed(key, new):
            self._cache.wake_named(namespace, name)  # Its TTL, or its schedule, may be waiting.
        if not self._waiters.waiting(key):
            self.lookouts.leave(key)
        self._waiters.dependency_changed("", self._cache.informers[kind].resource, old, new)


def _is_older(other: StoredJob, job: Job[Any]) -> bool:
    theirs, ours = other.metadata.creation_timestamp, job.metadata.creation_timestamp
    return bool(theirs and ours and theirs < ours)
