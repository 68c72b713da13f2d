"""The production operator on a `Store`, with no network and no real waiting.

Its caches, reconcilers and applier are the real ones. Two things are replaced: changes go from the
store straight to the informers, and the work queue's timers follow the world's clock.
"""

import asyncio
from datetime import timedelta

import msgspec

from muster.controller.operator import Operator
from muster.controller.options import Options
from muster.controller.reconciler import ObjectKey, OutOfDateError
from muster.kinds.registry import KINDS
from muster.kube.client import WatchEvent
from muster.kube.errors import ApiError
from muster.model.reading import read_job
from tests.support.memory_api import client_on, watch_event

MOST_ROUNDS = 200
RETRY_DELAY = timedelta(seconds=5)


class PaperOperator(Operator):
    def __init__(self, transport, store, settings, clock, record_event):
        super().__init__(client_on(transport), Options(settings), clock)
        self.recorder.record = record_event
        self.wake_times = {}
        """When each key has asked to be reconciled again."""
        self.deaf_kinds = set()
        """The watches on these kinds report nothing."""
        self._store, self._now = store, clock
        self._listed = set()
        self._delivered = None
        """How much of the store's history the informers have seen."""
        self._due = set()

    @property
    def _informers(self):
        """The operator adds the informer for Workloads only when it finds Kueue."""
        others = {"Node": self.nodes.informer, "ResourceQuota": self.quotas.informer}
        informers = (self.cache.informers | others).items()
        return {kind: each for kind, each in informers if kind not in self.deaf_kinds}

    def enqueue(self, key):
        self._due.add(key)

    def enqueue_after(self, key, seconds):
        self.enqueue(key)

    async def start(self):
        self._delivered = len(self._store.history)
        await self._list_for_new_informers()
        await self.watches.find_unlabelled_pods()
        self.cache.served |= dict.fromkeys(self._options.kinds, True)

    async def stop(self):
        await self.dependencies.watches.aclose()
        await self.log_checks.aclose()
        await self.stack_reads.aclose()

    async def work_until_idle(self):
        for _ in range(MOST_ROUNDS):
            await asyncio.gather(*self.log_checks.in_progress.values())
            await asyncio.gather(*self.stack_reads.in_progress.values())
            await self._deliver_changes()
            self._due |= {key for key, time in self.wake_times.items() if time <= self._now()}
            if not self._due:
                return
            for key in sorted(self._due):
                await self._deliver_changes()
                await self._reconcile(key)
        raise AssertionError(f"the reconciles never stop: {self._due}")

    async def plan_for(self, kind, stored):
        key = ObjectKey(kind, stored.metadata.namespace, stored.metadata.name)
        job = read_job(KINDS[kind], stored, self._options.settings)
        _, decided = await self.reconciler_for(key).decide(key, job, unwatched={}, synced=True)
        return decided

    async def _reconcile(self, key):
        """Any error fails the test, except for a conflict or a webhook that is down."""
        self._due.discard(key)
        self.wake_times.pop(key, None)
        try:
            if wake_time := await self.reconciler_for(key).reconcile(key):
                self.wake_times[key] = wake_time
        except OutOfDateError:
            self.enqueue(key)
        except ApiError as error:
            if error.conflict:
                self.enqueue(key)
            elif "failed calling webhook" in str(error):
                self.wake_times[key] = self._now() + RETRY_DELAY
            else:
                raise

    async def _list_for_new_informers(self):
        for informer in self._informers.values():
            if informer not in self._listed:
                self._listed.add(informer)
                await informer.relist()

    async def _deliver_changes(self):
        # The watches on other controllers' jobs are real tasks, which the transport feeds.
        await asyncio.get_running_loop().run_what_is_ready()
        informers = self._informers
        for change in self._store.history[self._delivered :]:
            informer = informers.get(change.kind)
            if informer in self._listed and (
                event := watch_event(change, {"labelSelector": informer.labels})
            ):
                type_, found = event
                informer.handle(WatchEvent(type_, msgspec.Raw(msgspec.json.encode(found))))
        self._delivered = len(self._store.history)
        await self._list_for_new_informers()
