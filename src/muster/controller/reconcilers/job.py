"""One reconcile of a job: observe, plan, write the status, and carry out the actions."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import Any

import structlog

from muster.api import labels
from muster.api.dependencies import Dependency, DependencyStatus
from muster.api.objects import Object
from muster.api.pods import Pod
from muster.api.settings import Settings
from muster.api.status import Status
from muster.controller.apply.applier import Applier
from muster.controller.apply.status import StatusWriter
from muster.controller.cache.concurrency import ConcurrencyIndex
from muster.controller.cache.contenders import ContenderIndex
from muster.controller.cache.namesakes import NameLocks, objects_of_namesakes
from muster.controller.cache.nodes import NodeCache
from muster.controller.cache.quotas import QuotaCache
from muster.controller.cache.store import Cache
from muster.controller.clock import Clock
from muster.controller.dependencies.resolver import DependencyResolver
from muster.controller.keys import key_of
from muster.controller.reconciler import ObjectKey
from muster.controller.reconcilers import log_reads
from muster.controller.reconcilers.killing_events import KillingEventReader
from muster.controller.reconcilers.kueue_reads import KueueReader
from muster.controller.supervisors.exchange import Exchange
from muster.controller.telemetry.metrics import Metrics
from muster.kinds.registry import KINDS
from muster.kube.client import Client
from muster.kube.resources import PODS
from muster.model.job import Job
from muster.model.reading import read_job
from muster.plan.actions import DeleteJob, Plan
from muster.plan.kueue_answers import KueueAnswers
from muster.plan.observed import KillingEvents, Observed, Ref
from muster.plan.reconcile import plan

log = structlog.get_logger()


@dataclass(frozen=True)
class JobReconciler:
    client: Client
    cache: Cache
    dependencies: DependencyResolver
    status_writer: StatusWriter
    applier: Applier
    now: Clock
    nodes: NodeCache
    quotas: QuotaCache
    metrics: Metrics
    settings: Settings
    killing_events: KillingEventReader
    concurrency: ConcurrencyIndex
    contenders: ContenderIndex
    kueue: KueueReader
    supervisors: Exchange
    name_locks: NameLocks = field(default_factory=NameLocks)

    async def reconcile(self, key: ObjectKey) -> datetime | None:
        async with self.name_locks.hold(key):
            return await self._reconcile(key)

    async def _reconcile(self, key: ObjectKey) -> datetime | None:
        served, synced = self.cache.served[key.kind], self.cache.jobs_synced()
        unwatched = await self._read_unverified(key)
        # A job of a kind that is not served counts as deleted, so its pods lose their finalizers.
        stored = self.cache.get(key) if served else None
        job = read_job(KINDS[key.kind], stored, self.settings) if stored else None
        observed, decided = await self.decide(key, job, unwatched, synced)
        self.quotas.set_waiting(key, decided.awaits_quota)
        if job:
            self.concurrency.record(key, job, decided.status)
        else:
            self.concurrency.record_deleted(key, observed)

        # A job that waits for this one may not be in the cache yet. So before the job is deleted,
        # the cache is brought up to date, and another reconcile decides with that knowledge.
        uid, relister = job.metadata.uid if job else "", self.cache.relister
        expires = any(isinstance(action, DeleteJob) for action in decided.actions)
        must_relist = expires and not relister.has_relisted(key.namespace, uid)
        if must_relist:
            decided = plan(job, replace(observed, awaited=True), self.now())

        status = job.status if job else None
        if job and decided.status:
            status = decided.status
            stored = await self.status_writer.write(key, job.metadata, status)
            self.metrics.status_changed(job, status)
            if status.reason != job.status.reason:
                log.info(status.message, reason=str(status.reason))
        elif decided.confirm and served:
            await self.status_writer.confirm(key, stored)
        self.supervisors.give(key, decided.orders)
        next_turn = self.supervisors.progress.settle(key, decided)
        has_new_input = await self.applier.apply(key, stored, decided)
        if must_relist:
            await relister.relist(key.namespace, uid)

        job_cache = self.cache.job_cache(key)
        job_cache.keep_log_answers(decided.used_logs)
        if status is None or status.ending:
            job_cache.unverified -= unwatched.keys()
            job_cache.reported_logs.clear()
            self.cache.drop_if_empty(key)
        wake_time = min(filter(None, [decided.wake_time, next_turn]), default=None)
        return self.now() if has_new_input or must_relist else wake_time

    async def decide(
        self, key: ObjectKey, job: Job[Any] | None, unwatched: dict[Ref, Object], synced: bool
    ) -> tuple[Observed, Plan[Status]]:
        """Make a plan, and make it again whenever it asks for an input that costs a request."""
        if job:
            await self.concurrency.catch_up(job)
        dependencies = await self.dependencies.resolve(key, job) if job else {}
        observe = partial(self._observe, key, job, unwatched, dependencies)
        is_in_line = job is not None and job.status.tracking.capacity_wait is not None
        events, answers, has_every_pod = None, KueueAnswers(), False
        while True:
            observed = observe(events, answers)
            if not synced and (dependencies or observed.awaited or is_in_line):
                self.cache.enqueue_when_jobs_synced(key)
            decided = plan(job, observed, self.now())
            if decided.needs_killing_events:
                events = await self.killing_events.read(key.namespace)
            elif decided.needs_logs:
                job_cache = self.cache.job_cache(key)
                await log_reads.answer(self.client, key.namespace, job_cache, decided.needs_logs)
            elif job and decided.needs_kueue:
                answers = await self.kueue.answer(job, observed.kueue, decided.needs_kueue)
            elif job and decided.needs_every_pod and not has_every_pod:
                await self._list_pods(job)
                has_every_pod = True
            else:
                return observed, decided

    async def _read_unverified(self, key: ObjectKey) -> dict[Ref, Object]:
        """Read each unverified name, and return the objects that no watch links to this job."""
        job_cache, unwatched = self.cache.job_cache(key), {}
        for ref in sorted(job_cache.unverified):
            kind, name = ref
            resource = self.cache.informers[kind].resource
            response = await self.client.raw.get(resource, key.namespace, name)
            found = self.cache.assume(kind, response) if response else None
            if found is None or ref in job_cache:
                job_cache.unverified.discard(ref)
            else:
                unwatched[ref] = found
        return unwatched

    async def _list_pods(self, job: Job[Any]) -> None:
        """A new leader's cache may lack a pod that the previous leader created."""
        async for page in self.client.pages(PODS, job.namespace, f"{labels.JOB_NAME}={job.name}"):
            for item in page.items:
                self.cache.assume(PODS.kind, item)

    def _observe(
        self,
        key: ObjectKey,
        job: Job[Any] | None,
        unwatched: dict[Ref, Object],
        dependencies: Mapping[Dependency, DependencyStatus | str],
        events: KillingEvents | None,
        answers: KueueAnswers,
    ) -> Observed:
        job_cache, pods, objects = self.cache.job_cache(key), [], {}
        for ref, found in (unwatched | job_cache.objects).items():
            if isinstance(found, Pod) and key_of(found) in (key, None):
                pods.append(found)
            else:
                objects[ref] = found
        has_ttl = job is not None and job.policy.ttl_seconds_after_finished is not None
        return Observed(
            pods=pods,
            objects=objects,
            namesakes=objects_of_namesakes(self.cache, job) if job else (),
            at_deletion=job_cache.at_deletion,
            unready_nodes=self.nodes.unready,
            create_error=job_cache.create_error,
            log_activity=job_cache.log_activity,
            stacks=job_cache.stacks,
            log_answers=job_cache.log_answers,
            finalized=job_cache.finalized,
            dependencies=dependencies,
            cycle=self.dependencies.cycle(key) if dependencies else (),
            awaited=has_ttl and self.dependencies.is_awaited(*key),
            nodes_shutting_down=self.nodes.shutting_down,
            killing_events=events,
            quotas=self.quotas.of(key.namespace),
            rivals=self.contenders.rivals_of(key) if self.cache.jobs_synced() else None,
            is_next_in_turn=job is not None and self.concurrency.is_next(key, job),
            kueue=self.kueue.still_valid(answers),
            supervisors=self.supervisors.observe(key),
            progress=self.supervisors.progress.observe(key, job),
        )
