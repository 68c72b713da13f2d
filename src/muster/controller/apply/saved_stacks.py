"""Saving a job's grouped stacks in a ConfigMap."""

import asyncio

import msgspec

from muster.controller.apply import config_maps
from muster.kube.client import Client
from muster.kube.errors import KubeError
from muster.plan.actions import SaveStacks

WRITE_SECONDS = 4  # The job's restart waits for the write.


async def save(client: Client, namespace: str, action: SaveStacks) -> str | None:
    """Save the stacks if that is quick, or else return why the ConfigMap could not take them."""
    data = {action.key: msgspec.json.encode(action.stacks).decode()}
    try:
        async with asyncio.timeout(WRITE_SECONDS):
            stored = await config_maps.read(client, namespace, action.config_map)
            data = (stored or {}).get("data", {}) | data
            await config_maps.write(client, namespace, action.config_map, stored, data)
    except (KubeError, TimeoutError) as error:
        return str(error) or "it took too long"
    return None
