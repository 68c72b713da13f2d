"""The control loop: watches wake keys, and workers take them one pass at a time."""

import asyncio
import time
from contextlib import aclosing

import structlog

from muster.controller.apply.status import OutOfDateError, Subjects
from muster.controller.cache.nodes import Nodes
from muster.controller.cache.run_jobs import RunJobs
from muster.controller.cache.store import Cache
from muster.controller.cache.watches import Watches
from muster.controller.clock import Clock, wall_clock
from muster.controller.dependencies.resolver import Upstream
from muster.controller.keys import JobKey
from muster.controller.options import Options
from muster.controller.reconcilers.job import Passes
from muster.controller.reconcilers.schedule import Schedules
from muster.controller.telemetry.health import Health
from muster.controller.telemetry.job_states import Census
from muster.controller.telemetry.metrics import CountingRecorder, Metrics
from muster.kinds.registry import KINDS
from muster.kube.client import Client
from muster.kube.errors import ApiError, KubeError
from muster.kube.queue import WorkQueue

log = structlog.get_logger()

# Changes come in bursts. Waiting this long turns one into a single pass and status write.
GATHER_SECONDS = 0.02


class Loop:
    def __init__(self, client: Client, options: Options, clock: Clock = wall_clock) -> None:
        self._now = clock
        self._options = options
        self._queue = WorkQueue[JobKey]()
        self._cache = Cache(client, options, self._wake)
        self._nodes = Nodes(client, self._node_changed)
        self._watches = Watches(client, options, self._cache, self._nodes, self._wake_all)
        census = Census(clock)
        self.metrics = Metrics(self._queue, census, clock)
        self.recorder = CountingRecorder(client, self.metrics)
        self._upstream = Upstream(client, self._cache, options, self._wake)
        self._run_jobs = RunJobs(self._wake)
        self._cache.job_listeners += [self._run_jobs.job_changed, census.job_changed]
        self.health = Health(self._queue, self._upstream.lookouts.open)
        shared = (
            client,
            self._cache,
            Subjects(client, self._cache, self.recorder),
            clock,
            self._upstream,
        )
        self._passes = Passes(*shared, self.metrics, options.settings, self._nodes)
        self._schedules = Schedules(*shared, self._run_jobs)
        self._served = self._cache.served
        self._working_since: float | None = None
        self._in_progress: set[asyncio.Task[None]] = set()

    def is_ready(self) -> bool:
        return len(self._served) == len(self._options.kinds)

    async def watch(self) -> None:
        """Fill the caches and keep them current, until cancelled. This writes nothing."""
        await self._watches.check_gang_scheduler()
        async with aclosing(self._upstream.lookouts), asyncio.TaskGroup() as tasks:
            await self._watches.start(tasks)
            while True:
                await asyncio.sleep(self._options.resync_seconds)
                if self._working_since is None:
                    self._forget_departed_jobs()
                for name in self._served:
                    self._wake_all(name)

    async def work(self) -> None:
        """Run passes until cancelled. Those that have begun go on; `finish` waits for them."""
        self._working_since = time.monotonic()
        self.health.expect_passes()
        slots = asyncio.Semaphore(self._options.workers)
        while await slots.acquire():
            key = await self._queue.take()
            # The time for which a key was due on a standby is no delay: the leader saw to it.
            waited = min(self._queue.waited(key), time.monotonic() - self._working_since)
            self.metrics.pass_begun(key, waited)
            task = asyncio.create_task(self._pass(key))
            self._in_progress.add(task)
            task.add_done_callback(self._in_progress.discard)
            task.add_done_callback(lambda _: slots.release())

    async def finish(self) -> None:
        """If this is cancelled, so are the passes. That is safe at any point."""
        await asyncio.gather(*self._in_progress)
        await self.recorder.flush()

    async def _pass(self, key: JobKey) -> None:
        if key.kind not in self._served:
            self._queue.done(key)  # Every key of a kind is woken when its caches have filled.
            return
        structlog.contextvars.bind_contextvars(kind=key.kind, namespace=key.namespace, job=key.name)
        began, result = time.monotonic(), "error"
        try:
            runner = self._passes if key.kind in KINDS else self._schedules
            with self.health.passing(key):
                wake_time = await runner.run(key)
            if wake_time:
                self._queue.add_after(key, (wake_time - self._now()).total_seconds())
            result = "success"
        except OutOfDateError:
            result = "requeue"
        except KubeError as error:
            if isinstance(error, ApiError) and error.conflict:
                result = "requeue"
            else:
                log.warning("a request failed, and will be tried again", error=str(error))
        except Exception:  # One job's trouble, even a bug of ours, must not reach the others.
            log.exception("a pass failed, and will be tried again")
        self.metrics.pass_done(key, result, time.monotonic() - began)
        if result == "success":
            self._queue.done(key)
        else:
            self._queue.failed(key)

    def _forget_departed_jobs(self) -> None:
        """A standby runs no pass, so it would otherwise remember every job that there ever was."""
        for key in self._queue:
            self._cache.tidy(key)
        self._queue.keep_only({key for kind in self._options.kinds for key in self._keys(kind)})

    def _keys(self, kind: str) -> set[JobKey]:
        return self._cache.keys(kind) | (set() if kind in KINDS else self._run_jobs.schedules())

    def _wake(self, key: JobKey) -> None:
        self._queue.add_after(key, GATHER_SECONDS)

    def _wake_all(self, kind: str) -> None:
        for key in self._keys(kind):
            self._queue.add(key)

    def _node_changed(self, node: str) -> None:
        for key in self._cache.keys_on_node(node):
            self._wake(key)
