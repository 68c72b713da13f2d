"""The API requests that each type of action stands for."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import assert_never

from muster.api.fields import Json
from muster.api.labels import FINALIZER, REPLICA_TYPE
from muster.api.objects import Metadata, StoredJob, without_finalizer
from muster.api.unknown_fields import unknown_fields
from muster.controller.apply import saved_logs, saved_stacks
from muster.controller.apply.log_checks import LogChecks
from muster.controller.apply.stack_reads import StackReads
from muster.controller.apply.writes import STRICT, WriteThrough
from muster.controller.cache.store import Cache
from muster.controller.clock import Clock
from muster.controller.keys import controller_name
from muster.controller.reconciler import ObjectKey
from muster.controller.telemetry.metrics import Metrics
from muster.kube.client import Client, PatchStyle
from muster.kube.errors import ApiError
from muster.kube.events import Recorder, Subject
from muster.plan.actions import (
    Action,
    AddMetadata,
    AnnotateJob,
    CheckLogs,
    Create,
    CreateRunJob,
    Delete,
    DeleteJob,
    DeleteRunJob,
    ReadStacks,
    RemoveFinalizer,
    RemoveRunJobFinalizer,
    SaveLog,
    SaveStacks,
    Stop,
    Update,
    UpdateStatus,
)
from muster.plan.observed import CreateError, Ref

# Creating or deleting an object of any other kind records an event only if it fails.
_KINDS_WITH_SUCCESS_EVENTS = ("Pod", "Service", "PodGroup", "Workload", "Job")


@dataclass(frozen=True)
class Handlers:
    """Carries out single actions on behalf of one job or schedule."""

    client: Client
    cache: Cache
    recorder: Recorder
    metrics: Metrics
    now: Clock
    log_checks: LogChecks
    stack_reads: StackReads
    key: ObjectKey
    owner: StoredJob | None
    """The job or schedule after its status was written, or None if it has been deleted."""
    refused_stops: list[Stop] = field(default_factory=list)
    """The API server did not let these pods be stopped, so they have yet to be deleted."""
    _typos_by_role: dict[str, bool] = field(default_factory=dict)

    @cached_property
    def _writes(self) -> WriteThrough:
        return WriteThrough(self.client, self.cache)

    async def handle(self, action: Action) -> None:
        match action:
            case Create():
                await self._create(action)
            case Update(kind, target, fields):
                metadata = fields.get("metadata", {}) | {"uid": target.uid}
                await self._patch(kind, target, fields, metadata, "merge")
            case UpdateStatus(kind, target, status):
                body = {"metadata": _if_unchanged(target), "status": status}
                await self._writes.patch(kind, target, body, "merge", "status")
            case AddMetadata(kind, target, additions):
                await self._patch(kind, target, {}, additions | _if_unchanged(target))
                if kind == "Pod" and "ownerReferences" in additions:
                    self.record_event("AdoptedPod", f"adopted {target.name}, which had no owner")
            case RemoveFinalizer(target):
                await self._remove_finalizer(target)
            case Stop():
                await self._stop(action)
            case Delete():
                await self._delete(action)
            case DeleteJob():
                await self._delete_job()
            case AnnotateJob(annotations):
                assert self.owner
                changes = {"annotations": annotations} | _if_unchanged(self.owner.metadata)
                await self._patch(self.key.kind, self.owner.metadata, {}, changes, "merge")
            case SaveLog():
                await self._save_log(action)
            case CheckLogs():
                self.log_checks.start(self.key, action)
            case ReadStacks():
                self.stack_reads.start(self.key, action)
            case SaveStacks():
                await self._save_stacks(action)
            case CreateRunJob(body):
                await self._writes.create(body, STRICT)
            case DeleteRunJob(kind, target):
                await self._writes.delete(kind, target)
            case RemoveRunJobFinalizer(kind, target):
                await self._writes.patch(kind, target, without_finalizer(target), "merge")
            case _:
                assert_never(action)

    def record_event(self, reason: str, message: str, warning: bool = False) -> None:
        if self.owner:
            key, uid = self.key, self.owner.metadata.uid
            resource = self.cache.informers[key.kind].resource
            subject = Subject(resource, key.namespace, key.name, uid, controller_name(key))
            self.recorder.record(subject, reason, message, warning)

    def record_create_error(self, action: Action, error: ApiError) -> None:
        """Keep a refused create for the next plan, which reports it and decides when to retry.

        A job's backoff grows with each refusal. A schedule's starts again for each of its jobs.
        """
        assert isinstance(action, Create | CreateRunJob)

        def following(previous: CreateError | None) -> CreateError:
            times = previous.times + 1 if previous else 1
            return CreateError(action.ref, str(error), self.now(), times, error.failed_validation)

        if isinstance(action, Create):
            job_cache = self.cache.job_cache(self.key)
            job_cache.create_error = following(job_cache.create_error)
            self.record_event(f"FailedCreate{action.ref[0]}", str(error), warning=True)
        else:
            errors = self.cache.schedule_create_errors
            last = errors.get(self.key)
            errors[self.key] = following(last if last and last.ref == action.ref else None)

    def mark_unverified(self, refs: Iterable[Ref]) -> None:
        self.cache.job_cache(self.key).unverified.update(refs)

    async def _create(self, action: Create) -> None:
        (kind, name), job_cache = action.ref, self.cache.job_cache(self.key)
        # The object may exist after any error. A write whose response is lost may have succeeded,
        # and a full quota refuses a create before the server checks whether the name is taken.
        job_cache.unverified.add(action.ref)
        body = action.build()
        await self._writes.create(body, STRICT if self._may_have_typo(body) else None)
        if "ownerReferences" in body["metadata"]:  # No watch links any other to this job.
            job_cache.unverified.discard(action.ref)
        if job_cache.create_error and job_cache.create_error.ref == action.ref:
            job_cache.create_error = None
        self._record_success("Create", kind, name)

    def _may_have_typo(self, body: Json) -> bool:
        """The CRDs let any pod field through. Only the API server knows whether it is real."""
        if body["kind"] != "Pod":
            return False
        role = body["metadata"]["labels"][REPLICA_TYPE]
        if role not in self._typos_by_role:
            self._typos_by_role[role] = any(each.mistake for each in unknown_fields(body["spec"]))
        return self._typos_by_role[role]

    async def _save_log(self, action: SaveLog) -> None:
        if problem := await saved_logs.save(self.client, self.key.namespace, action):
            message = f"the log of {action.pod} cannot be saved: {problem}"
            self.record_event("FailedSaveLog", message, warning=True)

    async def _save_stacks(self, action: SaveStacks) -> None:
        if problem := await saved_stacks.save(self.client, self.key.namespace, action):
            message = f"the job's stacks cannot be saved: {problem}"
            self.record_event("FailedSaveStacks", message, warning=True)

    async def _patch(
        self,
        kind: str,
        target: Metadata,
        fields: Json,
        metadata: Json,
        style: PatchStyle = "strategic-merge",
    ) -> None:
        await self._writes.patch(kind, target, fields | {"metadata": metadata}, style)

    async def _remove_finalizer(self, pod: Metadata) -> None:
        changes: Json = {"$deleteFromPrimitiveList/finalizers": [FINALIZER], "uid": pod.uid}
        if pod.deleting and pod.finalizers == (FINALIZER,):
            # Tracking managed fields is a quarter of the server's work on a patch, and is of no
            # use for a pod that is about to disappear. This value clears them.
            changes["managedFields"] = [{}]
        await self._patch("Pod", pod, {}, changes)

    async def _stop(self, action: Stop) -> None:
        pod = action.target
        try:
            await self._patch("Pod", pod, {"spec": {"activeDeadlineSeconds": 1}}, {"uid": pod.uid})
        except ApiError as error:
            if error.code != 403 and not error.invalid:
                raise
            # A quota that is newer than the pod, or is on terminating pods, can refuse the change.
            message = f"{pod.name} is deleted, because it cannot be stopped: {error}"
            self.record_event("FailedStopPod", message, warning=True)
            self.refused_stops.append(action)

    async def _delete(self, action: Delete) -> None:
        kind, target = action.kind, action.target
        try:
            deleted = await self._writes.delete(kind, target, action.force, action.if_unchanged)
        except ApiError as error:
            self.record_event(f"FailedDelete{kind}", str(error), warning=True)
            raise
        if deleted:
            self._record_success("Delete", kind, target.name)
        elif action.if_unchanged:
            self.mark_unverified([(kind, target.name)])

    async def _delete_job(self) -> None:
        assert self.owner
        kind, job = self.key.kind, self.owner.metadata
        try:
            deleted = await self.client.delete(
                self.cache.informers[kind].resource,
                job.namespace,
                job.name,
                uid=job.uid,
                version=job.resource_version,
            )
        except ApiError as error:
            self.record_event("FailedDeleteJob", str(error), warning=True)
            raise
        if deleted:
            self._record_success("Delete", "Job", job.name)
            self.metrics.job_expired(self.key)

    def _record_success(self, verb: str, kind: str, name: str) -> None:
        if kind in _KINDS_WITH_SUCCESS_EVENTS:
            self.record_event(f"Successful{verb}{kind}", f"{verb.lower()}d {name}")


def _if_unchanged(target: Metadata) -> Json:
    return {"resourceVersion": target.resource_version}
