"""Running one container of a pod, and restarting it as its policy says."""

import asyncio
import itertools
import signal
from collections.abc import Awaitable, Callable
from contextlib import aclosing, closing
from datetime import datetime
from pathlib import Path

from msgspec.structs import replace

from muster.local.node.clock import now
from muster.local.node.errors import BlockedError, StartError
from muster.local.node.log_files import LogFiles
from muster.local.node.logs import Log, Selection
from muster.local.node.objects.container import Container
from muster.local.node.objects.pod import Pod
from muster.local.node.objects.status import ContainerStatus, Running, State, Terminated, Waiting
from muster.local.node.pods.launcher import Launcher
from muster.local.node.pods.probes import Prober
from muster.local.node.pods.process import running
from muster.local.node.sandboxes.sandbox import Launch
from muster.local.node.tasks import first_of, forever, meanwhile, unless

BLOCKED_RETRY_SECONDS = 1
# The kubelet waits from 10 s to 5 min, which nobody at a terminal wants to sit through.
BACK_OFF_SECONDS = (0, 0, 1, 2, 4, 8, 16, 30)
# A kubelet notices an exit within a second. Without that gap, a container that crashes at once
# would be replaced before anyone could ask for its log.
SHORTEST_RUN_SECONDS = 1
MESSAGE_BYTES = 4096
LOG_TAIL_LINES, LOG_TAIL_BYTES = 80, 2048


class NoLogError(Exception):
    """The message completes a sentence that begins `container "c" in pod "p"`."""


