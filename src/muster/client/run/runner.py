"""Running jobs on the throwaway cluster of `muster run`, where nobody can fix a stuck job."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from copy import deepcopy
from dataclasses import replace

import msgspec

from muster.api import labels
from muster.api.pods import UNFINISHED, Pod
from muster.api.reasons import Reason
from muster.api.status import Status
from muster.client.logs.follower import Follower, Result, Update, open_watches
from muster.client.manifests import Manifest
from muster.client.submit.submission import submit
from muster.kube.client import Client
from muster.kube.resources import NAMESPACES, PODS

# On a shared cluster these reasons can clear up. Here they cannot, unless another job ends and
# makes room.
STUCK_REASONS = (
    "CreateContainerConfigError",
    Reason.FAILED_CREATE,
    "SchedulingGated",
    "Unschedulable",
    Reason.WAITING_FOR_QUOTA,
)
PERMANENT_REASON = "CreateContainerError"
STUCK_AFTER_SECONDS = 5
# Each job that waits for room gets a try: the others yield, their pods stop, and it has a minute.
TRY_SECONDS = 100
POLL_SECONDS = 0.5


@asynccontextmanager
async def running(
    client: Client, manifests: Sequence[Manifest], emit: Callable[[Update], None]
) -> AsyncIterator[Follower]:
    """Submit the jobs and follow their output.

    The caller must stop their pods before the block ends.
    """
    for name in {each.body["metadata"].get("namespace") for each in manifests} - {None, ""}:
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        await client.apply(NAMESPACES, None, name, namespace)
    submitted = await submit(client, [_without_cleanup(each) for each in manifests])
    jobs = [each for each in submitted if each.is_job]
    async with open_watches(client, jobs, emit) as follower:
        yield follower


async def results(client: Client, follower: Follower) -> list[Result]:
    """Wait until every job has finished or is stuck, and any pod that outlives its job is quiet."""
    await _until_ended_or_stuck(follower)
    if not follower.unfinished():
        async with asyncio.TaskGroup() as group:
            waits = (follower.wind_down(), _until_all_are_stopping(client))
            tasks = [group.create_task(wait) for wait in waits]
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
            for task in tasks:
                task.cancel()
    # Pods that are being stopped do not count as still running.
    if await _all_are_stopping(client):
        return [replace(result, still_running=[]) for result in follower.results()]
    return follower.results()


def _without_cleanup(manifest: Manifest) -> Manifest:
    """Turn off the TTL and pod clean-up, which could delete logs before they are read."""
    if not manifest.kind:
        return manifest
    copy = replace(manifest, body=deepcopy(manifest.body), warnings=[])
    spec = copy.body["spec"]
    for policy in (spec, spec.get("runPolicy", {})):
        policy.pop("ttlSecondsAfterFinished", None)
        if policy.get("cleanPodPolicy") == "All":
            policy["cleanPodPolicy"] = "Running"
    return copy


async def _until_ended_or_stuck(follower: Follower) -> None:
    last_progress = time.monotonic()
    while statuses := follower.unfinished():
        rivals = _rivals(statuses)
        reasons = {"Unschedulable" if each in rivals else each.reason for each in statuses}
        # A job that waits for others is as stuck as they are.
        reasons = reasons - {Reason.WAITING_FOR_DEPENDENCY, Reason.WAITING_FOR_TURN} or reasons
        if reasons == {PERMANENT_REASON}:
            return
        if reasons - {*STUCK_REASONS, PERMANENT_REASON}:
            await follower.activity()
            last_progress = time.monotonic()
        elif time.monotonic() - last_progress < STUCK_AFTER_SECONDS + len(rivals) * TRY_SECONDS:
            await follower.activity(within=POLL_SECONDS)
        else:
            return


def _rivals(statuses: Sequence[Status]) -> list[Status]:
    """The jobs that wait for room, if they may get it by yielding to one another."""
    waits = [wait for each in statuses if (wait := each.tracking.capacity_wait)]
    if len(waits) < 2 or not any(wait.may_yield for wait in waits):
        return []
    return [each for each in statuses if each.tracking.capacity_wait]


async def _until_all_are_stopping(client: Client) -> None:
    while not await _all_are_stopping(client):  # noqa: ASYNC110 (it asks another process)
        await asyncio.sleep(POLL_SECONDS)


async def _all_are_stopping(client: Client) -> bool:
    """True if some pods have not ended, and all of those are using their grace period."""
    pods = msgspec.convert(
        await client.list_all(PODS, None, labels.JOB_NAME, UNFINISHED), list[Pod]
    )
    return bool(pods) and all(pod.metadata.deleting or pod.stopping for pod in pods)
