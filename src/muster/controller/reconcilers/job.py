"""One pass over one job: gather what is known, plan, write the status, and act."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Any

import structlog

from muster.api import labels
from muster.api.dependencies import Dependency, DependencyStatus
from muster.api.objects import Object
from muster.api.pods import Pod
from muster.api.settings import Settings
from muster.controller.apply.applier import Effects
from muster.controller.apply.status import Subjects
from muster.controller.cache.nodes import Nodes
from muster.controller.cache.store import Cache
from muster.controller.clock import Clock
from muster.controller.dependencies.resolver import Upstream
from muster.controller.keys import JobKey, key_of
from muster.controller.reconcilers import killing_events
from muster.controller.telemetry.metrics import Metrics
from muster.kinds.registry import KINDS
from muster.kube.client import Client
from muster.kube.resources import PODS
from muster.model.job import Job
from muster.model.reading import read_job
from muster.plan.actions import DeleteJob
from muster.plan.observed import KillingEvents, Observed, Ref
from muster.plan.reconcile import plan

log = structlog.get_logger()


@dataclass(frozen=True)
class Passes:
    client: Client
    cache: Cache
    subjects: Subjects
    now: Clock
    upstream: Upstream
    metrics: Metrics
    settings: Settings
    nodes: Nodes

    async def run(self, key: JobKey) -> datetime | None:
        """Returns when to look again. For a kind that is not served, only let go of its pods."""
        served, half_blind = self.cache.served[key.kind], not self.cache.knows_all_jobs()
        outsiders = await self._settle_doubts(key)
        stored = self.cache.job(key) if served else None
        job = read_job(KINDS[key.kind], stored, self.settings) if stored else None
        upstream = await self.upstream.sightings(key, job) if job else {}
        look = partial(self._seen, key, job, outsiders, upstream)
        seen = look()
        if half_blind and (upstream or seen.awaited):  # Some kind's jobs are yet to be listed.
            self.cache.wake_when_all_jobs_are_known(key)
        decided = plan(job, seen, self.now())
        if decided.needs_killing_events:
            seen = look(await killing_events.read(self.client, key.namespace))
            decided = plan(job, seen, self.now())
        if job and decided.needs_every_pod:
            await self._read_pods(job)
            seen = look(seen.killing_events)
            decided = plan(job, seen, self.now())
        uid = job.metadata.uid if job else ""
        too_soon = DeleteJob() in decided.actions and not self.cache.sweeps.covers(uid)
        if too_soon:  # A dependent may exist that its watch has yet to show. Look, and come again.
            decided = plan(job, replace(seen, awaited=True), self.now())

        if job and (status := decided.status):
            stored = await self.subjects.write_status(key, job.metadata, status.to_json())
            self.metrics.status_changed(job, status)
            if status.reason != job.status.reason:
                log.info(status.message, reason=status.reason)
        elif decided.confirm and served:
            await self.subjects.confirm(key, stored)
        effects = Effects(
            self.client, self.cache, self.subjects, self.now, self.metrics, key, stored
        )
        again = await effects.carry_out(decided)
        if too_soon:
            await self.cache.sweeps.cover(key.namespace, uid)

        if not job or (decided.status or job.status).ending:
            self.cache.dossier(key).doubts -= outsiders.keys()
            self.cache.tidy(key)
        return self.now() if again or too_soon else decided.wake_time

    async def _settle_doubts(self, key: JobKey) -> dict[Ref, Object]:
        """Read doubtful names from the server. Returns what the watches will not show this job."""
        dossier, outsiders = self.cache.dossier(key), {}
        for ref in sorted(dossier.doubts):
            kind, name = ref
            resource = self.cache.informers[kind].resource
            answer = await self.client.raw.get(resource, key.namespace, name)
            found = self.cache.take_in(kind, answer) if answer else None
            if found is None or ref in dossier:
                dossier.doubts.discard(ref)
            else:
                outsiders[ref] = found
        return outsiders

    async def _read_pods(self, job: Job[Any]) -> None:
        """A new leader's cache may never have heard of a pod that the last leader made."""
        async for page in self.client.pages(PODS, job.namespace, f"{labels.JOB_NAME}={job.name}"):
            for item in page.items:
                self.cache.take_in(PODS.kind, item)

    def _seen(
        self,
        key: JobKey,
        job: Job[Any] | None,
        outsiders: dict[Ref, Object],
        upstream: Mapping[Dependency, DependencyStatus | str],
        events: KillingEvents | None = None,
    ) -> Observed:
        dossier, pods, objects = self.cache.dossier(key), [], {}
        for ref, found in (outsiders | dossier.objects).items():
            if isinstance(found, Pod) and key_of(found) in (key, None):
                pods.append(found)
            else:
                objects[ref] = found
        expires = job is not None and job.policy.ttl_seconds_after_finished is not None
        return Observed(
            pods,
            objects,
            dossier.at_deletion,
            self.nodes.unready,
            dossier.refusal,
            dossier.log_activity,
            dossier.finalized,
            upstream,
            cycle=self.upstream.cycle(key) if upstream else (),
            awaited=expires and self.upstream.is_awaited(*key),
            nodes_shutting_down=self.nodes.shutting_down,
            killing_events=events,
        )
