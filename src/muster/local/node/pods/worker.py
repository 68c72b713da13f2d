"""The worker that runs one pod on this node, and reports its status."""

import asyncio
import math
import shutil
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import structlog

from muster.kube.client import Client
from muster.local.node.clock import now
from muster.local.node.machine import Machine
from muster.local.node.objects.pod import Pod
from muster.local.node.pods import status_writer
from muster.local.node.pods.container import ContainerWorker
from muster.local.node.pods.events import KillingEvents
from muster.local.node.pods.launcher import Launcher
from muster.local.node.pods.status import (
    DEADLINE,
    SHUTDOWN,
    Failure,
    Progress,
    first_status,
    pod_status,
    succeeded,
)
from muster.local.node.sandboxes.sandbox import Sandboxes
from muster.local.node.shutdown import StoppingPod
from muster.local.node.tasks import forever, unless
from muster.local.node.write_back import keep_files_of_killed_node

log = structlog.get_logger()


class PodWorker:
    def __init__(self, pod: Pod, client: Client, machine: Machine, sandboxes: Sandboxes) -> None:
        self._pod = pod
        self._client = client
        self._machine = machine
        self._sandboxes = sandboxes
        self._folder = machine.folder / "pods" / pod.metadata.uid
        self._progress = Progress(pod.status.start_time or now(), pod.status.pod_ip)
        self._changed = asyncio.Event()
        self._ending = asyncio.Event()
        """Set once the pod is stopping, after which no container may start."""
        self._deleted = asyncio.Event()
        """Set once the pod is being deleted.

        The API server keeps it until we confirm that it has ended.
        """
        self._vanished = False
        self._left = asyncio.Event()
        """Set once the node has stopped managing the pod."""
        self._deadline_seconds: int | None = None
        self._sidecars: dict[ContainerWorker, asyncio.Task[None]] = {}
        self._timers: list[asyncio.TimerHandle] = []
        self._kill_time = math.inf
        self.ended = asyncio.Event()
        """Set once none of the pod's containers runs, or will run again."""
        self.settled = asyncio.Event()
        """Set once the pod's final status has been written."""
        logs, events = self._folder / "logs", KillingEvents(client, pod)
        self.containers = {
            spec.name: ContainerWorker(
                spec, pod, first_status(pod, spec), logs, self._changed.set, events.record
            )
            for spec in pod.spec.all_containers
        }

    async def run(self) -> None:
        """Run the pod. This returns when the pod has been deleted, or when `leave` is called."""
        if not self._pod.status.finished:
            await asyncio.gather(self._run_pod(), unless(self._left, self._report()))
        self.ended.set()
        self.settled.set()
        await unless(self._left, self._await_deletion())
        if self._vanished:
            await _remove(self._folder)

    def update(self, pod: Pod) -> None:
        self._pod = pod
        self._changed.set()
        if (grace := pod.metadata.deletion_grace_period_seconds) is not None:
            self._deleted.set()
            self._end(grace)
        if (limit := pod.spec.active_deadline_seconds) and limit != self._deadline_seconds:
            self._deadline_seconds = limit
            left = limit - (now() - self._progress.began).total_seconds()
            self._after(left, self._end, pod.spec.termination_grace_period_seconds, DEADLINE)

    def release(self) -> None:
        """Kill the pod and forget it, because the API server no longer has it."""
        self._vanished = True
        self._end(grace=0)
        self.leave()

    def shut_down(self) -> None:
        """Stop the pod for a node shutdown.

        A pod that is already stopping keeps its grace period.
        """
        if not self._ending.is_set():
            self._end(self._pod.spec.termination_grace_period_seconds, SHUTDOWN)

    def kill(self) -> None:
        self._end(0, SHUTDOWN)

    def as_stopping(self) -> StoppingPod:
        """Describe a pod that has not ended yet. Call `shut_down` first."""
        pod = self._pod.metadata
        return StoppingPod(pod.namespace, pod.name, tuple(self.containers), self._kill_time)

    def leave(self) -> None:
        """Stop writing to the API server about this pod."""
        self._left.set()

    async def _run_pod(self) -> None:
        running = self._folder / "running"
        try:
            # The folder is made before anything starts, so a pod never runs twice.
            if self._folder.exists() or self._pod.status.start_time:
                await asyncio.to_thread(keep_files_of_killed_node, running, self._machine.workdir)
                self._note(failure=SHUTDOWN)
            elif not self._ending.is_set():
                running.mkdir(parents=True)
                await self._run_in_sandbox(running)
        except Exception as error:
            log.exception("cannot run", pod=self._pod.metadata.name)
            self._note(failure=Failure("NodeError", f"the local node failed: {_cause(error)}"))
        self._note(over=True)
        for timer in self._timers:
            timer.cancel()
        await _remove(running)

    async def _run_in_sandbox(self, folder: Path) -> None:
        async with AsyncExitStack() as held:
            allocating = held.enter_async_context(self._machine.gpus.allocate(self._pod))
            if (gpus := await unless(self._ending, allocating)) is None:
                return
            sandbox = await held.enter_async_context(self._sandboxes.open(self._pod, folder))
            self._note(address=sandbox.address)
            await self._run_containers(
                Launcher(self._pod, folder, sandbox, self._client, self._machine, gpus)
            )
            self._note(over=True)  # Nobody need wait for the sandbox to close.

    async def _run_containers(self, launcher: Launcher) -> None:
        """Run init containers in turn, then the others together.

        Sidecars stop last, in reverse order.
        """
        spec = self._pod.spec
        async with asyncio.TaskGroup() as tasks:

            def start(container: ContainerWorker, policy: str) -> asyncio.Task[None]:
                return tasks.create_task(container.run(launcher, policy))

            if await self._initialize(start):
                main = [self.containers[each.name] for each in spec.containers]
                await asyncio.wait([start(each, spec.restart_policy) for each in main])
            if not self._ending.is_set():
                self._end(spec.termination_grace_period_seconds)
            for sidecar, running in reversed(self._sidecars.items()):
                sidecar.stop()
                await running

    async def _initialize(
        self, start: Callable[[ContainerWorker, str], asyncio.Task[None]]
    ) -> bool:
        """Run the init containers, and return whether the main containers may start."""
        spec = self._pod.spec
        for container in (self.containers[each.name] for each in spec.init_containers):
            if self._ending.is_set():
                return False
            if container.spec.is_sidecar:
                self._sidecars[container] = start(container, "Always")
                await unless(self._ending, container.has_started.wait())
            else:
                await start(container, "Never" if spec.restart_policy == "Never" else "OnFailure")
                if not succeeded(container.status):
                    return False
        return not self._ending.is_set()

    def _end(self, grace: float, failure: Failure | None = None) -> None:
        """Begin to stop the pod.

        The first call sets the cause, but a later one can shorten the grace.
        """
        if self._progress.over:
            return
        if not self._ending.is_set():
            self._ending.set()
            self._note(failure=failure)
        self._kill_time = min(self._kill_time, time.monotonic() + grace)
        for container in self.containers.values():
            if container not in self._sidecars:
                container.stop()
            self._after(grace, container.kill)

    def _after(self, seconds: float, action: Callable[..., None], *arguments: object) -> None:
        self._timers.append(asyncio.get_running_loop().call_later(seconds, action, *arguments))

    def _note(self, **changes: Any) -> None:
        self._progress = replace(self._progress, **changes)
        self._changed.set()
        if self._progress.over:
            self.ended.set()

    async def _report(self) -> None:
        """Keep the status current. Changes that come during a write share the next one."""
        written = self._pod.status
        while not written.finished:
            await self._changed.wait()
            self._changed.clear()
            statuses = {name: container.status for name, container in self.containers.items()}
            status = pod_status(self._pod, statuses, self._progress, written, now())
            if status != written:
                await status_writer.write_status(self._client, self._pod.metadata, status)
                written = status

    async def _await_deletion(self) -> None:
        await self._deleted.wait()
        await status_writer.finish_deletion(self._client, self._pod.metadata)
        # A finalizer may hold the pod for long, and its logs are wanted until it is gone.
        await forever()


async def _remove(folder: Path) -> None:
    await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)


def _cause(error: BaseException) -> BaseException:
    return _cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
