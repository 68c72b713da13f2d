"""Following jobs as they run: each change of status, and every line that their pods print."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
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
from muster.client.watching import Patience
from muster.kinds.job import Job
from muster.kinds.reading import read_job
from muster.kinds.registry import KINDS
from muster.kube.client import Client, lines
from muster.kube.errors import KubeError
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
        self._runs_seen: set[tuple[str, str, int]] = set()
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
            self._activity.set()

    def _read_new_runs(self, job: Identity, pod: Pod, container: ContainerStatus) -> None:
        source = source_of(job.name, pod, container.name)
        # A run can come and go between two reports. The kubelet still has the one before.
        count = container.restart_count
        for number in range(max(count - 1, 0), count + container.has_run):
            if (run := (pod.metadata.uid, container.name, number)) not in self._runs_seen:
                self._runs_seen.add(run)
                query = {"container": container.name}
                query |= {"follow": "true"} if number == count else {"previous": "true"}
                if self._reading.tail is not None and self._began > (
                    pod.status.start_time or self._began
                ):
                    query["tailLines"] = str(self._reading.tail)
                task = self._tasks.create_task(self._read(job, source, pod.metadata.name, query))
                self.streams[task] = job, source
                task.add_done_callback(self._stream_ended)

    async def _read(self, job: Identity, source: str, pod: str, query: dict[str, str]) -> None:
        # If the pod has been deleted already, its job's status has its last lines.
        with suppress(KubeError):
            async with aclosing(self._client.log(job.namespace, pod, query)) as chunks:
                async for line in lines(chunks):
                    self._tell(Printed(job, Line(source, line.decode(errors="replace"))))
                    self._activity.set()

    def _stream_ended(self, task: asyncio.Task[None]) -> None:
        del self.streams[task]
        self._activity.set()
