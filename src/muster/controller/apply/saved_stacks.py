"""Saving a job's grouped stacks in a ConfigMap."""

import asyncio

import msgspec

from muster.api import labels
from muster.api.fields import Json
from muster.kube.client import Client
from muster.kube.errors import KubeError
from muster.kube.resources import CONFIG_MAPS
from muster.plan.actions import SaveStacks

WRITE_SECONDS = 4  # The job's restart waits for the write.


async def save(client: Client, namespace: str, action: SaveStacks) -> str | None:
    """Save the stacks if that is quick, or else return why the ConfigMap could not take them."""
    ours = action.config_map["metadata"]
    data = {action.key: msgspec.json.encode(action.stacks).decode()}
    try:
        async with asyncio.timeout(WRITE_SECONDS):
            if (stored := await client.get(CONFIG_MAPS, namespace, ours["name"])) is None:
                await client.create(CONFIG_MAPS, namespace, action.config_map | {"data": data})
            elif _is_the_jobs(stored["metadata"], ours):
                data = stored.get("data", {}) | data
                changes = {"metadata": stored["metadata"] | ours, "data": data}
                await client.replace(CONFIG_MAPS, namespace, ours["name"], stored | changes)
            else:
                return f"the ConfigMap {ours['name']} is not this job's"
    except (KubeError, TimeoutError) as error:
        return str(error) or "it took too long"
    return None


def _is_the_jobs(stored: Json, ours: Json) -> bool:
    if owners := stored.get("ownerReferences"):
        return bool(owners == ours["ownerReferences"])
    return labels.VELERO_RESTORE in stored.get("labels", {})  # A restore takes the owner away.
