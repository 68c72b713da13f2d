"""A fresh control plane with one contender on it, and the means to measure both from outside."""

import asyncio
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec

from muster.api.fields import Json
from muster.install.crds import crds
from muster.install.resources import job_resource
from muster.kinds.custom_resources import CUSTOM_RESOURCES
from muster.kube import kubeconfig
from muster.kube.client import Client
from muster.kube.resources import CONFIG_MAPS, CRDS, JOBS, PODS, SERVICES, Resource
from muster.local.assembly import Cluster, Setup, assemble
from muster.local.control_plane import ControlPlane, control_plane
from muster.local.control_plane.commands import ControlPlaneCommands
from muster.local.processes.process import TETHER
from tests.support import waiting

NAMESPACE = "default"
RESOURCES = {each.kind: each for each in (PODS, SERVICES, CONFIG_MAPS, JOBS)} | {
    kind.name: job_resource(kind) for kind in CUSTOM_RESOURCES.values()
}
MUSTER = [sys.executable, "-m", "muster", "operator"]
MUSTER += ["--metrics-bind-address=0", "--health-probe-bind-address=0"]

_REQUESTS = re.compile(
    r'^apiserver_request_total\{.*?,resource="(\w+)".*?subresource="(\w*)",verb="(\w+)".*\} (\S+)$',
    re.MULTILINE,
)


@dataclass
class Testbed:
    plane: ControlPlane | Cluster
    client: Client
    patience_seconds: float
    baseline: Path | None
    """The checkout of Muster that the contender `baseline` runs."""
    process: subprocess.Popen[bytes] | None = None
    own_writes: Counter[str] = field(default_factory=Counter)

    async def start(self, contender: str, *flags: str) -> None:
        """Start `muster`, `baseline`, `job` or a peer's command line, and wait until it is idle."""
        self.stop()
        self._spawn(contender, *flags)
        await self.until_idle()

    def _spawn(self, contender: str, *flags: str) -> None:
        folder, place = self.plane.kubeconfig.parent, None
        variables = os.environ | {"KUBECONFIG": str(self.plane.kubeconfig)}
        command = MUSTER if contender in ("muster", "baseline") else shlex.split(contender)
        if contender == "baseline":
            variables["PYTHONPATH"] = f"{self.baseline}/src"
        if contender == "job":
            commands = ControlPlaneCommands(self.plane.programs, folder)
            command, place = list(commands.controller_manager(["job"]).command), folder
        with (folder / "contender.log").open("ab") as log:
            self.process = subprocess.Popen(
                [*TETHER, str(os.getpid()), *command, *flags],
                cwd=place,
                env=variables,
                stdout=log,
                stderr=log,
            )

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()

    async def until_idle(self) -> None:
        before = -1.0
        while (now := self.cpu_seconds()) - before > 0.02:
            before = now
            await asyncio.sleep(1.2)

    async def until_plane_is_quiet(self) -> None:
        """Wait for the API server to finish starting, which would slow the contender down."""
        before = -1.0
        while (now := self.plane_cpu_seconds()) - before > 0.08:
            before = now
            await asyncio.sleep(0.5)

    def cpu_seconds(self) -> float:
        return _cpu_seconds(self._proc("stat"))

    def plane_cpu_seconds(self) -> float:
        stats = (Path(f"/proc/{part.pid}/stat").read_text() for part in self.plane.components)
        return sum(map(_cpu_seconds, stats))

    def megabytes(self) -> float:
        return int(self._proc("status").partition("VmRSS:")[2].split()[0]) / 1024

    def peak_megabytes(self) -> float:
        return int(self._proc("status").partition("VmHWM:")[2].split()[0]) / 1024

    def _proc(self, name: str) -> str:
        assert self.process
        if self.process.poll() is not None:
            log = (self.plane.kubeconfig.parent / "contender.log").read_text()
            raise SystemExit(f"the contender has exited:\n{log[-2000:]}")
        return Path(f"/proc/{self.process.pid}/{name}").read_text()

    async def writes(self) -> Counter[str]:
        """Count the contender's writes by resource, from the API server's metrics."""
        return await self._requests("POST", "PUT", "PATCH", "DELETE", "APPLY") - self.own_writes

    async def calls(self) -> int:
        """Count the contender's writes, and all reads of single jobs, pods and Services."""
        reads = await self._requests("GET")
        return (await self.writes()).total() + sum(reads[r.plural] for r in RESOURCES.values())

    async def creations(self, resource: Resource) -> int:
        return (await self._requests("POST"))[resource.plural]

    async def _requests(self, *verbs: str) -> Counter[str]:
        counts = Counter[str]()
        text = (await self.client.transport.request("GET", "/metrics")).decode()
        for resource, part, verb, count in _REQUESTS.findall(text):
            if verb in verbs and resource != "leases":
                counts[f"{resource}/{part}".rstrip("/")] += int(float(count))
        return counts

    def posts(
        self, bodies: Iterable[Json], namespace: str = NAMESPACE
    ) -> list[Callable[[], Awaitable[None]]]:
        """Return a call that creates each object. Encoding is done here, so it is not timed."""

        async def post(resource: Resource, data: bytes) -> None:
            await self.client.transport.request("POST", resource.path(namespace), None, data)
            self.own_writes[resource.plural] += 1

        return [
            partial(post, RESOURCES[body["kind"]], msgspec.json.encode(body)) for body in bodies
        ]

    async def delete(self, body: Json, namespace: str) -> None:
        path = RESOURCES[body["kind"]].path(namespace, body["metadata"]["name"])
        await self.client.transport.request("DELETE", path)

    async def count(self, resource: Resource) -> int:
        """Count by a list of one item, since a watch would double the server's cost of watches."""
        body = await self.client.transport.request("GET", resource.path(NAMESPACE), {"limit": 1})
        page = msgspec.json.decode(body)
        return len(page["items"]) + int(page["metadata"].get("remainingItemCount", 0))

    async def until(self, look: Callable[[], Awaitable[object]], pause: float = 0.005) -> None:
        await waiting.until(look, seconds=self.patience_seconds, pause=pause)

    async def until_there_is(self, body: Json) -> None:
        """Wait for one object. Reading it costs the server far less than counting them all."""
        place = RESOURCES[body["kind"]], NAMESPACE, body["metadata"]["name"]
        await self.until(partial(self.client.get, *place), pause=0.04)

    async def write_pod_status(self, pod: Json, status: Json) -> None:
        self.own_writes["pods/status"] += 1
        name = pod["metadata"]["name"]
        await self.client.patch(PODS, NAMESPACE, name, {"status": status}, "status")

    async def until_there_are(self, pods: int, services: int = 0) -> None:
        async def all_there() -> bool:
            return await self.count(PODS) >= pods and await self.count(SERVICES) >= services

        await self.until(all_there, pause=0.04)


