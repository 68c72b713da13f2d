"""A kubelet that runs nothing, and reports for each pod what its job's script says."""

import asyncio
from collections import Counter, defaultdict
from datetime import UTC, datetime
from random import Random

import msgspec

from bench.soak.record import NAMESPACE, PodLife, place_of
from bench.soak.scripts import Fate, Rank, Script
from muster.api.fields import Json
from muster.kube.client import Client
from muster.kube.errors import ApiError
from muster.kube.resources import PODS

POLL_SECONDS = 0.1
LONGEST_STEP_SECONDS = 1.5
_EXIT_CODES = {Fate.SUCCEED: 0, Fate.FOLLOW: 0, Fate.CRASH: 137}
_TERMINATED = 143


class Kubelet:
    def __init__(
        self, client: Client, scripts: list[Script], random: Random, faults: Counter[str]
    ) -> None:
        self._client = client
        self._faults = faults
        self._scripts = {script.name: script for script in scripts}
        self._random = random
        self._started: Counter[tuple[str, Rank]] = Counter()
        # Both by job, and by how many pods each of its ranks has had before.
        self._evicted: set[tuple[str, int]] = set()
        self._followed: defaultdict[tuple[str, int], asyncio.Event] = defaultdict(asyncio.Event)

    async def run(self, pod: PodLife) -> None:
        try:
            await self._run(pod)
        except ApiError:
            live = await self._client.get(PODS, NAMESPACE, pod.name)
            if live and live["metadata"]["uid"] == pod.uid and not _is_told_to_end(live):
                raise

    async def _run(self, pod: PodLife) -> None:
        job, rank = place_of(pod.latest)
        script = self._scripts[job]
        # A pod that the script does not have is the audit's to report.
        fate = next(iter(script.fates.get(rank, [])[pod.ordinal :]), Fate.LINGER)
        await self._start(pod)
        self._started[job, rank] += 1
        await self._take_time()
        await self._end(pod, await self._exit_code(pod, script, fate))
        if fate is Fate.FOLLOW:
            self._followed[job, pod.ordinal].set()

    async def _exit_code(self, pod: PodLife, script: Script, fate: Fate) -> int:
        while not _is_told_to_end(pod.latest) and not pod.gone:
            if fate is not Fate.LINGER and self._is_due(script, pod.ordinal, fate):
                if fate in _EXIT_CODES:
                    self._faults["pods crashed"] += fate is Fate.CRASH
                    return _EXIT_CODES[fate]
                await self._evict(pod)
                await self._wait_for_a_follower(script, pod.ordinal)
                break
            await asyncio.sleep(POLL_SECONDS)
        await self._take_time()
        return _TERMINATED

    async def _wait_for_a_follower(self, script: Script, ordinal: int) -> None:
        """If the evicted pod went first, its rank might get one pod more than the script has."""
        self._evicted.add((script.name, ordinal))
        if any(Fate.FOLLOW in fates[ordinal:][:1] for fates in script.fates.values()):
            await self._followed[script.name, ordinal].wait()

    def _is_due(self, script: Script, ordinal: int, fate: Fate) -> bool:
        if fate is Fate.FOLLOW:
            return (script.name, ordinal) in self._evicted

        def awaited(fates: list[Fate]) -> int:
            return len(fates) if fate is Fate.SUCCEED else min(ordinal + 1, len(fates))

        return not script.lockstep or all(
            self._started[script.name, rank] >= awaited(fates)
            for rank, fates in script.fates.items()
        )

    async def _start(self, pod: PodLife) -> None:
        binding = {"metadata": {"name": pod.name, "uid": pod.uid}, "target": {"name": "soak"}}
        await self._post(pod, "binding", binding)
        containers = _containers(pod, {"running": {"startedAt": _now()}})
        ready = [{"type": "Ready", "status": "True"}]
        await self._report(pod, phase="Running", conditions=ready, containerStatuses=containers)

    async def _evict(self, pod: PodLife) -> None:
        metadata = {"name": pod.name, "namespace": NAMESPACE}
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
        await self._post(pod, "eviction", eviction)
        self._faults["pods evicted"] += 1

    async def _end(self, pod: PodLife, code: int) -> None:
        ended = {"exitCode": code, "startedAt": _now(), "finishedAt": _now()}
        containers = _containers(pod, {"terminated": ended})
        phase = "Failed" if code else "Succeeded"
        answer = await self._report(pod, phase=phase, containerStatuses=containers)
        if answer["metadata"].get("deletionGracePeriodSeconds"):
            await self._client.delete(PODS, NAMESPACE, pod.name, uid=pod.uid, grace_seconds=0)

    async def _take_time(self) -> None:
        await asyncio.sleep(self._random.uniform(0, LONGEST_STEP_SECONDS))

    async def _report(self, pod: PodLife, **status: object) -> Json:
        body = {"metadata": {"uid": pod.uid}, "status": status}
        return await self._client.patch(PODS, NAMESPACE, pod.name, body, "status")

    async def _post(self, pod: PodLife, subresource: str, body: Json) -> None:
        path = PODS.path(NAMESPACE, pod.name, subresource)
        await self._client.transport.request("POST", path, body=msgspec.json.encode(body))


def _is_told_to_end(pod: Json) -> bool:
    return "deletionTimestamp" in pod["metadata"] or "activeDeadlineSeconds" in pod["spec"]


def _containers(pod: PodLife, state: Json) -> list[Json]:
    common = {"state": state, "ready": "running" in state, "restartCount": 0, "imageID": ""}
    specs = pod.latest["spec"]["containers"]
    return [{"name": each["name"], "image": each["image"], **common} for each in specs]


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
