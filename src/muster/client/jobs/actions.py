"""Suspending, resuming, restarting and deleting a job or schedule."""

import uuid
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from muster.api import labels
from muster.api.fields import Json
from muster.client.errors import NotFoundError, NotLiveError, with_remedy
from muster.client.jobs.kueue import workload_of
from muster.client.jobs.lookup import ClusterObject, Identity, reread
from muster.kinds.scheduled.schedule import Schedule
from muster.kube.client import Client
from muster.kube.dry_run import DryRun
from muster.kube.errors import ApiError, KubeError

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
    if workload := await workload_of(client, found):  # Kueue would undo a change to the job.
        place = workload.resource, parsed.namespace, workload.body["metadata"]["name"]
        await client.patch(*place, {"spec": {"active": not suspend}})
        return workload.active == suspend
    if parsed.kind.roles_field:
        await _patch(client, found, {"spec": {"runPolicy": {"suspend": suspend}}})
    else:
        await _patch(client, found, {"spec": {"suspend": suspend, "runPolicy": {"suspend": False}}})
    return bool(parsed.policy.suspend) != suspend


async def restart(client: Client, found: ClusterObject) -> None:
    _refuse_if_finished(found)
    if found.job.policy.suspend or not found.job.status.start_time:
        raise NotLiveError(f"{found} is not running, so there is nothing to restart")
    await _patch(client, found, {}, annotations={labels.RESTART: str(uuid.uuid4())})


async def delete(client: Client, found: ClusterObject) -> None:
    await client.delete(*found.place, uid=found.metadata.uid)


def _refuse_if_finished(found: ClusterObject) -> None:
    if ending := found.job.status.ending:
        raise NotLiveError(f"{found} has {ending.lower()}; `muster rerun` runs a copy")


async def _patch(client: Client, found: ClusterObject, fields: Json, **metadata: object) -> None:
    await client.patch(*found.place, fields | {"metadata": {"uid": found.metadata.uid, **metadata}})
