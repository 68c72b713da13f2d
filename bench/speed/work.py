"""Each piece of work, as one contender does it on a stage of its own."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

import msgspec

from bench.speed import jobs, mimic
from bench.speed.stage import NAMESPACE, RESOURCES, Stage, at_once, machine_cpu_seconds, until
from muster.api.fields import Json
from muster.api.labels import ATTEMPT
from muster.api.objects import Object
from muster.kube.informer import Informer
from muster.kube.resources import PODS

Figures = dict[str, float]

SUBMITTERS = 8


@dataclass(frozen=True)
class Turn:
    stage: Stage
    contender: str
    floor_width: int
    """How many requests the bare client has in flight."""

    @asynccontextmanager
    async def measured(self, figures: Figures) -> AsyncIterator[None]:
        stage, has_process = self.stage, self.contender not in ("floor", "mimic")
        writes = await stage.writes()
        await stage.until_plane_is_quiet()
        cpu = stage.cpu_seconds() if has_process else 0
        by_all = machine_cpu_seconds()
        began, by_plane, own = time.monotonic(), stage.plane_cpu_seconds(), time.process_time()
        yield
        figures["seconds"] = time.monotonic() - began
        figures["plane cpu"] = stage.plane_cpu_seconds() - by_plane
        figures["clients' cpu"] = time.process_time() - own
        figures["clients' cpu"] += stage.cpu_seconds() - cpu if has_process else 0
        ours = figures["plane cpu"] + figures["clients' cpu"]
        figures["share of others"] = 1 - ours / (machine_cpu_seconds() - by_all)
        if has_process:
            await stage.until_idle()
            figures |= {"cpu": stage.cpu_seconds() - cpu, "memory": stage.peak_megabytes()}
            made = await stage.writes() - writes
            figures |= {"writes": made.total(), **{f"writes to {k}": n for k, n in made.items()}}

    async def start_jobs(self, manifests: list[Json]) -> Figures:
        """From the first submission until every pod and Service exists."""
        stage, figures = self.stage, Figures()
        objects = [each for job in manifests for each in jobs.bare(job)]
        wanted = Counter(each["kind"] for each in objects)
        if self.contender == "floor":
            posts = stage.posts(objects)
            async with self.measured(figures):
                await at_once(posts, self.floor_width)
            return figures
        if self.contender == "mimic":
            starts = [mimic.start(stage, manifest) for manifest in manifests]
            async with mimic.watching(stage, manifests[0]["kind"]), self.measured(figures):
                await at_once(starts, self.floor_width)
            return figures
        if self.contender == "job":
            size, wanted["Service"] = wanted["Pod"] // len(manifests), 0
            manifests = [jobs.indexed("job", m["metadata"]["name"], size, size) for m in manifests]
        await stage.start(self.contender)
        posts, services = stage.posts(manifests), await stage.count(RESOURCES["Service"])
        async with self.measured(figures):
            await at_once(posts, SUBMITTERS)
            if self.contender != "job":  # Whose pods have random names.
                await stage.until_there_is(objects[-1])
            await stage.until_there_are(wanted["Pod"], services + wanted["Service"])
        return figures

    async def time_to_first_pod(self, name: str) -> float:
        began, client = time.monotonic(), self.stage.client
        await client.create(
            RESOURCES["TFJob"], NAMESPACE, jobs.training("TFJob", name, {"Worker": 1})
        )
        await until(partial(client.get, PODS, NAMESPACE, f"{name}-worker-0"))
        return time.monotonic() - began

    async def usual_time_to_first_pod(self, name: str) -> float:
        times = []
        for number in range(9):
            times.append(await self.time_to_first_pod(f"{name}-{number}"))
            await asyncio.sleep(0.4)
        return sorted(times)[len(times) // 2]


async def many(turn: Turn, count: int, **policy: str) -> Figures:
    manifests = [jobs.training("TFJob", f"job-{n}", {"Worker": 5}, **policy) for n in range(count)]
    figures = await turn.start_jobs(manifests)
    return {name: n / count if name.startswith("writes") else n for name, n in figures.items()}


async def wide(turn: Turn, kind: str, replicas: int) -> Figures:
    """With a one-pod job just behind it."""
    lead = "Chief" if kind == "TFJob" else "Master"
    manifest = jobs.training(kind, "wide", {lead: 1, "Worker": replicas - 1})
    if turn.contender == "floor":
        return await turn.start_jobs([manifest])

    async def small() -> float:
        while not await turn.stage.client.get(RESOURCES[kind], NAMESPACE, "wide"):  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        return await turn.time_to_first_pod("small")

    figures, waited = await asyncio.gather(turn.start_jobs([manifest]), small())
    return figures | {"small": waited}


async def among_strangers(turn: Turn, pods: int) -> Figures:
    stage = turn.stage
    await stage.start(turn.contender)
    alone = stage.peak_megabytes()
    stage.stop()
    head = {"apiVersion": "v1", "kind": "Pod"} | jobs.template("web")
    await at_once(stage.posts(head | {"metadata": {"name": f"web-{n}"}} for n in range(pods)), 32)
    await stage.start(turn.contender)
    return {"memory": stage.peak_megabytes(), "memory alone": alone}


async def among_finished(turn: Turn, count: int) -> Figures:
    stage, resource = turn.stage, RESOURCES["TFJob"]
    await stage.start(turn.contender)
    alone = await turn.usual_time_to_first_pod("early")
    stage.stop()

    async def add_finished(number: int) -> None:
        manifest = jobs.training("TFJob", f"old-{number}", {"Worker": 5})
        stored = await stage.client.create(resource, NAMESPACE, manifest)
        now = stored["metadata"]["creationTimestamp"]
        ends = [{"type": name, "status": "True"} for name in ("Created", "Succeeded")]
        counts = {"Worker": {"succeeded": 5}}
        stored["status"] = {"conditions": ends, "replicaStatuses": counts, "completionTime": now}
        await stage.client.replace(resource, NAMESPACE, f"old-{number}", stored, "status")

    await at_once((partial(add_finished, number) for number in range(count)), 32)
    before = await stage.calls()
    await stage.start(turn.contender)
    calls = await stage.calls() - before
    seconds = await turn.usual_time_to_first_pod("late")
    return {
        "seconds": seconds,
        "seconds alone": alone,
        "calls": calls,
        "memory": stage.peak_megabytes(),
    }


async def group_restart(turn: Turn, replicas: int) -> Figures:
    stage, client, figures = turn.stage, turn.stage.client, Figures()
    roles = {"Master": 1, "Worker": replicas - 1}
    manifest = jobs.training("PyTorchJob", "group", roles, restartScope="Group")
    await turn.start_jobs([manifest])
    pods = [each for each in jobs.bare(manifest) if each["kind"] == "Pod"]
    names = [pod["metadata"]["name"] for pod in pods]
    if turn.contender == "floor":
        deletes = [
            partial(client.transport.request, "DELETE", PODS.path(NAMESPACE, n)) for n in names
        ]
        posts = stage.posts(pods)
        async with turn.measured(figures):
            await at_once(deletes, turn.floor_width)
            await at_once(posts, turn.floor_width)
        return figures

    async def last_is_new() -> bool:
        pod = await client.get(PODS, NAMESPACE, names[-1])
        return pod is not None and ATTEMPT in pod["metadata"].get("annotations", {})

    async with turn.measured(figures):
        await _end(stage, names[1], "pytorch", code=1)
        await until(last_is_new)
        await stage.until_there_are(replicas)
    return figures


async def batch(turn: Turn, completions: int, parallelism: int) -> Figures:
    """Each pod succeeds as soon as it is seen."""
    stage, figures, new = turn.stage, Figures(), asyncio.Queue[str]()
    manifest = jobs.indexed(turn.contender, "shards", completions, parallelism)
    resource = RESOURCES[manifest["kind"]]

    def notice(old: Object | None, pod: Object | None) -> None:
        if pod and not old:
            new.put_nowait(pod.metadata.name)

    # Not a bare watch, which the server closes when its reader falls behind.
    decode, pending = msgspec.json.Decoder(Object).decode, "status.phase=Pending"
    pods = Informer(stage.client, PODS, decode, notice, namespace=NAMESPACE, fields=pending)

    async def end_pods() -> None:
        while True:
            await _end(stage, await new.get(), "work", code=0)

    async def is_complete() -> bool:
        job = await stage.client.get(resource, NAMESPACE, "shards") or {}
        return any(
            each["type"] == "Complete" for each in job.get("status", {}).get("conditions", [])
        )

    await stage.start(turn.contender)
    async with asyncio.TaskGroup() as tasks:
        kubelet = [tasks.create_task(each()) for each in [pods.run, *[end_pods] * 16]]
        async with turn.measured(figures):
            await stage.client.create(resource, NAMESPACE, manifest)
            await until(is_complete)
        for task in kubelet:
            task.cancel()
    return figures


async def _end(stage: Stage, pod: str, container: str, code: int) -> None:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    state = {"terminated": {"exitCode": code, "startedAt": now, "finishedAt": now}}
    report = {"name": container, "state": state, "image": "", "imageID": "", "ready": False}
    status = {"phase": "Failed" if code else "Succeeded", "containerStatuses": [report]}
    stage.own_writes["pods/status"] += 1
    await stage.client.patch(PODS, NAMESPACE, pod, {"status": status}, "status")
