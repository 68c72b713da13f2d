"""Running a schedule now. The operator makes the run, so that concurrencyPolicy holds."""

import asyncio
import uuid
from collections.abc import Callable

import msgspec

from muster.api import labels
from muster.client.jobs.lookup import RESOURCES
from muster.kinds.scheduled.schedule import digest, triggered_run
from muster.kinds.scheduled.spec import SCHEDULED, ScheduleStatus
from muster.kube.client import Client
from muster.kube.errors import KubeError

TIMEOUT_SECONDS = 30
_RESOURCE = RESOURCES[SCHEDULED.name]


async def trigger(client: Client, name: str, namespace: str = "") -> str:
    """Returns the name of the run, once the operator has taken it on."""
    namespace = namespace or client.namespace
    # A request that is there when the operator first sees a schedule would not be honoured.
    if not (await _status_when(client, namespace, name, lambda status: status.reason)).reason:
        raise KubeError(f"no operator has looked at {SCHEDULED.name} {name}; is one running?")
    request = str(uuid.uuid4())
    asked = digest(request)
    annotations = {labels.TRIGGER: request}
    await client.patch(_RESOURCE, namespace, name, {"metadata": {"annotations": annotations}})
    status = await _status_when(
        client, namespace, name, lambda status: status.tracking.trigger == asked
    )
    run = triggered_run(name, asked)
    if status.tracking.trigger != asked:
        cause = status.message if run in status.message else "is an operator running?"
        raise KubeError(f"{run} has not started yet, and may still: {cause}")
    if refusal := status.tracking.trigger_refusal:
        raise KubeError(f"no run was started: {refusal}")
    return run


async def _status_when(
    client: Client, namespace: str, name: str, holds: Callable[[ScheduleStatus], object]
) -> ScheduleStatus:
    """Or as it is when patience runs out."""
    deadline = asyncio.get_running_loop().time() + TIMEOUT_SECONDS
    while stored := await client.get(_RESOURCE, namespace, name):
        status = msgspec.convert(stored.get("status", {}), ScheduleStatus)
        if holds(status) or asyncio.get_running_loop().time() > deadline:
            return status
        await asyncio.sleep(0.1)
    raise KubeError(f"there is no {SCHEDULED.name} {name} in the namespace {namespace}")
