"""The `Killing` events, which a kubelet records for each running container that it stops."""

import re
from collections.abc import Sequence

import structlog

from muster.api.objects import View
from muster.kube.client import Client
from muster.kube.errors import ApiError
from muster.kube.listing import each_of
from muster.kube.resources import EVENTS
from muster.plan.seen import KillingEvents

log = structlog.get_logger()

# Only the kubelet's message tells the two causes apart.
_STOPPED = re.compile(r"Stopping container (\S+)$")
_UNHEALTHY = re.compile(r"Container (\S+) failed (?:liveness|startup) probe")


class _Subject(View, frozen=True):
    uid: str = ""


class Event(View, frozen=True):
    involved_object: _Subject = _Subject()
    message: str = ""


async def read(client: Client, namespace: str) -> KillingEvents:
    """One list serves all of a job's pods: the server goes through every event in any case."""
    try:
        events = each_of(client, EVENTS, namespace, Event, fields="reason=Killing")
        return by_cause([event async for event in events])
    except ApiError as error:
        if error.code != 403:
            raise
        log.warning("no right to list events, so a pod's exit may be misjudged", error=str(error))
        return KillingEvents(readable=False)


def by_cause(events: Sequence[Event]) -> KillingEvents:
    def containers(cause: re.Pattern[str]) -> set[tuple[str, str]]:
        matches = ((event, cause.search(event.message)) for event in events)
        return {(event.involved_object.uid, match[1]) for event, match in matches if match}

    return KillingEvents(containers(_STOPPED), containers(_UNHEALTHY))
