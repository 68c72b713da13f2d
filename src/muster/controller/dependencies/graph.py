"""Which jobs wait for which: the graph of `runAfter`, as the caches have it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from muster.api.conformance import salvage
from muster.api.dependencies import Dependency, DependencyStatus, status_of
from muster.api.objects import StoredJob, View
from muster.api.policy import MANAGED_HERE
from muster.api.status import Status
from muster.controller.keys import JobKey
from muster.kinds.registry import KINDS
from muster.kube.resources import Resource
from muster.model.graph import cycle_through
from muster.model.job_result import ending_of
from muster.plan.state.phase import has_begun

Target = tuple[str, str, str]
"""A cluster, a namespace and a name."""


class _Policy(View, frozen=True):
    run_after: list[Dependency] = []
    managed_by: str = ""


class _Spec(View, frozen=True):
    run_policy: _Policy = _Policy()


@dataclass
class Waiter:
    uid: str
    unsettled: list[Dependency]
    """Those whose result it has no copy of."""
    in_vain: datetime | None
    """When a cycle ended it. It stays in the graph, so that the others see the same cycle."""
    departed: dict[str, tuple[DependencyStatus, datetime | None]] = field(default_factory=dict)
    """By UID: the last that was seen of jobs that have gone, and when each was created."""


class Waiters:
    def __init__(self, wake: Callable[[JobKey], None]) -> None:
        self._wake = wake
        self._waiters: dict[JobKey, Waiter] = {}
        self._by_target: dict[Target, set[JobKey]] = defaultdict(set)

    def waiting(self, key: JobKey) -> Waiter | None:
        waiter = self._waiters.get(key)
        return waiter if waiter and not waiter.in_vain else None

    def job_changed(self, key: JobKey, job: StoredJob | None) -> set[Target]:
        """Returns those that it no longer waits for."""
        old, new = self._waiters.pop(key, None), _waiter(job) if job else None
        if new:
            self._waiters[key] = new
            new.departed = old.departed if old and old.uid == new.uid else {}
        before, after = _targets(key, old), _targets(key, new)
        for target in after - before:
            self._by_target[target].add(key)
        for target in before - after:
            self._by_target[target].remove(key)
            if not self._by_target[target]:
                del self._by_target[target]
        return before - after

    def dependency_changed(
        self, cluster: str, resource: Resource, old: StoredJob | None, new: StoredJob | None
    ) -> None:
        job = new or old
        assert job
        keys = self._by_target.get((cluster, job.metadata.namespace, job.metadata.name), ())
        if not keys or (old and new and ending_of(old) == ending_of(new)):
            return
        for key in keys:
            if new is None:
                last = sighting(cluster, resource, job, gone=True)
                self._waiters[key].departed[last.uid] = last, job.metadata.creation_timestamp
            else:  # A restore from a backup can undo a deletion.
                self._waiters[key].departed.pop(job.metadata.uid, None)
            self._wake(key)

    def is_awaited(self, resource: Resource, namespace: str, name: str) -> bool:
        return any(
            each.admits(resource.api_version, resource.kind)
            for key in self._by_target.get(("", namespace, name), ())
            for each in self._waiters[key].unsettled
            if each.name == name and not each.cluster
        )

    def cycle(self, start: JobKey, find: Callable[[JobKey], StoredJob | None]) -> list[JobKey]:
        def waits_for(key: JobKey) -> Iterator[JobKey]:
            waiter = self._waiters.get(key)
            ended = waiter.in_vain if waiter else None
            for each in waiter.unsettled if waiter else ():
                named = [
                    other
                    for kind in KINDS.values()
                    if not each.cluster and each.admits(kind.api_version, kind.name)
                    if (job := find(other := JobKey(kind.name, key.namespace, each.name)))
                    if not ended or (job.metadata.creation_timestamp or ended) <= ended
                ]
                others = [other for other in named if other != key] or named
                yield from others if len(others) == 1 else ()

        return cycle_through(start, waits_for)


def sighting(
    cluster: str, resource: Resource, job: StoredJob, gone: bool = False
) -> DependencyStatus:
    name, uid = job.metadata.name, job.metadata.uid
    return DependencyStatus(
        name, resource.kind, resource.api_version, uid, cluster, *ending_of(job, gone)
    )


def _waiter(job: StoredJob) -> Waiter | None:
    try:
        policy = msgspec.json.decode(job.spec, type=_Spec).run_policy
        ours = policy.managed_by in ("", MANAGED_HERE) and not job.metadata.deleting
        if not (policy.run_after and ours):
            return None
        status = salvage(job.status, Status)
    except msgspec.ValidationError:
        return None  # Its own pass says what is wrong with it.
    in_vain = status.completion_time if status.reason == "DependencyCycle" else None
    if has_begun(status) or (status.ending and not in_vain):
        return None
    copied = [each for each in status.dependencies if each.result]
    unsettled = [each for each in policy.run_after if not status_of(each, copied)]
    return Waiter(job.metadata.uid, unsettled, in_vain)


def _targets(key: JobKey, waiter: Waiter | None) -> set[Target]:
    unsettled = waiter.unsettled if waiter and not waiter.in_vain else ()
    return {(each.cluster, key.namespace, each.name) for each in unsettled}
