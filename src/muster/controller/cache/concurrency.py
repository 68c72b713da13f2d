"""An index of the jobs that hold or wait for a turn in each concurrency group.

Only the leader gives turns. So its index is never short of a turn that is taken, provided that it
lists a namespace's jobs before it gives the first one there, and counts each from when it decides.
"""

import asyncio
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from heapq import merge
from typing import Any, NamedTuple

import msgspec

from muster.api.objects import StoredJob, View
from muster.api.policy import MANAGED_HERE, Concurrency
from muster.api.status import Status, Turn
from muster.controller.cache.store import Cache
from muster.controller.reconciler import ObjectKey
from muster.controller.workers import without_worker
from muster.kinds.registry import KINDS
from muster.kube.client import Client
from muster.kube.listing import each_of
from muster.model.concurrency import Waiter, next_in_turn
from muster.model.job import Job
from muster.plan.observed import Observed

GroupKey = tuple[str, str]
"""A group's namespace and name."""


class _Place(NamedTuple):
    group: GroupKey
    waiter: Waiter
    turn: Turn


@dataclass
class _Group:
    holders: set[ObjectKey] = field(default_factory=set)
    waiters: list[Waiter] = field(default_factory=list)
    """These are kept sorted."""


class ConcurrencyIndex:
    def __init__(self, client: Client, cache: Cache, enqueue: Callable[[ObjectKey], None]) -> None:
        self._client = client
        self._cache = cache
        self._enqueue = enqueue
        self._places: dict[ObjectKey, _Place] = {}
        self._groups: dict[GroupKey, _Group] = defaultdict(_Group)
        self._listed: set[str] = set()
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def catch_up(self, job: Job[Any]) -> None:
        """A new leader's watches may not have reported the last turns that the old one gave."""
        if not _may_take_turn(job) or job.namespace in self._listed:
            return
        async with without_worker(), self._locks[job.namespace]:
            if job.namespace not in self._listed:
                await self._list_jobs(job.namespace)
                self._listed.add(job.namespace)

    def is_next(self, key: ObjectKey, job: Job[Any]) -> bool:
        """True if the job may take a turn. Await nothing between this and `record`."""
        if not _may_take_turn(job) or not (place := _place_of(key, job, "Waiting")):
            return False
        group = self._groups.get(place.group, _Group())
        others = (each for each in group.waiters if (each.kind, each.name) != (key.kind, key.name))
        waiters = merge([place.waiter], others)
        return key in group.holders or place.waiter in next_in_turn(waiters, len(group.holders))

    def record(self, key: ObjectKey, job: Job[Any], planned: Status | None) -> None:
        """Count a turn before it is written, because the write's answer may be lost.

        The write is on condition of the job's version, so its next version tells how that went.
        """
        cached = self._cache.get(key) if _may_take_turn(job) else None
        if cached and cached.metadata.resource_version == job.metadata.resource_version:
            takes_turn = planned is not None and planned.tracking.turn == "Held"
            self._move(key, _place_of(key, job, "Held") if takes_turn else _read(key, cached))

    def record_deleted(self, key: ObjectKey, observed: Observed) -> None:
        """A deleted job's turn lasts until its pods have ended, as far as the cache shows them."""
        pods = (pod for pod in observed.pods if pod.alive and pod.metadata.controller)
        is_running = any(pod.spec.node_name not in observed.unready_nodes for pod in pods)
        if not is_running and self._cache.get(key) is None:
            self._move(key, None)

    def job_changed(self, kind: str, old: StoredJob | None, new: StoredJob | None) -> None:
        if not ((job := new or old) and kind in KINDS):
            return
        key = ObjectKey(kind, job.metadata.namespace, job.metadata.name)
        # Only an operator that has listed the namespace is sure to reconcile the deleted job.
        has_turn = key in self._places and self._places[key].turn == "Held"
        if new or not (has_turn and key.namespace in self._listed):
            self._move(key, _read(key, new) if new else None)

    def _move(self, key: ObjectKey, new: _Place | None) -> None:
        if (old := self._places.get(key)) == new:
            return
        were_next = {*self._next_keys(old), *self._next_keys(new)}
        if old:
            del self._places[key]
            group = self._groups[old.group]
            if old.turn == "Held":
                group.holders.remove(key)
            else:
                del group.waiters[bisect_left(group.waiters, old.waiter)]
            if not (group.holders or group.waiters):
                del self._groups[old.group]
        if new:
            self._places[key] = new
            if new.turn == "Held":
                self._groups[new.group].holders.add(key)
            else:
                insort(self._groups[new.group].waiters, new.waiter)
        for each in sorted({*self._next_keys(old), *self._next_keys(new)} - were_next):
            self._enqueue(each)

    def _next_keys(self, place: _Place | None) -> Iterator[ObjectKey]:
        if place and (group := self._groups.get(place.group)):
            for waiter in next_in_turn(group.waiters, len(group.holders)):
                yield ObjectKey(waiter.kind, place.group[0], waiter.name)

    async def _list_jobs(self, namespace: str) -> None:
        for kind, informer in list(self._cache.informers.items()):
            if kind in KINDS and self._cache.served.get(kind) is not False:
                async for raw in each_of(self._client, informer.resource, namespace, msgspec.Raw):
                    informer.assume(raw)


def _may_take_turn(job: Job[Any]) -> bool:
    status = job.status
    return bool(job.policy.concurrency) and status.tracking.turn != "Held" and not status.ending


def _place_of(key: ObjectKey, job: Job[Any], turn: Turn) -> _Place | None:
    if not (concurrency := job.policy.concurrency):
        return None
    waiter = Waiter.of(key.kind, job.metadata, concurrency.limit)
    return _Place((key.namespace, concurrency.group), waiter, turn)


# Every change to every job passes through here, so as little as possible is decoded.


class _Policy(View, frozen=True):
    concurrency: Concurrency | None = None
    managed_by: str = ""


class _Spec(View, frozen=True):
    run_policy: _Policy = _Policy()


class _Tracking(View, frozen=True):
    turn: Turn | None = None


class _Status(View, frozen=True):
    conditions: tuple[View, ...] = ()
    tracking: _Tracking = _Tracking()


def _read(key: ObjectKey, job: StoredJob) -> _Place | None:
    try:
        policy = msgspec.json.decode(job.spec, type=_Spec).run_policy
        if not policy.concurrency or policy.managed_by not in ("", MANAGED_HERE):
            return None
        status = msgspec.json.decode(job.status, type=_Status)
    except msgspec.ValidationError:
        return None
    # A job that has not been reconciled yet keeps its place, so that no younger one passes it.
    turn = status.tracking.turn if status.conditions else "Waiting"
    if turn is None or (turn == "Waiting" and job.metadata.deleting):
        return None
    waiter = Waiter.of(key.kind, job.metadata, policy.concurrency.limit)
    return _Place((key.namespace, policy.concurrency.group), waiter, turn)
