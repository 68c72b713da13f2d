"""The watch on Kueue's Workloads.

Kueue may be installed, upgraded or removed at any time, and most clusters have none. So Muster
looks for it whenever a job with a queue label has no Workload, and at no other time.
"""

import asyncio
from contextvars import Context

import structlog

from muster.api import kueue
from muster.controller.cache.store import Cache
from muster.controller.workers import without_worker
from muster.install.kueue_api import kueue_version, workloads
from muster.kube.client import Client
from muster.kube.errors import ApiError, KubeError

log = structlog.get_logger()


class WorkloadWatch:
    def __init__(self, client: Client, cache: Cache) -> None:
        self.api_version = ""
        """This is set once the cache has the Workloads."""
        self._client = client
        self._cache = cache
        self._lock = asyncio.Lock()
        self._tasks: asyncio.TaskGroup | None = None
        self._watching: asyncio.Task[None] | None = None

    def start(self, tasks: asyncio.TaskGroup) -> None:
        self._tasks = tasks

    async def look_for_kueue(self) -> str:
        """Watch the version that the cluster serves, and return it."""
        if (version := await kueue_version(self._client)) == self.api_version:
            return version
        async with without_worker(), self._lock:
            if version != self.api_version:
                self._stop()
                if version:
                    await self._watch(version)
        return version

    async def _watch(self, version: str) -> None:
        informer = self._cache.watch_owned(workloads(version))
        self._cache.informers[kueue.WORKLOAD] = informer
        await informer.relist()

        def on_error(error: KubeError | None) -> None:
            if isinstance(error, ApiError) and error.not_found:
                self._stop()
            elif error:
                informer.log_error(error)

        informer.on_error, self.api_version = on_error, version
        if self._tasks:
            # The new task must not inherit the worker or the log fields of a reconcile.
            self._watching = self._tasks.create_task(informer.run(), context=Context())
        log.info("watching Kueue's Workloads", version=version)

    def _stop(self) -> None:
        """Dropping the Workloads enqueues their jobs, which then look for Kueue again."""
        self.api_version = ""
        if self._watching:
            self._watching.cancel()
        if informer := self._cache.informers.get(kueue.WORKLOAD):
            informer.clear()
