"""Suspending, resuming, restarting and deleting a job or schedule."""

import uuid
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any

from muster.api import kueue, labels
from muster.api.fields import Json
from muster.api.kueue import Workload
from muster.client.errors import NotFoundError, NotLiveError, with_remedy
from muster.client.jobs.kueue import workload_of, workloads_in
from muster.client.jobs.lookup import ClusterObject, Identity, reread
from muster.install.kueue_api import kueue_version, workloads
from muster.kinds.scheduled.schedule import Schedule
from muster.kube.client import Client
from muster.kube.dry_run import DryRun
from muster.kube.errors import ApiError, KubeError
from muster.kube.resources import Resource
from muster.model.job import Job

Action = Callable[[Client, ClusterObject], Awaitable[object]]


async def check_all(client: Client, action: Action, jobs: Sequence[Identity]) -> None:
    """Try an action on each job in a dry run, and raise one error for all that are refused.

    A job that has finished or been deleted is not an error here, as that can happen at any moment.
    """
    errors = []
    for job in jobs:
        try:
            with suppress(NotLiveError, NotFoundError):
                await action(DryRun(client), await reread(client, job))
        except ApiError as error:
            errors.append(f"{job}: {with_remedy(error)}")
    if errors:
        raise KubeError("\n".join([*errors, "nothing was changed"]))


async def set_suspended(client: Client, found: ClusterObject, suspend: bool) -> bool:
    """Suspend or resume a job or schedule. Returns False if it was in that state already."""
    parsed = found.parsed
    if isinstance(parsed, Schedule):
        await _patch(client, found, {"spec": {"suspend": suspend}})
        return bool(parsed.spec.suspend) != suspend
    _refuse_if_finished(found)
    if _may_concern_workload(parsed, suspend):
        version = await kueue_version(client)
        workload = workload_of(
            found.metadata, await workloads_in(client, version, parsed.namespace)
        )
        # Kueue's integration would undo a change to the job, so its Workload is changed instead.
        if workload and (not workload.is_ours or (workload.is_deactivated and not suspend)):
            return await _set_deactivated(client, workloads(version), parsed, workload, suspend)
        if version and not workload and parsed.status.tracking.queued_by == "Kueue":
            raise KubeError(f"Kueue has not made the Workload of {found} yet; try again")
    if parsed.kind.roles_field:
        await _patch(client, found, {"spec": {"runPolicy": {"suspend": suspend}}})
    else:
        await _patch(client, found, {"spec": {"suspend": suspend, "runPolicy": {"suspend": False}}})
    return bool(parsed.policy.suspend) != suspend


def _may_concern_workload(job: Job[Any], suspend: bool) -> bool:
    """False if `suspend` in the spec settles it, so that no right on Workloads is needed."""
    queued_by = job.status.tracking.queued_by
    if queued_by == "Muster":
        return not suspend and not job.policy.suspend  # The Workload may have been deactivated.
    return queued_by != "Nobody" and bool(kueue.queue_of(job.metadata.labels))


async def _set_deactivated(
    client: Client, resource: Resource, job: Job[Any], workload: Workload, deactivated: bool
) -> bool:
    """Returns False if the Workload was in that state already.

    Kueue's integration must not give quota to a job that waits for other jobs. So such a job is
    resumed by marking its Workload as held, and the operator activates that when the wait is over.
    """
    if workload.is_deactivated == deactivated:
        return False
    may_wait = job.policy.run_after or job.policy.concurrency
    held = not deactivated and may_wait and job.status.tracking.queued_by == "Kueue"
    metadata = {"uid": workload.metadata.uid, "annotations": {kueue.HELD: "true" if held else None}}
    changes = {"metadata": metadata, "spec": {"active": not (deactivated or held)}}
    await client.patch(resource, job.namespace, workload.metadata.name, changes)
    return True


async def restart(client: Client, found: ClusterObject, pods: bool = False) -> None:
    _refuse_if_finished(found)
    if found.job.policy.suspend or not found.job.status.start_time:
        raise NotLiveError(f"{found} is not running, so there is nothing to restart")
    request = f"{labels.NEW_PODS if pods else ''}{uuid.uuid4()}"
    await _patch(client, found, {}, annotations={labels.RESTART: request})


async def delete(client: Client, found: ClusterObject) -> None:
    await client.delete(*found.place, uid=found.metadata.uid)


def _refuse_if_finished(found: ClusterObject) -> None:
    if ending := found.job.status.ending:
        raise NotLiveError(f"{found} has {ending.lower()}; `muster rerun` runs a copy")


async def _patch(client: Client, found: ClusterObject, fields: Json, **metadata: object) -> None:
    await client.patch(*found.place, fields | {"metadata": {"uid": found.metadata.uid, **metadata}})
