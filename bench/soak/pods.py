"""Drives the played kubelet, so that each pod starts and ends as its job's script says."""

import asyncio
import time
from collections import Counter, defaultdict
from contextlib import closing
from random import Random

import msgspec

from bench.soak.record import NAMESPACE, CommandRecord, PodRecord, Record, job_and_rank, run_of
from bench.soak.schedules import ScheduleScript
from bench.soak.scripts import Ending, Rank, Script
from bench.soak.supervisors import SoakSupervisor
from muster.api.fields import Json
from muster.kube.client import Client
from muster.kube.errors import ApiError
from muster.kube.resources import PODS, SERVICE_ACCOUNTS
from tests.support.channel import token_request
from tests.support.kubelet import Kubelet, is_told_to_end
from tests.support.supervisors import PlayedSupervisor

POLL_SECONDS = 0.1
LONGEST_STEP_SECONDS = 1.5
_EXIT_CODES = {Ending.SUCCEED: 0, Ending.SAVE_AND_EXIT: 0, Ending.CRASH: 137}
_TERMINATED = 143


def _ending_of(script: Script, rank: Rank, ordinal: int) -> Ending:
    """A run that is not in the script goes on for ever, and the audit reports it."""
    return next(iter(script.endings.get(rank, [])[ordinal:]), Ending.KEEP_RUNNING)


