"""One pass over one ScheduledJob."""

from dataclasses import dataclass, field
from datetime import datetime

import msgspec
import structlog

from muster.api import labels
from muster.api.fields import Json
from muster.api.objects import without_finalizer
from muster.api.pods import Pod
from muster.controller.apply.status import Subjects
from muster.controller.apply.writes import Writes
from muster.controller.cache.run_jobs import RunJobs
from muster.controller.cache.store import Cache
from muster.controller.clock import Clock
from muster.controller.dependencies.resolver import Upstream
from muster.controller.keys import JobKey
from muster.kinds.registry import API_VERSIONS
from muster.kinds.scheduled.checks import SOME_TICK
from muster.kinds.scheduled.schedule import Schedule, read_schedule
from muster.kube.client import Client
from muster.kube.errors import ApiError
from muster.kube.resources import PODS, Resource
from muster.plan.observed import CreateError
from muster.plan.schedule.draft import Observed, Plan, fault_of, is_checked
from muster.plan.schedule.reconcile import plan

log = structlog.get_logger()

_STRICT = {"fieldValidation": "Strict"}


@dataclass(frozen=True)
class Schedules:
    client: Client
    cache: Cache
    subjects: Subjects
    now: Clock
    upstream: Upstream
    jobs: RunJobs
    _refusals: dict[JobKey, CreateError] = field(default_factory=dict)

    async def run(self, key: JobKey) -> datetime | None:
        """Returns when to look again."""
        if not self.cache.knows_all_jobs():
            self.cache.wake_when_all_jobs_are_known(key)
            return None
        served = self.cache.served[key.kind]
        stored = self.cache.job(key) if served else None
        schedule = read_schedule(stored) if stored else None
        objection = await self._rehearse(schedule) if schedule else None
        decided = plan(schedule, self._seen(key, objection, []), self.now())
        if decided.confirm and served:
            await self.subjects.confirm(key, stored)
            pods = await self._read_afresh(key, schedule) if schedule else []
            if pruned := [job.metadata.uid for job in decided.deletes if job.result]:
                await self.cache.sweeps.cover(key.namespace, *pruned)
            decided = plan(schedule, self._seen(key, objection, pods), self.now())

        if schedule:
            await self._report(key, schedule, decided)
        else:
            self._refusals.pop(key, None)
        return decided.wake_time if await self._carry_out(key, decided) else self.now()

    @property
    def _kinds(self) -> set[str]:
        informers = self.cache.informers
        return {name for name in API_VERSIONS.keys() & informers if informers[name].synced.is_set()}

    def _seen(self, key: JobKey, objection: CreateError | None, pods: list[Pod]) -> Observed:
        jobs = self.jobs.of(key)
        awaited = {
            job.metadata.uid
            for job in jobs
            if job.result and self.upstream.is_awaited(job.kind, key.namespace, job.metadata.name)
        }
        return Observed(jobs, awaited, self._kinds, pods, objection, self._refusals.get(key))

    async def _rehearse(self, schedule: Schedule) -> CreateError | None:
        """What the API server would say to a run, so that nobody learns it at the tick."""
        if is_checked(schedule) or fault_of(schedule, self._kinds):
            return None
        for body in schedule.jobs(schedule.run_at(SOME_TICK), SOME_TICK):
            try:
                resource, namespace = self._resource(body["kind"]), schedule.metadata.namespace
                await self.client.create(resource, namespace, body, _STRICT | {"dryRun": "All"})
            except ApiError as error:
                return _refusal(body, error, self.now())
        return None

    async def _read_afresh(self, key: JobKey, schedule: Schedule) -> list[Pod]:
        selector = f"{labels.SCHEDULED_JOB}={key.name}"
        kinds = {step.kind for step in schedule.steps} | {job.kind for job in self.jobs.of(key)}
        for kind in sorted(kinds & self._kinds):
            async for page in self.client.pages(self._resource(kind), key.namespace, selector):
                for item in page.items:
                    self.cache.informers[kind].assume(item)
        if schedule.spec.concurrency_policy == "Allow":
            return []
        alive = "status.phase!=Succeeded,status.phase!=Failed"
        pods = await self.client.list_all(PODS, key.namespace, selector, alive)
        return msgspec.convert(pods, list[Pod])

    async def _report(self, key: JobKey, schedule: Schedule, decided: Plan) -> None:
        metadata = schedule.metadata
        if decided.status:
            await self.subjects.write_status(key, metadata, msgspec.to_builtins(decided.status))
        for event in decided.events:
            log.info(event.message, reason=event.reason)
            self.subjects.tell(key, metadata.uid, event.reason, event.message, event.warning)

    async def _carry_out(self, key: JobKey, decided: Plan) -> bool:
        """Returns False if a job was refused, which the next pass has to deal with."""
        writes = Writes(self.client, self.cache)
        for job in decided.releases:
            await writes.patch(job.kind, job.metadata, without_finalizer(job.metadata), "merge")
        for job in decided.deletes:
            await writes.delete(job.kind, job.metadata)
        for body in decided.creates:
            try:
                await writes.create(body, _STRICT)
            except ApiError as error:
                self._refusals[key] = _refusal(body, error, self.now(), self._refusals.get(key))
                return False
        return True

    def _resource(self, kind: str) -> Resource:
        return self.cache.informers[kind].resource


def _refusal(
    body: Json, error: ApiError, now: datetime, before: CreateError | None = None
) -> CreateError:
    ref = body["kind"], body["metadata"]["name"]
    times = before.times + 1 if before and before.ref == ref else 1
    return CreateError(ref, str(error), now, times, error.failed_validation)
