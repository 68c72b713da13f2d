"""The one Event that the node records: that it is about to stop a running container."""

import asyncio
import time

import structlog

from muster.kube.client import Client, Json
from muster.kube.errors import KubeError
from muster.kube.resources import EVENTS
from muster.local.node.clock import now
from muster.local.node.machine import NODE_NAME
from muster.local.node.objects.container import Container
from muster.local.node.objects.pod import Pod

log = structlog.get_logger()

LONGEST_DELAY_SECONDS = 1


class KillingEvents:
    """Records `Killing` Events. A pod's status does not show that a container was told to stop."""

    def __init__(self, client: Client, pod: Pod) -> None:
        self._client = client
        self._pod = pod
        self._requests: list[asyncio.Task[None]] = []

    async def record(self, container: Container) -> None:
        """Return once the Event is stored. A slow request goes on without holding up the caller."""
        request = asyncio.create_task(self._create(self._event(container)))
        self._requests.append(request)  # The event loop keeps only a weak reference to a task.
        await asyncio.wait([request], timeout=LONGEST_DELAY_SECONDS)

    async def _create(self, event: Json) -> None:
        try:
            await self._client.create(EVENTS, self._pod.metadata.namespace, event)
        except KubeError as error:
            log.warning("cannot record an event", pod=self._pod.metadata.name, error=str(error))

    def _event(self, container: Container) -> Json:
        pod, moment = self._pod.metadata, now().replace(microsecond=0)
        field = "initContainers" if container in self._pod.spec.init_containers else "containers"
        return {
            "metadata": {"name": f"{pod.name[:200].rstrip('.-')}.{time.time_ns():x}"},
            "involvedObject": {
                "apiVersion": "v1",
                "kind": "Pod",
                "namespace": pod.namespace,
                "name": pod.name,
                "uid": pod.uid,
                "fieldPath": f"spec.{field}{{{container.name}}}",
            },
            "type": "Normal",
            "reason": "Killing",
            "message": f"Stopping container {container.name}",
            "source": {"component": "kubelet", "host": NODE_NAME},
            "reportingComponent": "kubelet",
            "reportingInstance": NODE_NAME,
            "firstTimestamp": moment,
            "lastTimestamp": moment,
            "count": 1,
        }
