"""One reconcile of a ScheduledJob: observe, plan, write the status, and carry out the actions."""

from dataclasses import dataclass, replace
from datetime import datetime

import structlog

from muster.api.pods import Pod
from muster.api.settings import Settings
from muster.controller.apply.applier import Applier
from muster.controller.apply.status import StatusWriter
from muster.controller.apply.turns import making_way
from muster.controller.apply.writes import STRICT
from muster.controller.cache.nodes import NodeCache
from muster.controller.cache.run_jobs import RunJobIndex
from muster.controller.cache.store import Cache
from muster.controller.clock import Clock
from muster.controller.dependencies.resolver import DependencyResolver
from muster.controller.reconciler import ObjectKey
from muster.controller.reconcilers.run_reads import RunReads
from muster.install.kueue_api import kueue_version
from muster.kinds.registry import API_VERSIONS
from muster.kinds.scheduled.checks import SOME_TICK
from muster.kinds.scheduled.schedule import Schedule, read_schedule
from muster.kube.client import Client
from muster.kube.errors import ApiError
from muster.model.kueue_gates import waits_for_other_jobs
from muster.plan.actions import AnyStatus, CreateRunJob, Plan
from muster.plan.observed import CreateError
from muster.plan.schedule.observed import Observed
from muster.plan.schedule.reconcile import plan
from muster.plan.schedule.validation import is_validated, spec_error

log = structlog.get_logger()


@dataclass(frozen=True)
class ScheduleReconciler:
    client: Client
    cache: Cache
    dependencies: DependencyResolver
    status_writer: StatusWriter
    applier: Applier
    now: Clock
    nodes: NodeCache
    settings: Settings
    run_jobs: RunJobIndex

    async def reconcile(self, key: ObjectKey) -> datetime | None:
        if not self.cache.jobs_synced():
            self.cache.enqueue_when_jobs_synced(key)
            return None
        served = self.cache.served[key.kind]
        stored = self.cache.get(key) if served else None
        schedule = read_schedule(stored) if stored else None
        dry_run_error = await self._dry_run(schedule) if schedule else None
        decided = plan(schedule, self._observe(key, dry_run_error, []), self.now())

        # This plan relies on the absence of a job or a pod, which only the API server can confirm.
        if decided.confirm and served:
            await self.status_writer.confirm(key, stored)
            reads = RunReads(self.client, self.cache, self.run_jobs, key, self._kinds)
            has_kueue = _creates_waiting_job(decided) and bool(await kueue_version(self.client))
            while True:
                observed = self._observe(key, dry_run_error, reads.pods or [])
                decided = plan(schedule, replace(observed, has_kueue=has_kueue), self.now())
                if not (schedule and await reads.read_for(schedule, decided)):
                    break

        if not schedule:
            self.cache.schedule_create_errors.pop(key, None)
        elif decided.status:
            stored = await self.status_writer.write(key, schedule.metadata, decided.status)
        for event in decided.events:
            log.info(event.message, reason=event.reason)
        has_new_input = await self.applier.apply(key, stored, decided)
        return self.now() if has_new_input else decided.wake_time

    @property
    def _kinds(self) -> set[str]:
        informers = self.cache.informers
        return {name for name in API_VERSIONS.keys() & informers if informers[name].synced.is_set()}

    def _observe(
        self, key: ObjectKey, dry_run_error: CreateError | None, pods: list[Pod]
    ) -> Observed:
        jobs, is_awaited = self.run_jobs.of(key), self.dependencies.is_awaited
        awaited = {
            job.metadata.uid
            for job in jobs
            if job.result and is_awaited(job.kind, key.namespace, job.metadata.name)
        }
        return Observed(
            jobs=jobs,
            awaited=awaited,
            kinds=self._kinds,
            pods=pods,
            dry_run_error=dry_run_error,
            create_error=self.cache.schedule_create_errors.get(key),
            unready_nodes=self.nodes.unready,
            default_policy=self.settings.default_policy,
        )

    async def _dry_run(self, schedule: Schedule) -> CreateError | None:
        """Try a new spec's jobs on the API server, so that an error shows before the first tick."""
        if is_validated(schedule) or spec_error(schedule, self._kinds):
            return None
        async with making_way(len(schedule.steps)):
            for body in schedule.jobs(schedule.run_at(SOME_TICK), SOME_TICK):
                kind, namespace = body["kind"], schedule.metadata.namespace
                resource = self.cache.informers[kind].resource
                try:
                    await self.client.create(resource, namespace, body, STRICT | {"dryRun": "All"})
                except ApiError as error:
                    ref, permanent = (kind, body["metadata"]["name"]), error.failed_validation
                    return CreateError(ref, str(error), self.now(), permanent=permanent)
        return None


def _creates_waiting_job(decided: Plan[AnyStatus]) -> bool:
    bodies = (action.body for action in decided.actions if isinstance(action, CreateRunJob))
    return any(map(waits_for_other_jobs, bodies))
