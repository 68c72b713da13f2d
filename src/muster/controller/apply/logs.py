"""Reading pods' logs, to save the end of a failed container's log and to detect stalls."""

import asyncio
from datetime import datetime

import structlog

from muster.kube.client import Client
from muster.kube.errors import KubeError
from muster.kube.logs import last_line_time
from muster.kube.resources import CONFIG_MAPS
from muster.plan.actions import CheckLogs, SaveLog
from muster.plan.observed import LogActivity

log = structlog.get_logger()

SAVED_BYTES = 64 * 1024
SAVE_SECONDS = 2
LOGS_AT_ONCE = 16


async def save(client: Client, namespace: str, action: SaveLog) -> None:
    """Save a log if that is quick: a restart waits for this, and the pod's node may be dead."""
    try:
        async with asyncio.timeout(SAVE_SECONDS):
            await _save(client, namespace, action)
    except (KubeError, TimeoutError) as error:
        log.info("cannot save a log", pod=action.pod, error=str(error) or "it took too long")


async def _save(client: Client, namespace: str, action: SaveLog) -> None:
    ours = action.config_map["metadata"]
    stored = await client.get(CONFIG_MAPS, namespace, ours["name"])
    if stored and stored["metadata"].get("ownerReferences") != ours["ownerReferences"]:
        raise KubeError(f"the ConfigMap {ours['name']} is not this job's")
    data = {k: text for k, text in (stored or {}).get("data", {}).items() if k in action.keep}
    if action.key in data:
        return
    data[action.key] = await _tail(client, namespace, action)
    if stored:
        await client.replace(CONFIG_MAPS, namespace, ours["name"], stored | {"data": data})
    else:
        await client.create(CONFIG_MAPS, namespace, action.config_map | {"data": data})


async def _tail(client: Client, namespace: str, action: SaveLog) -> str:
    # The server can count back from the end only in lines; `limitBytes` keeps the beginning.
    query = {
        "container": action.container,
        "previous": str(action.previous).lower(),
        "tailLines": str(SAVED_BYTES // 8),
    }
    tail = b""
    async for chunk in client.log(namespace, action.pod, query):
        tail = (tail + chunk)[-SAVED_BYTES:]
    return tail.decode(errors="ignore")


async def check(client: Client, namespace: str, action: CheckLogs, began: datetime) -> LogActivity:
    """Read a few logs at a time, and stop at the first recent line or unreadable log."""
    times, complete = list[datetime](), True
    for start in range(0, len(action.logs), LOGS_AT_ONCE):
        batch = action.logs[start : start + LOGS_AT_ONCE]
        reads = (last_line_time(client, namespace, pod, container) for pod, container in batch)
        for result in await asyncio.gather(*reads, return_exceptions=True):
            complete = complete and not isinstance(result, BaseException)
            times += [result] if isinstance(result, datetime) else []
        if not complete or any(time >= action.since for time in times):
            return LogActivity(began, max(times, default=None), complete=False)
    return LogActivity(began, max(times, default=None), complete=True)
