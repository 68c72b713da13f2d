"""Following jobs as they run: each change of status, and every line that their pods print."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Sequence
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

import msgspec

from muster.api import labels
from muster.api.objects import StoredJob
from muster.api.pods import ContainerStatus, Pod
from muster.api.settings import Settings
from muster.api.status import Status
from muster.client.finding import Identity
from muster.client.logs import Line, source_of
from muster.client.streaming import RunLog
from muster.client.watching import Patience
from muster.kinds.job import Job
from muster.kinds.reading import read_job
from muster.kinds.registry import KINDS
from muster.kube.client import Client
from muster.kube.informer import Informer
from muster.kube.resources import PODS

QUIET_SECONDS = 3
LONGEST_WIND_DOWN_SECONDS = 60


@dataclass(frozen=True)
class Changed:
    identity: Identity
    job: Job[Any]


@dataclass(frozen=True)
class Printed:
    identity: Identity
    line: Line


@dataclass(frozen=True)
class Contact:
    news: str
    """That the cluster cannot be heard, or can again."""


Update = Changed | Printed | Contact


@dataclass(frozen=True)
class Reading:
    """Which logs to read."""

    wanted: Callable[[Pod], bool] = lambda pod: True
    tail: int | None = None


EVERYTHING = Reading()


@dataclass(frozen=True)
class Result:
    identity: Identity
    status: Status
    """With no ending, the job was stuck, or somebody deleted it."""
    deleted: bool
    still_running: list[str]
    """The sources that had not ended, as parameter servers never have."""


async def follow(
    client: Client,
    jobs: Sequence[Identity],
    tell: Callable[[Update], None],
    reading: Reading = EVERYTHING,
) -> list[Result]:
    """Until all have ended or been deleted. Whatever holds a job up may pass."""
    async with open_watches(client, jobs, tell, reading) as following:
        while following.unfinished():
            await following.activity()
        await following.wind_down()
        return following.results()


@asynccontextmanager
async def open_watches(
    client: Client,
    jobs: Sequence[Identity],
    tell: Callable[[Update], None],
    reading: Reading = EVERYTHING,
) -> AsyncIterator["Following"]:
    as_job, as_pod = (partial(msgspec.json.decode, type=shape) for shape in (StoredJob, Pod))
    selector = labels.JOB_NAME + (f"={jobs[0].name}" if len(jobs) == 1 else "")
    patience = Patience(lambda news: tell(Contact(news)))
    watch = partial(Informer[Any], client, on_trouble=patience.note)
    async with asyncio.TaskGroup() as tasks:
        following = Following(client, jobs, tasks, tell, reading)
        informers = [
            watch(resource, as_job, following.job_changed, namespace=namespace)
            for resource, namespace in {(job.resource, job.namespace) for job in jobs}
        ] + [
            watch(PODS, as_pod, following.pod_changed, namespace=namespace, labels=selector)
            for namespace in {job.namespace for job in jobs}
        ]
        running = [tasks.create_task(each.run()) for each in informers]
        yield following
        for task in [*running, *following.streams]:
            task.cancel()


class Following:
    def __init__(
        self,
        client: Client,
        jobs: Sequence[Identity],
        tasks: asyncio.TaskGroup,
        tell: Callable[[Update], None],
        reading: Reading,
    ) -> None:
        self.streams: dict[asyncio.Task[None], tuple[Identity, str]] = {}
        """The logs that are still being read, with the job and source of each."""
        self._client = client
        self._tasks = tasks
        self._tell = tell
        self._reading = reading
        self._began = datetime.now(UTC)
        self._jobs = {job.uid: job for job in jobs}
        self._statuses = {job: KINDS[job.resource.kind].status() for job in jobs}
        """The last that was seen, even of a job that its TTL has removed."""
        self._deleted: set[Identity] = set()
        self._live_pods: set[str] = set()
        self._runs: dict[str, dict[tuple[str, int], RunLog]] = defaultdict(dict)
        """By the pod's UID, and then by container and restart count."""
        self._activity = asyncio.Event()

    def unfinished(self) -> list[Status]:
        present = (status for job, status in self._statuses.items() if job not in self._deleted)
        return [status for status in present if not status.ending]

    def results(self) -> list[Result]:
        def result(job: Identity) -> Result:
            running = sorted(source for owner, source in self.streams.values() if owner == job)
            return Result(job, self._statuses[job], job in self._deleted, running)

        return list(map(result, self._statuses))

    async def activity(self, within: float | None = None) -> bool:
        """Wait for an update, or for a pod to change or a log to end. False if time ran out."""
        self._activity.clear()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._activity.wait(), within)
        return self._activity.is_set()

    async def wind_down(self) -> None:
        """A job succeeds with its chief. Let the others finish, for as long as they show life."""
        # The watch on pods may be behind the one on jobs.
        for namespace in {job.namespace for job in self._statuses}:
            for pod in await self._client.list_all(PODS, namespace, labels.JOB_NAME):
                self.pod_changed(None, msgspec.convert(pod, Pod))
        with suppress(TimeoutError):
            async with asyncio.timeout(LONGEST_WIND_DOWN_SECONDS):
                while self.streams or self._live_pods:
                    # The log of a pod that has ended is always read to its end.
                    if not await self.activity(QUIET_SECONDS if self._live_pods else None):
                        return

    def job_changed(self, old: StoredJob | None, new: StoredJob | None) -> None:
        last = new or old
        if last and (identity := self._jobs.get(last.metadata.uid)):
            if new is None:
                self._deleted.add(identity)
            job = read_job(KINDS[identity.resource.kind], last, Settings())
            if job.status != self._statuses[identity]:
                self._statuses[identity] = job.status
                self._tell(Changed(identity, job))
            self._activity.set()

    def pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        owner = pod.metadata.controller if pod else None
        if pod and owner and (job := self._jobs.get(owner.uid)) and self._reading.wanted(pod):
            if new is None or new.ended:
                self._live_pods.discard(pod.metadata.uid)
            else:
                self._live_pods.add(pod.metadata.uid)
            for container in new.all_containers if new else ():
                self._read_new_runs(job, pod, container)
            for (name, number), log in self._runs[pod.metadata.uid].items():
                if not (new and _is_running(new, name, number)):
                    log.over.set()
            self._activity.set()

    def _read_new_runs(self, job: Identity, pod: Pod, container: ContainerStatus) -> None:
        source, runs = source_of(job.name, pod, container.name), self._runs[pod.metadata.uid]
        was_there = pod.status.start_time is not None and pod.status.start_time < self._began
        tail = self._reading.tail if was_there else None
        # A run can come and go between two reports. The kubelet still has the one before.
        restarts = container.restart_count
        numbers = [restarts - 1] if restarts else []
        if container.has_run:
            numbers.append(restarts)
        for number in numbers:
            if (container.name, number) not in runs:
                log = RunLog(self._client, pod, container.name, number, tail)
                runs[container.name, number] = log
                task = self._tasks.create_task(self._relay(job, source, log.read(restarts)))
                self.streams[task] = job, source
                task.add_done_callback(self._stream_ended)

    async def _relay(self, job: Identity, source: str, lines: AsyncGenerator[str, None]) -> None:
        async with aclosing(lines):
            async for text in lines:
                self._tell(Printed(job, Line(source, text)))
                self._activity.set()

    def _stream_ended(self, task: asyncio.Task[None]) -> None:
        del self.streams[task]
        self._activity.set()


def _is_running(pod: Pod, name: str, number: int) -> bool:
    """Whether that run of a container has yet to end. A stale pod may not show its start."""
    container = pod.container(name)
    if pod.ended or container is None:
        return not pod.ended
    if container.restart_count == number:
        return bool(container.state.running) or not container.has_run
    return container.restart_count < number