class ScriptedPods:
    def __init__(
        self,
        client: Client,
        jobs: list[Script],
        schedules: list[ScheduleScript],
        record: Record,
        random: Random,
        faults: Counter[str],
        ports: list[int],
    ) -> None:
        self._ports = ports
        self._client, self._record, self._random, self._faults = client, record, random, faults
        self._kubelet = Kubelet(self._write_status)
        self._jobs = {script.name: script for script in jobs}
        self._schedules = {script.name: script for script in schedules}
        self._started: Counter[tuple[str, Rank]] = Counter()
        # The keys of these two are a job's name and a pod's ordinal.
        self._evicted: set[tuple[str, int]] = set()
        self._peer_exited: dict[tuple[str, int], asyncio.Event] = defaultdict(asyncio.Event)

    async def run(self, pod: PodRecord) -> None:
        try:
            await self._run(pod)
        except ApiError:
            live = await self._client.get(PODS, NAMESPACE, pod.name)
            if live and live["metadata"]["uid"] == pod.uid and not is_told_to_end(live):
                raise

    async def _run(self, pod: PodRecord) -> None:
        job, rank = job_and_rank(pod.latest)
        script = self._script_of(pod)
        ending = _ending_of(script, rank, pod.ordinal)
        running = await self._start(pod)
        if script.is_supervised:
            await self._end(pod, running, *await self._supervise(pod, script))
            return
        self._started[job, rank] += 1
        await self._take_time()
        await self._end(pod, running, await self._exit_code(pod, script, ending))
        if ending is Ending.SAVE_AND_EXIT:
            self._peer_exited[job, pod.ordinal].set()

    async def _supervise(self, pod: PodRecord, script: Script) -> tuple[int, str]:
        """Play a supervisor until its container ends, and return the code and the message."""
        job, rank = job_and_rank(pod.latest)
        supervisor = SoakSupervisor(pod.latest, self._ports, await self._token(pod))
        state, commands = supervisor.state, list[CommandRecord]()

        def command_starts() -> None:
            self._started[job, rank] += 1
            self._faults["starts in place"] += bool(commands)
            commands.append(CommandRecord(rank, state.report.attempt, time.monotonic()))
            self._record.commands[job].append(commands[-1])

        command_starts()
        supervisor.on_start = command_starts
        supervisor.connect()
        with closing(supervisor):
            while state.ending is None:
                await self._take_time()
                if is_told_to_end(pod.latest) or pod.gone:
                    state.signal(time.time())
                if (code := await self._supervised_exit_code(pod, script, state)) is not None:
                    commands[-1].ended = time.monotonic()
                    state.command_exits(code, time.time())
                if state.gives_up_at and state.gives_up_at <= time.time():
                    self._record.unanswered[job, rank] += 1
                    self._faults["failures unanswered for 60 s"] += 1
                    state.pass_time(time.time())
                supervisor.report_any_change()
        return state.ending

    async def _supervised_exit_code(
        self, pod: PodRecord, script: Script, state: PlayedSupervisor
    ) -> int | None:
        if state.is_stopping:
            return self._random.choice([0, _TERMINATED])
        attempt = state.report.attempt
        ending = _ending_of(script, job_and_rank(pod.latest)[1], attempt)
        is_held = ending is Ending.KEEP_RUNNING or self._must_outlast_a_tick(pod)
        if is_held or not (state.is_running and self._is_due(script, attempt, ending)):
            return None
        self._faults["pods crashed"] += ending is Ending.CRASH
        if ending is Ending.EVICT:
            await self._evict(pod)
            state.signal(time.time())
        return _EXIT_CODES.get(ending)

    async def _token(self, pod: PodRecord) -> str:
        account = pod.latest["spec"].get("serviceAccountName", "default")
        path = SERVICE_ACCOUNTS.path(NAMESPACE, account, "token")
        body = msgspec.json.encode(token_request(pod.latest))
        issued = await self._client.transport.request("POST", path, body=body)
        return str(msgspec.json.decode(issued)["status"]["token"])

    async def _exit_code(self, pod: PodRecord, script: Script, ending: Ending) -> int:
        while not is_told_to_end(pod.latest) and not pod.gone:
            is_held = ending is Ending.KEEP_RUNNING or self._must_outlast_a_tick(pod)
            if not is_held and self._is_due(script, pod.ordinal, ending):
                if ending in _EXIT_CODES:
                    self._faults["pods crashed"] += ending is Ending.CRASH
                    return _EXIT_CODES[ending]
                await self._evict(pod)
                await self._wait_for_a_peer_to_exit(script, pod.ordinal)
                break
            await asyncio.sleep(POLL_SECONDS)
        await self._take_time()
        return _TERMINATED

    async def _wait_for_a_peer_to_exit(self, script: Script, ordinal: int) -> None:
        """If the evicted pod went first, its rank might get one pod more than the script has."""
        self._evicted.add((script.name, ordinal))
        if any(
            Ending.SAVE_AND_EXIT in endings[ordinal:][:1] for endings in script.endings.values()
        ):
            await self._peer_exited[script.name, ordinal].wait()

    def _is_due(self, script: Script, ordinal: int, ending: Ending) -> bool:
        if ending is Ending.SAVE_AND_EXIT:
            return (script.name, ordinal) in self._evicted

        def awaited(endings: list[Ending]) -> int:
            return len(endings) if ending is Ending.SUCCEED else min(ordinal + 1, len(endings))

        return not script.lockstep or all(
            self._started[script.name, rank] >= awaited(endings)
            for rank, endings in script.endings.items()
        )

    def _script_of(self, pod: PodRecord) -> Script:
        job, _ = job_and_rank(pod.latest)
        if run := run_of(pod.latest):
            schedule, tick = run
            return next(each for each in self._schedules[schedule].run(tick) if each.name == job)
        return self._jobs[job]

    def _must_outlast_a_tick(self, pod: PodRecord) -> bool:
        """Under Forbid, a run is kept active until a tick is skipped, to test the policy."""
        if not (run := run_of(pod.latest)):
            return False
        name, _ = run
        noted = self._record.schedules[name]
        return self._schedules[name].policy == "Forbid" and not (noted.skipped or noted.suspended)

    async def _start(self, pod: PodRecord) -> Json:
        binding = {"metadata": {"name": pod.name, "uid": pod.uid}, "target": {"name": "soak"}}
        await self._post(pod, "binding", binding)
        ready = [{"type": "Ready", "status": "True"}]
        return await self._kubelet.start(pod.latest, conditions=ready)

    async def _evict(self, pod: PodRecord) -> None:
        metadata = {"name": pod.name, "namespace": NAMESPACE}
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
        await self._post(pod, "eviction", eviction)
        self._faults["pods evicted"] += 1

    async def _end(self, pod: PodRecord, running: Json, code: int, message: str = "") -> None:
        answer = await self._kubelet.stop(running, code, message)
        if answer["metadata"].get("deletionGracePeriodSeconds"):
            await self._client.delete(PODS, NAMESPACE, pod.name, uid=pod.uid, grace_seconds=0)

    async def _take_time(self) -> None:
        await asyncio.sleep(self._random.uniform(0, LONGEST_STEP_SECONDS))

    async def _write_status(self, pod: Json, status: Json) -> Json:
        name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
        body = {"metadata": {"uid": uid}, "status": status}
        return await self._client.patch(PODS, NAMESPACE, name, body, "status")

    async def _post(self, pod: PodRecord, subresource: str, body: Json) -> None:
        path = PODS.path(NAMESPACE, pod.name, subresource)
        await self._client.transport.request("POST", path, body=msgspec.json.encode(body))
