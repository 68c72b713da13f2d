"""One run of the soak: submit the jobs and schedules, and keep killing operators until they end."""

import asyncio
import sys
import time
from collections import Counter
from collections.abc import Callable, Coroutine
from datetime import UTC, datetime
from pathlib import Path
from random import Random

from bench.soak.operators import Operators
from bench.soak.pods import ScriptedPods
from bench.soak.record import NAMESPACE, Record, current_version, follow
from bench.soak.schedules import ScheduleScript
from bench.soak.scripts import Script
from muster.api.fields import Json
from muster.install.crds import crds
from muster.install.resources import job_resource
from muster.kinds.custom_resources import CUSTOM_RESOURCES
from muster.kinds.registry import KINDS
from muster.kube import kubeconfig
from muster.kube.client import Client
from muster.kube.resources import CRDS, PODS, SERVICE_ACCOUNTS
from muster.local.control_plane import control_plane
from muster.local.ports import reserved_port

SCHEDULES = job_resource(CUSTOM_RESOURCES["ScheduledJob"])
PATIENCE_SECONDS = 150
"""How long the soak waits without any progress. A wait for a tick alone can take a minute."""
FINAL_WATCH_SECONDS = 8
"""The soak watches this long after the work ends, in case a new leader disturbs a finished job."""
BACKDATED_TICKS = 3
"""A new schedule is this many ticks behind, so it must miss all but one and run that at once."""


class Soak:
    def __init__(self, jobs: list[Script], schedules: list[ScheduleScript], random: Random) -> None:
        self.jobs, self.schedules, self._random = jobs, schedules, random
        self.record = Record()
        self.operator_errors: list[str] = []
        self.faults_during_work = Counter[str]()
        self.seconds_of_work = 0.0
        self._faults = Counter[str]()

    async def run(self, folder: Path, rate: float) -> None:
        with reserved_port(0) as first, reserved_port(0) as second:
            await self._run(folder, rate, [first, second])

    async def _run(self, folder: Path, rate: float, ports: list[int]) -> None:
        """Each operator takes supervisors' reports on one of the ports."""
        definitions = [(CRDS, each) for each in crds()]
        # The garbage collector removes the pods of the jobs that schedules delete.
        starting = control_plane(
            folder, scheduler=False, objects=definitions, controllers=["garbagecollector"]
        )
        async with (
            starting as plane,
            Client(kubeconfig.load(plane.kubeconfig)) as client,
            asyncio.TaskGroup() as group,
        ):
            tasks: list[asyncio.Task[None]] = []

            def spawn(work: Coroutine[None, None, None]) -> None:
                tasks.append(group.create_task(work))

            operators = Operators(plane.kubeconfig, self._faults, self.operator_errors)
            for port in ports:
                spawn(operators.keep_one_running(port))
            spawn(operators.keep_killing(self._random))
            spawn(self._show_progress())
            if not await client.get(SERVICE_ACCOUNTS, NAMESPACE, "default"):
                await client.create(SERVICE_ACCOUNTS, NAMESPACE, {"metadata": {"name": "default"}})
            await self._start_watches(client, ports, spawn)
            await self._work(client, rate)
            await drain(lambda: sum(p.has_finalizer or not p.ended for p in self.record.all_pods()))
            await asyncio.sleep(FINAL_WATCH_SECONDS)
            for task in tasks:
                task.cancel()

    async def _start_watches(
        self, client: Client, ports: list[int], spawn: Callable[[Coroutine[None, None, None]], None]
    ) -> None:
        record = self.record
        pods = ScriptedPods(
            client, self.jobs, self.schedules, record, self._random, self._faults, ports
        )

        def note_pod(change: str, pod: Json) -> None:
            noted = record.note_pod(change, pod)
            if change == "ADDED":
                spawn(pods.run(noted))

        handlers = {job_resource(kind): record.note_job for kind in KINDS.values()}
        handlers |= {PODS: note_pod, SCHEDULES: record.note_schedule}
        for resource, note in handlers.items():
            spawn(follow(client, resource, await current_version(client, resource), note))

    async def _work(self, client: Client, rate: float) -> None:
        began = time.monotonic()
        await asyncio.gather(
            self._submit_jobs(client, rate),
            self._submit_schedules(client, within_seconds=len(self.jobs) / rate / 2),
        )
        await drain(lambda: sum(job.name not in self.record.ended for job in self.jobs))
        await self._finish_schedules(client)
        self.faults_during_work = self._faults.copy()
        self.seconds_of_work = time.monotonic() - began

    async def _submit_jobs(self, client: Client, rate: float) -> None:
        for job in self.jobs:
            await client.create(job_resource(KINDS[job.manifest["kind"]]), NAMESPACE, job.manifest)
            await asyncio.sleep(1 / rate)

    async def _submit_schedules(self, client: Client, within_seconds: float) -> None:
        for schedule in self.schedules:
            backdated = current_tick() - BACKDATED_TICKS
            self.record.schedules[schedule.name].first_tick = backdated + 1
            last = {"lastScheduleTime": datetime.fromtimestamp(backdated * 60, UTC)}
            await client.create(SCHEDULES, NAMESPACE, schedule.manifest)
            await client.patch(SCHEDULES, NAMESPACE, schedule.name, {"status": last}, "status")
            await client.patch(SCHEDULES, NAMESPACE, schedule.name, {"spec": {"suspend": False}})
            await asyncio.sleep(within_seconds / len(self.schedules))

    async def _finish_schedules(self, client: Client) -> None:
        """Suspend the schedules once each has handled its ticks, and wait for their last runs."""
        records = self.record.schedules
        forbidding = [records[each.name] for each in self.schedules if each.policy == "Forbid"]
        await drain(lambda: sum(not each.skipped & each.started for each in forbidding))

        last_tick = current_tick()
        for each in records.values():
            each.last_tick = last_tick
        await drain(lambda: sum(not each.accounts_for(last_tick) for each in records.values()))

        for name in records:
            await client.patch(SCHEDULES, NAMESPACE, name, {"spec": {"suspend": True}})
        await drain(
            lambda: sum(each.active_runs + (not each.suspended) for each in records.values())
        )

    async def _show_progress(self) -> None:
        while True:
            await asyncio.sleep(10)
            ended, kills = len(self.record.ended), self._faults["leaders killed"]
            print(f"{ended} jobs have ended, under {kills + 1} leaders", file=sys.stderr)


def current_tick() -> int:
    return int(time.time()) // 60


async def drain(left: Callable[[], int]) -> None:
    """Wait until nothing is left, or the number stops falling. The audit reports what remains."""
    least, since = left(), time.monotonic()
    while least and time.monotonic() - since < PATIENCE_SECONDS:
        await asyncio.sleep(0.5)
        if left() < least:
            least, since = left(), time.monotonic()
