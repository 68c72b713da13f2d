"""Asking the operator where a job's ranks stand, and reading what it has saved of a stall."""

import asyncio
import uuid
from typing import Any

import msgspec

from muster.api import labels
from muster.api.stacks import ASKED_KEY, STALL_KEY, Stacks
from muster.client.errors import NotFoundError, NotLiveError
from muster.client.jobs.lookup import ClusterObject, pods_of, reread
from muster.kube.client import Client
from muster.kube.errors import KubeError
from muster.kube.resources import CONFIG_MAPS
from muster.model.job import Job
from muster.plan.objects.saved_stacks import config_map_name

PATIENCE_SECONDS = 60
LOOK_SECONDS = 0.25

_WHAT_TO_SET = "set runPolicy.supervise to true, and give the main container a command"


async def stacks(client: Client, found: ClusterObject, of_stall: bool = False) -> Stacks:
    job = found.job
    if of_stall or job.status.ending:
        return await _of_stall(client, found)
    pods = [pod for pod in await pods_of(client, job) if pod.running]
    if not job.policy.supervise or (
        pods and not any(labels.SUPERVISED in pod.metadata.annotations for pod in pods)
    ):
        raise KubeError(f"{found} is not supervised, so it has no stacks to show; {_WHAT_TO_SET}")
    if not pods:
        raise NotLiveError(f"{found} has no running pod; `muster why {job.name}` says why")
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            return await _ask(client, found)
    except TimeoutError:
        why = f"the operator has not answered within {PATIENCE_SECONDS} s"
        raise KubeError(f"{why}; `muster doctor` checks it") from None


async def _ask(client: Client, found: ClusterObject) -> Stacks:
    """If someone else asks meanwhile, the answer to their request is as good."""
    before = await _saved(client, found.job, ASKED_KEY)
    metadata = {"uid": found.metadata.uid, "annotations": {labels.STACKS: uuid.uuid4().hex}}
    await client.patch(*found.place, {"metadata": metadata})
    is_pending = True
    while is_pending:
        await asyncio.sleep(LOOK_SECONDS)
        found = await reread(client, found.identity)
        is_pending = labels.STACKS in found.metadata.annotations
    if (answer := await _saved(client, found.job, ASKED_KEY)) and answer != before:
        return answer
    if found.job.status.ending:
        return await _of_stall(client, found)
    raise KubeError(f"the operator could not save the stacks of {found}; its events say why")


async def _of_stall(client: Client, found: ClusterObject) -> Stacks:
    job = found.job
    if saved := await _saved(client, job, STALL_KEY):
        return saved
    if not job.policy.supervise:
        raise NotFoundError(f"{found} is not supervised, so it has no stacks; {_WHAT_TO_SET}")
    if any(each.reason == "Stalled" for each in job.status.failures):
        raise NotFoundError(f"the stacks of the stall of {found} were not saved")
    ended = f"has {job.status.ending.lower()}, and " if job.status.ending else ""
    raise NotFoundError(f"{found} {ended}has no saved stacks, which only a stall leaves")


async def _saved(client: Client, job: Job[Any], key: str) -> Stacks | None:
    """A ConfigMap that an earlier job of this name owns is about to be deleted."""
    stored = await client.get(CONFIG_MAPS, job.namespace, config_map_name(job)) or {}
    owners = stored.get("metadata", {}).get("ownerReferences", ())
    if any(each["uid"] != job.metadata.uid for each in owners):
        return None
    try:
        return msgspec.json.decode(stored.get("data", {}).get(key, ""), type=Stacks)
    except msgspec.MsgspecError:
        return None
