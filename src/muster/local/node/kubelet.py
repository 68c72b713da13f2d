"""The node's main loop: it registers the Node, and starts a worker for each pod bound to it."""

import asyncio
import shutil
from contextlib import suppress
from pathlib import Path

import msgspec

from muster.kube import kubeconfig
from muster.kube.client import Client
from muster.kube.errors import KubeError
from muster.kube.informer import Informer
from muster.kube.resources import PODS, SERVICES
from muster.local.node.claims import CLAIMS_FOLDER, Provisioner
from muster.local.node.machine import NODE_NAME, Machine
from muster.local.node.objects.pod import Pod
from muster.local.node.objects.service import Service
from muster.local.node.pods.worker import PodWorker
from muster.local.node.registration import Registration
from muster.local.node.sandboxes.choice import open_sandboxes
from muster.local.node.sandboxes.names import Names
from muster.local.node.sandboxes.sandbox import Sandboxes
from muster.local.node.server import serving
from muster.local.node.shutdown import Shutdown, StoppingPods
from muster.local.node.tasks import first_of, meanwhile

# The API server may be down. A status that is not written in this time is written when the node
# next starts.
LAST_WRITES_SECONDS = 2


async def run(cluster: Path, machine: Machine, why_shared: str, shutdown: Shutdown) -> None:
    """Run the node until `shutdown`.

    `why_shared` is why Linux namespaces cannot be used, or empty.
    """
    StoppingPods(machine.folder).forget()
    (machine.folder / "pods").mkdir(parents=True, exist_ok=True)
    async with Client(kubeconfig.load(cluster / "kubeconfig")) as client:
        await Kubelet(client, machine, shutdown).run(cluster / "pki", why_shared)


class Kubelet:
    def __init__(self, client: Client, machine: Machine, shutdown: Shutdown) -> None:
        self._client = client
        self._machine = machine
        self._shutdown = shutdown
        self._changes: asyncio.Queue[tuple[Pod, bool]] = asyncio.Queue()
        """Each pod as it was last seen, and whether it has vanished."""
        self._pods = Informer(client, PODS, msgspec.json.Decoder(Pod).decode, self._queue_change)
        self._services = Informer(
            client, SERVICES, msgspec.json.Decoder(Service).decode, lambda *_: None
        )
        self._workers: dict[str, PodWorker] = {}

    async def run(self, pki: Path, why_shared: str) -> None:
        async with (
            meanwhile(self._pods.run(), self._services.run()),
            open_sandboxes(Names(self._pods, self._services), why_shared) as sandboxes,
            serving(pki, self._find) as port,
        ):
            notices = {**self._machine.notices, **sandboxes.notices}
            registration = Registration(self._client, self._machine, port, notices)
            provisioner = Provisioner(self._client, self._machine.folder / CLAIMS_FOLDER)
            async with asyncio.TaskGroup() as workers:
                # The node stays Ready while its pods stop, or they could be given up for lost.
                following = self._follow_pods(workers, sandboxes)
                async with meanwhile(registration.keep(), provisioner.run(), following):
                    await self._shutdown.stop_pods.wait()
                    await self._stop_pods()
                    await self._shutdown.exit.wait()
                await self._leave(registration)

    def _queue_change(self, old: Pod | None, new: Pod | None) -> None:
        if (pod := new or old) and pod.spec.node_name == NODE_NAME:
            self._changes.put_nowait((pod, new is None))

    async def _follow_pods(self, workers: asyncio.TaskGroup, sandboxes: Sandboxes) -> None:
        await self._pods.synced.wait()
        await self._services.synced.wait()
        self._remove_orphaned_folders()
        while True:
            pod, vanished = await self._changes.get()
            uid = pod.metadata.uid
            if uid not in self._workers:
                if self._shutdown.stop_pods.is_set():
                    continue  # The pod starts when the node next does.
                self._workers[uid] = PodWorker(pod, self._client, self._machine, sandboxes)
                workers.create_task(self._run_pod(uid))
            if vanished:
                self._workers[uid].release()
            else:
                self._workers[uid].update(pod)

    async def _run_pod(self, uid: str) -> None:
        await self._workers[uid].run()
        del self._workers[uid]

    def _find(self, namespace: str, name: str) -> PodWorker | None:
        pod = self._pods.get(namespace, name)
        return self._workers.get(pod.metadata.uid) if pod else None

    def _remove_orphaned_folders(self) -> None:
        """Delete the folders of pods that were deleted while the node was down."""
        known = {pod.metadata.uid for pod in self._pods}
        for folder in (self._machine.folder / "pods").iterdir():
            if folder.name not in known:
                shutil.rmtree(folder, ignore_errors=True)

    async def _stop_pods(self) -> None:
        workers, progress = list(self._workers.values()), StoppingPods(self._machine.folder)
        for worker in workers:
            worker.shut_down()
        async with meanwhile(self._kill_on_signal(workers)):
            while running := [worker for worker in workers if not worker.ended.is_set()]:
                progress.write([worker.as_stopping() for worker in running])
                await first_of(*(worker.ended.wait() for worker in running))
        with suppress(TimeoutError):
            async with asyncio.timeout(LAST_WRITES_SECONDS):
                for worker in workers:
                    await worker.settled.wait()
        progress.write([])

    async def _kill_on_signal(self, workers: list[PodWorker]) -> None:
        await self._shutdown.kill_pods.wait()
        for worker in workers:
            worker.kill()

    async def _leave(self, registration: Registration) -> None:
        with suppress(KubeError, TimeoutError):
            await asyncio.wait_for(registration.withdraw(), LAST_WRITES_SECONDS)
        for worker in self._workers.values():
            worker.leave()
