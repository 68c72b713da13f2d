"""Carrying out a plan's actions, once its status is safe."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import assert_never

from muster.api.fields import Json
from muster.api.labels import FINALIZER
from muster.api.objects import Metadata, StoredJob
from muster.controller.apply import logs
from muster.controller.apply.status import Subjects
from muster.controller.apply.writes import Writes
from muster.controller.cache.store import Cache
from muster.controller.clock import Clock
from muster.controller.keys import JobKey
from muster.controller.telemetry.metrics import Metrics
from muster.kube.client import Client, PatchStyle
from muster.kube.errors import ApiError, KubeError
from muster.plan.actions import (
    Action,
    AddMetadata,
    AnnotateJob,
    CheckLogs,
    Create,
    Delete,
    DeleteJob,
    Plan,
    RemoveFinalizer,
    SaveLog,
    Stop,
    Update,
)
from muster.plan.observed import CreateError

# Fewer than the client allows in flight, so that one wide job leaves room for the others.
MOST_AT_ONCE = 24
# Others come and go without a word, unless that fails.
_ANNOUNCED = ("Pod", "Service", "PodGroup", "Job")


@dataclass(frozen=True)
class Effects:
    client: Client
    cache: Cache
    subjects: Subjects
    now: Clock
    metrics: Metrics
    key: JobKey
    job: StoredJob | None

    @cached_property
    def writes(self) -> Writes:
        return Writes(self.client, self.cache)

    async def carry_out(self, plan: Plan) -> bool:
        """Returns whether something was learnt that calls for another pass at once.

        One action that fails keeps no other from being tried. Its error is raised at the end.
        """
        for event in plan.events:
            self._tell(event.reason, event.message, event.warning)
        dossier = self.cache.dossier(self.key)
        before = dossier.refusal, dossier.log_activity

        # A log must be read while its pod exists, and a pod is told to end before it is released.
        errors = []
        for stage in (
            SaveLog,
            AddMetadata | Update | Stop | Delete,
            RemoveFinalizer,
            CheckLogs | DeleteJob | AnnotateJob,
        ):
            if actions := [action for action in plan.actions if isinstance(action, stage)]:
                errors += await _all(self._do, actions, until_failure=False)
        creates = [each for each in plan.actions if isinstance(each, Create)]
        # The first few go ahead, so that a bad template costs a few calls and not a thousand.
        for batch in filter(None, (creates[:1], creates[1:3], creates[3:])):
            if failed := await _all(self._do, batch, until_failure=True):
                errors += [] if self._refused(*failed[0]) else failed
                self._doubt_all_after_conflict(creates, failed[0][1])
                break
        if errors:
            raise errors[0][1]
        return before != (dossier.refusal, dossier.log_activity)

    async def _do(self, action: Action) -> None:
        match action:
            case Create():
                await self._create(action)
            case Update(kind, target, fields):
                await self._patch(kind, target, fields, {"uid": target.uid}, "merge")
            case AddMetadata(kind, target, additions):
                await self._patch(kind, target, {}, additions | _unchanged(target))
            case RemoveFinalizer(target):
                await self._release(target)
            case Stop(target):
                await self._stop(target)
            case Delete(kind, target, force):
                await self._delete(kind, target, force)
            case DeleteJob():
                await self._delete_job()
            case AnnotateJob(annotations):
                assert self.job
                changes = {"annotations": annotations} | _unchanged(self.job.metadata)
                await self._patch(self.key.kind, self.job.metadata, {}, changes, "merge")
            case SaveLog():
                await logs.save(self.client, self.key.namespace, action)
            case CheckLogs():
                log_activity = await logs.listen(
                    self.client, self.key.namespace, action, self.now()
                )
                self.cache.dossier(self.key).log_activity = log_activity
            case _:
                assert_never(action)

    async def _create(self, action: Create) -> None:
        (kind, name), dossier = action.ref, self.cache.dossier(self.key)
        # Noted first: a write whose answer is lost may have landed, and at a full quota even a
        # name that is taken is refused as if it were free.
        dossier.doubts.add(action.ref)
        await self.writes.create(action.body)
        dossier.doubts.discard(action.ref)
        if dossier.refusal and dossier.refusal.ref == action.ref:
            dossier.refusal = None
        self._tell_of_success("Create", kind, name)

    def _doubt_all_after_conflict(self, creates: Sequence[Create], error: KubeError) -> None:
        """A cache that lacks one of the job's objects probably lacks the others too.

        The next pass reads them all, so that it does not judge one rank without its peers.
        """
        if isinstance(error, ApiError) and error.conflict:
            self.cache.dossier(self.key).doubts.update(each.ref for each in creates)

    def _refused(self, action: Action, error: KubeError) -> bool:
        """Hand a refusal to the next pass, which puts it in the status and sets the pace."""
        if not isinstance(action, Create) or not isinstance(error, ApiError) or error.conflict:
            return False
        dossier = self.cache.dossier(self.key)
        times = dossier.refusal.times + 1 if dossier.refusal else 1
        permanent = error.failed_validation
        dossier.refusal = CreateError(action.ref, str(error), self.now(), times, permanent)
        self._tell(f"FailedCreate{action.ref[0]}", str(error), warning=True)
        return True

    async def _patch(
        self,
        kind: str,
        target: Metadata,
        fields: Json,
        metadata: Json,
        style: PatchStyle = "strategic-merge",
    ) -> None:
        await self.writes.patch(kind, target, fields | {"metadata": metadata}, style)

    async def _release(self, pod: Metadata) -> None:
        changes: Json = {"$deleteFromPrimitiveList/finalizers": [FINALIZER], "uid": pod.uid}
        if pod.deleting and pod.finalizers == (FINALIZER,):
            # This clears the record of who wrote which field, which is a quarter of the server's
            # work on a patch, and of no use in a pod that is going.
            changes["managedFields"] = [{}]
        await self._patch("Pod", pod, {}, changes)

    async def _stop(self, pod: Metadata) -> None:
        try:
            await self._patch("Pod", pod, {"spec": {"activeDeadlineSeconds": 1}}, {"uid": pod.uid})
        except ApiError as error:
            if error.code != 403 and not error.invalid:
                raise
            await self._delete("Pod", pod)  # A quota on terminating pods can refuse the deadline.

    async def _delete(self, kind: str, target: Metadata, force: bool = False) -> None:
        try:
            deleted = await self.writes.delete(kind, target, force)
        except ApiError as error:
            self._tell(f"FailedDelete{kind}", str(error), warning=True)
            raise
        if deleted:
            self._tell_of_success("Delete", kind, target.name)

    async def _delete_job(self) -> None:
        assert self.job
        kind, job = self.key.kind, self.job.metadata
        try:
            deleted = await self.client.delete(
                self.cache.informers[kind].resource,
                job.namespace,
                job.name,
                uid=job.uid,
                version=job.resource_version,
            )
        except ApiError as error:
            self._tell("FailedDeleteJob", str(error), warning=True)
            raise
        if deleted:
            self._tell_of_success("Delete", "Job", job.name)
            self.metrics.job_expired(self.key)

    def _tell_of_success(self, verb: str, kind: str, name: str) -> None:
        if kind in _ANNOUNCED:
            self._tell(f"Successful{verb}{kind}", f"{verb.lower()}d {name}")

    def _tell(self, reason: str, message: str, warning: bool = False) -> None:
        if self.job:
            self.subjects.tell(self.key, self.job.metadata.uid, reason, message, warning)


def _unchanged(target: Metadata) -> Json:
    return {"resourceVersion": target.resource_version}


async def _all(
    do: Callable[[Action], Awaitable[None]], actions: Sequence[Action], until_failure: bool
) -> list[tuple[Action, KubeError]]:
    """Do several at a time, in order. Whatever has begun is waited for."""
    waiting, failures = iter(enumerate(actions)), dict[int, KubeError]()

    async def work() -> None:
        for position, action in waiting:
            if failures and until_failure:
                return
            try:
                await do(action)
            except KubeError as error:
                failures[position] = error

    workers = (work() for _ in actions[:MOST_AT_ONCE])
    for bug in filter(None, await asyncio.gather(*workers, return_exceptions=True)):
        raise bug
    return [(actions[position], failures[position]) for position in sorted(failures)]
