"""Saving the end of a container's log in a ConfigMap."""

import asyncio

import structlog

from muster.api import labels
from muster.api.fields import Json
from muster.api.log_collectors import without_own_failure
from muster.api.supervision import log_of_attempt
from muster.controller.workers import without_worker
from muster.kube.client import Client
from muster.kube.errors import KubeError
from muster.kube.logs import read_tail
from muster.kube.resources import CONFIG_MAPS
from muster.plan.actions import SaveLog

log = structlog.get_logger()

SAVED_BYTES = 64 * 1024
MOST_LOGS = 12  # A ConfigMap holds 1 MiB.
# The job's restart waits for the read and then for the write, and the pod's node may be dead.
READ_SECONDS = 2
WRITE_SECONDS = 2


async def save(client: Client, namespace: str, action: SaveLog) -> str | None:
    """Save a log if that is quick, or else return why the ConfigMap could not take it.

    The pod is deleted afterwards in any case.
    """
    try:
        await _save(client, namespace, action)
    except (KubeError, TimeoutError) as error:
        return str(error) or "it took too long"
    return None


async def _save(client: Client, namespace: str, action: SaveLog) -> None:
    ours = action.config_map["metadata"]
    stored = await client.get(CONFIG_MAPS, namespace, ours["name"])
    if stored and not _is_the_jobs(stored, action):
        raise KubeError(f"the ConfigMap {ours['name']} is not this job's")
    data = (stored or {}).get("data", {})
    data = {key: text for key, text in data.items() if action.keep is None or key in action.keep}
    if action.key in data or len(data) >= MOST_LOGS:
        return
    try:
        async with without_worker(), asyncio.timeout(READ_SECONDS):
            data[action.key] = await _read(client, namespace, action)
    except (KubeError, TimeoutError) as error:  # This is to be expected of a node that is down.
        log.info("cannot save a log", pod=action.pod, error=str(error) or "it took too long")
        return
    async with asyncio.timeout(WRITE_SECONDS):
        if stored:
            changes = {"metadata": stored["metadata"] | ours, "data": data}
            await client.replace(CONFIG_MAPS, namespace, ours["name"], stored | changes)
        else:
            await client.create(CONFIG_MAPS, namespace, action.config_map | {"data": data})


def _is_the_jobs(stored: Json, action: SaveLog) -> bool:
    metadata = stored["metadata"]
    if owners := metadata.get("ownerReferences"):
        return bool(owners == action.config_map["metadata"]["ownerReferences"])
    # A restore from a backup takes the owner away.
    has_our_logs = not stored.get("data", {}).keys().isdisjoint(action.keep or ())
    return has_our_logs or labels.VELERO_RESTORE in metadata.get("labels", {})


async def _read(client: Client, namespace: str, action: SaveLog) -> str:
    """Return the end of the container's log, followed by the end of each collector's."""
    pod = client, namespace, action.pod
    tails = [await read_tail(*pod, action.container, SAVED_BYTES, previous=action.previous)]
    if action.attempt is not None:
        tails[0] = log_of_attempt(tails[0], action.attempt)
    for name in action.collectors:
        tails.append(without_own_failure(await read_tail(*pod, name, SAVED_BYTES)))
    tails = [tail for tail in tails if tail]
    return b"".join(tail[-SAVED_BYTES // len(tails) :] for tail in tails).decode(errors="ignore")