def machine_cpu_seconds() -> float:
    """Return the CPU time that the whole machine has used, including what a hypervisor stole."""
    ticks = [int(each) for each in Path("/proc/stat").read_text().split()[1:9]]
    idle = ticks[3] + ticks[4]
    return (sum(ticks) - idle) / os.sysconf("SC_CLK_TCK")


def _cpu_seconds(stat: str) -> float:
    user, system = stat.rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


async def at_once(calls: Iterable[Callable[[], Awaitable[object]]], width: int) -> None:
    remaining = iter(calls)

    async def work() -> None:
        for call in remaining:
            await call()

    await asyncio.gather(*(work() for _ in range(width)))


@asynccontextmanager
async def fresh_testbed(
    patience_seconds: float, baseline: Path | None, with_node: bool = False
) -> AsyncIterator[Testbed]:
    """`with_node` adds the scheduler and the local node, so that pods really run."""
    definitions = [(CRDS, body) for body in crds()]
    with tempfile.TemporaryDirectory() as folder:
        async with (
            assemble(Path(folder), Setup(definitions), durable=False)
            if with_node
            else control_plane(
                Path(folder), scheduler=False, controllers=(), objects=definitions
            ) as plane,
            Client(kubeconfig.load(plane.kubeconfig), in_flight=128) as client,
        ):
            testbed = Testbed(plane, client, patience_seconds, baseline)
            for resource in RESOURCES.values():
                await testbed.count(resource)  # The server sets a kind up at its first request.
            try:
                yield testbed
            finally:
                testbed.stop()
