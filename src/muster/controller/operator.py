"""The wiring: which watch enqueues which keys, and which reconciler handles each kind."""

import asyncio
from contextlib import aclosing
from dataclasses import replace
from functools import partial

from muster.controller.apply.applier import Applier
from muster.controller.apply.log_checks import LogChecks
from muster.controller.apply.stack_reads import StackReads
from muster.controller.apply.status import StatusWriter
from muster.controller.cache.concurrency import ConcurrencyIndex
from muster.controller.cache.contenders import ContenderIndex
from muster.controller.cache.nodes import NodeCache
from muster.controller.cache.quotas import QuotaCache
from muster.controller.cache.run_jobs import RunJobIndex
from muster.controller.cache.store import Cache
from muster.controller.cache.watches import Watches
from muster.controller.cache.workloads import WorkloadWatch
from muster.controller.clock import Clock, wall_clock
from muster.controller.dependencies.resolver import DependencyResolver
from muster.controller.dependencies.watches import find_dead_watch
from muster.controller.loop import Loop
from muster.controller.options import Options
from muster.controller.reconciler import ObjectKey, Reconciler
from muster.controller.reconcilers.job import JobReconciler
from muster.controller.reconcilers.killing_events import KillingEventReader
from muster.controller.reconcilers.kueue_reads import KueueReader
from muster.controller.reconcilers.schedule import ScheduleReconciler
from muster.controller.supervisors.exchange import Exchange
from muster.controller.telemetry.health import Health
from muster.controller.telemetry.job_states import JobStateCollector
from muster.controller.telemetry.metrics import CountingRecorder, Metrics
from muster.kinds.registry import KINDS
from muster.kube.client import Client
from muster.kube.queue import WorkQueue

# Changes come in bursts. Waiting this long turns a burst into one reconcile and one status write.
DEBOUNCE_SECONDS = 0.02


class Operator:
    def __init__(self, client: Client, options: Options, clock: Clock = wall_clock) -> None:
        self._options = options
        self.queue = WorkQueue[ObjectKey]()

        self.cache = cache = Cache(client, options, self.enqueue)
        self.nodes = NodeCache(client, self._enqueue_jobs_on_node)
        self.quotas = QuotaCache(client, options.namespace, self.enqueue)
        self.watches = Watches(client, options, cache, self.nodes, self._enqueue_all)
        self.supervisors = Exchange(cache, self.enqueue, self.enqueue_after, clock)
        self.workloads = WorkloadWatch(client, cache)
        self.dependencies = DependencyResolver(client, cache, options, self.enqueue)
        self._run_jobs = RunJobIndex(self.enqueue)
        concurrency = ConcurrencyIndex(client, cache, self.enqueue)
        contenders = ContenderIndex(options.settings, self.enqueue)
        self.job_states = job_states = JobStateCollector(clock)
        cache.job_listeners += [
            self.dependencies.job_changed,
            self._run_jobs.job_changed,
            concurrency.job_changed,
            contenders.job_changed,
            job_states.job_changed,
        ]

        self.metrics = Metrics(self.queue, job_states, clock)
        self.recorder = CountingRecorder(client, self.metrics)
        self.health = Health(self.queue, partial(find_dead_watch, self.dependencies.watches.active))

        status_writer = StatusWriter(client, cache)
        questions = self.supervisors.questions
        self.stack_reads = StackReads(questions, cache, clock, self.enqueue)
        self.log_checks = LogChecks(client, cache, clock, self.enqueue, questions, self.stack_reads)
        reads = self.log_checks, self.stack_reads
        applier = Applier(client, cache, self.recorder, self.metrics, clock, *reads)
        shared = client, cache, self.dependencies, status_writer, applier, clock
        events, kueue = KillingEventReader(client), KueueReader(client, cache, self.workloads)
        self._jobs = JobReconciler(
            *shared,
            self.nodes,
            self.quotas,
            self.metrics,
            options.settings,
            events,
            concurrency,
            contenders,
            kueue,
            self.supervisors,
        )
        self._schedules = ScheduleReconciler(*shared, self.nodes, options.settings, self._run_jobs)
        self.loop = Loop(self.queue, self.reconciler_for, clock, self.metrics, self.health)

    def is_ready(self) -> bool:
        return len(self.cache.served) == len(self._options.kinds)

    async def watch(self) -> None:
        """Fill the caches and keep them current, until cancelled. A standby runs only this."""
        await self.watches.check_gang_scheduler()
        if await self.watches.cluster_assigns_users():
            settings = replace(self._options.settings, cluster_assigns_users=True)
            self._jobs = replace(self._jobs, settings=settings)
        async with aclosing(self.dependencies.watches), asyncio.TaskGroup() as tasks:
            self.workloads.start(tasks)
            await self.quotas.start(tasks)
            await self.watches.start(tasks)
            while True:
                await asyncio.sleep(self._options.resync_seconds)
                if not self.loop.has_started:
                    self._forget_deleted_jobs()
                for kind in self.cache.served:
                    self._enqueue_all(kind)

    async def work(self) -> None:
        """Reconcile until cancelled. Only the leader runs this."""
        async with aclosing(self.log_checks), aclosing(self.stack_reads):
            await self.loop.run(self._options.workers)

    async def finish(self) -> None:
        """Wait for the reconciles in progress, and then send their events."""
        async with aclosing(self.log_checks), aclosing(self.stack_reads):
            await self.loop.drain()
        await self.recorder.flush()

    def reconciler_for(self, key: ObjectKey) -> Reconciler | None:
        """Return None until the kind's caches have synced. Then all its keys are enqueued again.

        The jobs of a forbidden kind must not be taken for deleted, which would release their pods.
        """
        if key.kind in self.watches.forbidden or key.kind not in self.cache.served:
            return None
        return self._jobs if key.kind in KINDS else self._schedules

    def enqueue(self, key: ObjectKey) -> None:
        self.queue.add_after(key, DEBOUNCE_SECONDS)

    def enqueue_after(self, key: ObjectKey, seconds: float) -> None:
        self.queue.add_after(key, seconds)

    def catch_up(self) -> None:
        """Retry at once all that has failed, because an outage or a refusal has ended."""
        self.queue.retry_failed()
        self.cache.forget_create_errors()
        for node in self.nodes.unready:
            self._enqueue_jobs_on_node(node)

    def _enqueue_all(self, kind: str) -> None:
        for key in self._keys(kind):
            self.queue.add(key)

    def _enqueue_jobs_on_node(self, node: str) -> None:
        for key in self.cache.keys_on_node(node):
            self.enqueue(key)

    def _forget_deleted_jobs(self) -> None:
        """A standby never reconciles, so without this it would remember every job for ever."""
        for key in self.queue:
            self.cache.drop_if_empty(key)
        self.queue.keep_only({key for kind in self._options.kinds for key in self._keys(kind)})

    def _keys(self, kind: str) -> set[ObjectKey]:
        return self.cache.keys(kind) | (set() if kind in KINDS else self._run_jobs.schedules())