class ContainerWorker:
    def __init__(
        self,
        spec: Container,
        pod: Pod,
        status: ContainerStatus,
        logs: Path,
        on_change: Callable[[], None],
        before_stop: Callable[[Container], Awaitable[None]],
    ) -> None:
        self.spec = spec
        self.status = status
        self.has_started = asyncio.Event()
        self._pod = pod
        self._logs = logs
        self._on_change = on_change
        self._before_stop = before_stop
        self._log = self._log_of(status.restart_count)
        self._stopping = asyncio.Event()
        self._killing = asyncio.Event()

    async def run(self, launcher: Launcher, restart_policy: str) -> None:
        """Run the container until it exits and is not to be restarted, or until it is stopped."""
        for run_number in itertools.count():
            launch = await unless(self._stopping, self._prepare(launcher, run_number))
            if launch is None:
                return
            end = await self._run_once(launcher, launch, run_number)
            self._set(state=State(terminated=end), ready=False, started=False)
            if self._stopping.is_set() or not _runs_again(restart_policy, end):
                return

    def stop(self) -> None:
        self._stopping.set()

    def kill(self) -> None:
        self._stopping.set()
        self._killing.set()

    def log(self, previous: bool) -> Log:
        waiting, ran_before = self.status.state.waiting, self.status.last_state.terminated
        if previous and not ran_before:
            raise NoLogError("has no previous run")
        if waiting and not ran_before:
            raise NoLogError(f"is waiting to start: {waiting.reason}")
        # While it waits to restart, its last run is both the current one and the previous one.
        if previous and not waiting:
            return self._log_of(self.status.restart_count - 1)
        return self._log

    async def _prepare(self, launcher: Launcher, run_number: int) -> Launch:
        if pause := _back_off(run_number):
            which = f"container={self.spec.name} pod={self._pod.metadata.name}"
            self._wait_because("CrashLoopBackOff", f"back-off {pause}s restarting failed {which}")
            await asyncio.sleep(pause)
        elif (last := self.status.state.terminated) and last.started_at:
            await asyncio.sleep(SHORTEST_RUN_SECONDS - (now() - last.started_at).total_seconds())
        while True:
            try:
                return await launcher.prepare(self.spec)
            except BlockedError as error:
                self._wait_because(error.reason, str(error))
            await asyncio.sleep(BLOCKED_RETRY_SECONDS)

    async def _run_once(self, launcher: Launcher, launch: Launch, run_number: int) -> Terminated:
        self._log_of(run_number - 2).files.remove()
        log, began = self._log_of(run_number), now()
        log.open()
        try:
            with closing(log):
                async with launcher.files_for(launch, log), running(launch, log) as process:
                    self._begin(run_number, log, began)
                    prober = Prober(self.spec, process, launcher.sandbox, launch.variables)
                    async with meanwhile(self._supervise(prober), launcher.keep_volumes_current()):
                        code = await process.exit_code()
        except StartError as error:
            self._begin(run_number, log, began)
            code, reason, message = 128, "StartError", str(error)
        else:
            reason = "Error" if code else "Completed"
            message = await self._termination_message(
                launcher.message_file(self.spec), failed=code != 0
            )
        return Terminated(code, reason, message, began, now(), self.status.container_id)

    def _begin(self, run_number: int, log: Log, began: datetime) -> None:
        self._log = log
        self._set(
            last_state=self._last_end(),
            state=State(running=Running(began)),
            restart_count=run_number,
            container_id=f"process://{self._pod.metadata.uid}-{self.spec.name}-{run_number}",
        )

    async def _supervise(self, prober: Prober) -> None:
        """Probe a running container until it fails a probe or is stopped, and then terminate it."""
        await unless(self._stopping, self._while_healthy(prober))
        await unless(self._killing, self._before_stop(self.spec))
        # If the whole pod is stopping, its worker times the grace period for all containers.
        grace = self._pod.spec.termination_grace_period_seconds
        grace_period = forever() if self._stopping.is_set() else asyncio.sleep(grace)
        await unless(self._killing, first_of(grace_period, self._ask_to_end(prober)))
        prober.process.kill()

    async def _while_healthy(self, prober: Prober) -> None:
        spec = self.spec
        if spec.lifecycle.post_start and not await prober.perform(spec.lifecycle.post_start):
            return
        if spec.startup_probe and not await anext(prober.results(spec.startup_probe)):
            return
        self._set(started=True, ready=spec.readiness_probe is None)
        self.has_started.set()
        async with meanwhile(self._follow_readiness(prober)):
            if spec.liveness_probe:
                async for alive in prober.results(spec.liveness_probe):
                    if not alive:
                        return
            await forever()

    async def _follow_readiness(self, prober: Prober) -> None:
        if self.spec.readiness_probe:
            async for ready in prober.results(self.spec.readiness_probe):
                self._set(ready=ready)

    async def _ask_to_end(self, prober: Prober) -> None:
        if self.spec.readiness_probe:
            self._set(ready=False)
        if self.spec.lifecycle.pre_stop:
            await prober.perform(self.spec.lifecycle.pre_stop)
        prober.process.signal(signal.SIGTERM)
        await forever()

    async def _termination_message(self, file: Path, failed: bool) -> str:
        words = _end_of(file)
        if failed and not words and self.spec.termination_message_policy == "FallbackToLogsOnError":
            async with aclosing(self._log.read(Selection(tail_lines=LOG_TAIL_LINES))) as tail:
                words = b"".join([chunk async for chunk in tail])[-LOG_TAIL_BYTES:]
        return words.decode(errors="replace")

    def _wait_because(self, reason: str, message: str) -> None:
        self._set(state=State(waiting=Waiting(reason, message)), last_state=self._last_end())

    def _last_end(self) -> State:
        return self.status.state if self.status.state.terminated else self.status.last_state

    def _log_of(self, run_number: int) -> Log:
        return Log(LogFiles(self._logs / self.spec.name / f"{run_number}.log"))

    def _set(self, **changes: object) -> None:
        self.status = replace(self.status, **changes)
        self._on_change()


def _runs_again(restart_policy: str, end: Terminated) -> bool:
    return restart_policy == "Always" or (restart_policy == "OnFailure" and end.exit_code != 0)


def _back_off(run_number: int) -> int:
    """The delay in seconds before a run. The first run is number 0."""
    return BACK_OFF_SECONDS[min(run_number, len(BACK_OFF_SECONDS) - 1)]


def _end_of(file: Path) -> bytes:
    try:
        with file.open("rb") as written:
            written.seek(max(file.stat().st_size - MESSAGE_BYTES, 0))
            return written.read(MESSAGE_BYTES)
    except OSError:
        return b""
