"""Saving the end of a container's log in a ConfigMap."""

import asyncio

import structlog

from muster.api.log_collectors import without_own_failure
from muster.api.supervision import log_of_attempt
from muster.controller.apply import config_maps
from muster.controller.workers import without_worker
from muster.kube.client import Client
from muster.kube.errors import KubeError
from muster.kube.logs import read_tail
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
    stored = await config_maps.read(client, namespace, action.config_map, action.keep or ())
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
        await config_maps.write(client, namespace, action.config_map, stored, data)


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
