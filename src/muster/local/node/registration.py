"""The node's own objects: its Node, and the Lease that shows it to be alive."""

import asyncio
import platform
from collections.abc import Mapping

import structlog

from muster.kube.client import Client, Json
from muster.kube.errors import KubeError
from muster.kube.resources import LEASES, NODES
from muster.local.node.clock import now
from muster.local.node.machine import NODE_ADDRESS, NODE_NAME, NOTICE_PREFIX, Machine

log = structlog.get_logger()

HEARTBEAT_SECONDS = 10
ABSENCE_TAINTS = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
OPERATING_SYSTEM, ARCHITECTURE = "linux", "amd64"


class Registration:
    def __init__(
        self, client: Client, machine: Machine, port: int, notices: Mapping[str, str]
    ) -> None:
        self._client = client
        self._machine = machine
        self._port = port
        self._notices = notices

    async def keep(self) -> None:
        """Register the node and keep it Ready, until cancelled."""
        while True:
            try:
                await self._register()
                while await self._still_ready():
                    await self._renew_lease()
                    await asyncio.sleep(HEARTBEAT_SECONDS)
            except KubeError as error:
                log.warning("cannot register the node", error=str(error))
            await asyncio.sleep(0.2)

    async def withdraw(self) -> None:
        await self._report(_ready("False", "KubeletNotReady", "node is shutting down"))

    async def _register(self) -> None:
        labels = {"hostname": NODE_NAME, "os": OPERATING_SYSTEM, "arch": ARCHITECTURE}
        metadata = {
            "name": NODE_NAME,
            "labels": {f"kubernetes.io/{name}": value for name, value in labels.items()},
            "annotations": {NOTICE_PREFIX + name: text for name, text in self._notices.items()},
        }
        body = {"apiVersion": "v1", "kind": "Node", "metadata": metadata}
        await self._client.apply(NODES, None, NODE_NAME, body)
        node = await self._report(_ready("True", "KubeletReady", "pods run as processes"))
        await self._lift_taints(node)

    async def _report(self, ready: Json) -> Json:
        capacity = self._machine.capacity
        status = {
            "capacity": capacity,
            "allocatable": capacity,
            "conditions": [ready],
            "addresses": [{"type": "InternalIP", "address": NODE_ADDRESS}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": self._port}},
            "nodeInfo": {
                "operatingSystem": OPERATING_SYSTEM,
                "architecture": ARCHITECTURE,
                "kernelVersion": platform.release(),
                "containerRuntimeVersion": f"process://python-{platform.python_version()}",
            },
        }
        return await self._client.patch(NODES, None, NODE_NAME, {"status": status}, "status")

    async def _lift_taints(self, node: Json) -> None:
        """Remove the not-ready taints, which the controller manager would do only seconds later."""
        taints = node["spec"].get("taints", [])
        kept = [taint for taint in taints if taint["key"] not in ABSENCE_TAINTS]
        if kept != taints:
            unchanged = {"resourceVersion": node["metadata"]["resourceVersion"]}
            patch = {"metadata": unchanged, "spec": {"taints": kept}}
            await self._client.patch(NODES, None, NODE_NAME, patch)

    async def _still_ready(self) -> bool:
        """False if the node has been marked as not Ready, as happens while the machine sleeps."""
        node = await self._client.get(NODES, None, NODE_NAME) or {}
        conditions = node.get("status", {}).get("conditions", [])
        return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)

    async def _renew_lease(self) -> None:
        lease = {
            "apiVersion": LEASES.api_version,
            "kind": LEASES.kind,
            "metadata": {"name": NODE_NAME},
            "spec": {
                "holderIdentity": NODE_NAME,
                "leaseDurationSeconds": 4 * HEARTBEAT_SECONDS,
                "renewTime": now().isoformat(timespec="microseconds"),
            },
        }
        await self._client.apply(LEASES, "kube-node-lease", NODE_NAME, lease)


def _ready(status: str, reason: str, message: str) -> Json:
    times = dict.fromkeys(("lastHeartbeatTime", "lastTransitionTime"), now())
    return {"type": "Ready", "status": status, "reason": reason, "message": message, **times}
