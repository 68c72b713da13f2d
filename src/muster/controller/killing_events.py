"""The `Killing` events, which a kubelet records for each running container that it stops."""

import re

import msgspec
import structlog

from muster.api.objects import View
from muster.kube.client import Client
from muster.kube.errors import ApiError
from muster.kube.resources import EVENTS
from muster.plan.seen import KillingEvents

log = structlog.get_logger()

# A container that fails a probe gets an event with the same reason, and another message.
_STOPPING = re.compile(r"Stopping container (\S+)$")


class _Subject(View, frozen=True):
    uid: str = ""


class Event(View, frozen=True):
    involved_object: _Subject = _Subject()
    message: str = ""

    @property
    def stopped_container(self) -> tuple[str, str] | None:
        match = _STOPPING.search(self.message)
        return (self.involved_object.uid, match[1]) if match else None


async def read(client: Client, namespace: str) -> KillingEvents:
    """One list serves all of a job's pods: the server goes through every event in any case."""
    containers = set[tuple[str, str]]()
    try:
        async for page in client.pages(EVENTS, namespace, fields="reason=Killing"):
            events = (msgspec.json.decode(item, type=Event) for item in page.items)
            containers.update(filter(None, (event.stopped_container for event in events)))
    except ApiError as error:
        if error.code != 403:
            raise
        log.warning("no right to list events, so a pod that was deleted as it ended runs again")
        return KillingEvents(readable=False)
    return KillingEvents(containers)
