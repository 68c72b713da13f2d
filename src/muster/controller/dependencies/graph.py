"""The graph of `runAfter`: which cached jobs wait for which other jobs."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

import msgspec

from muster.api.conformance import salvage
from muster.api.dependencies import Dependency, DependencyStatus, status_of
from muster.api.objects import StoredJob, View
from muster.api.policy import MANAGED_HERE
from muster.api.reasons import Reason
from muster.api.status import Status
from muster.controller.reconciler import ObjectKey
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
class Dependent:
    """A job that waits for other jobs."""

    uid: str
    unresolved: list[Dependency]
    """The dependencies whose results have not been copied into the job's status."""
    failed_by_cycle: datetime | None
    """When a cycle failed the job. It stays in the graph so that the others see the same cycle."""
    deleted: dict[str, tuple[DependencyStatus, datetime | None]] = field(default_factory=dict)
    """The last status and the creation time of each deleted dependency, by UID."""


class DependencyGraph:
    def __init__(self, enqueue: Callable[[ObjectKey], None]) -> None:
        self._enqueue = enqueue
        self._dependents: dict[ObjectKey, Dependent] = {}
        self._by_target: dict[Target, set[ObjectKey]] = defaultdict(set)

    def waiting(self, key: ObjectKey) -> Dependent | None:
        dependent = self._dependents.get(key)
        return dependent if dependent and not dependent.failed_by_cycle else None

    def job_changed(self, key: ObjectKey, job: StoredJob | None) -> set[Target]:
        """Update the job's edges, and return the targets that it has stopped waiting for."""
        old, new = self._dependents.pop(key, None), _read_dependent(job) if job else None
        if new:
            self._dependents[key] = new
            new.deleted = old.deleted if old and old.uid == new.uid else {}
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
                last = dependency_status(cluster, resource, job, gone=True)
                self._dependents[key].deleted[last.uid] = last, job.metadata.creation_timestamp
            else:  # A restore from a backup can undo a deletion.
                self._dependents[key].deleted.pop(job.metadata.uid, None)
            self._enqueue(key)

    def is_awaited(self, resource: Resource, namespace: str, name: str) -> bool:
        return any(
            each.admits(resource.api_version, resource.kind)
            for key in self._by_target.get(("", namespace, name), ())
            for each in self._dependents[key].unresolved
            if each.name == name and not each.cluster
        )

    def cycle(
        self, start: ObjectKey, find: Callable[[ObjectKey], StoredJob | None]
    ) -> list[ObjectKey]:
        def waits_for(key: ObjectKey) -> Iterator[ObjectKey]:
            dependent = self._dependents.get(key)
            ended = dependent.failed_by_cycle if dependent else None
            for each in dependent.unresolved if dependent else ():
                named = [
                    other
                    for kind in KINDS.values()
                    if not each.cluster and each.admits(kind.api_version, kind.name)
                    if (job := find(other := ObjectKey(kind.name, key.namespace, each.name)))
                    if not ended or (job.metadata.creation_timestamp or ended) <= ended
                ]
                others = [other for other in named if other != key] or named
                yield from others if len(others) == 1 else ()

        return cycle_through(start, waits_for)


def dependency_status(
    cluster: str, resource: Resource, job: StoredJob, gone: bool = False
) -> DependencyStatus:
    name, uid = job.metadata.name, job.metadata.uid
    return DependencyStatus(
        name, resource.kind, resource.api_version, uid, cluster, *ending_of(job, gone)
    )


def _read_dependent(job: StoredJob) -> Dependent | None:
    try:
        policy = msgspec.json.decode(job.spec, type=_Spec).run_policy
        ours = policy.managed_by in ("", MANAGED_HERE) and not job.metadata.deleting
        if not (policy.run_after and ours):
            return None
        status = salvage(job.status, Status)
    except msgspec.ValidationError:
        return None  # The job's own reconcile reports that its spec is invalid.
    failed_by_cycle = status.completion_time if status.reason == Reason.DEPENDENCY_CYCLE else None
    if has_begun(status) or (status.ending and not failed_by_cycle):
        return None
    copied = [each for each in status.dependencies if each.result]
    unresolved = [each for each in policy.run_after if not status_of(each, copied)]
    return Dependent(job.metadata.uid, unresolved, failed_by_cycle)


def _targets(key: ObjectKey, dependent: Dependent | None) -> set[Target]:
    unresolved = dependent.unresolved if dependent and not dependent.failed_by_cycle else ()
    return {(each.cluster, key.namespace, each.name) for each in unresolved}
