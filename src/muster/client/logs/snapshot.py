"""Reading a job's output: from its pods, or from what was saved of one that failed."""

import asyncio
import heapq
import os
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, contextmanager, suppress
from itertools import chain, groupby
from operator import itemgetter
from typing import IO, Any

from muster.api.objects import Metadata
from muster.api.pods import Container, Pod, PodSpec
from muster.api.reasons import Reason
from muster.api.status import Failure
from muster.client.errors import NotFoundError
from muster.client.jobs.lookup import pods_of
from muster.client.logs.sources import Line, Output, ReplicaFilter, source_of
from muster.client.logs.temporary_files import check_room
from muster.kube.client import Client
from muster.kube.errors import ApiError, KubeError
from muster.kube.logs import LineSplitter, split_timestamps
from muster.kube.resources import CONFIG_MAPS
from muster.model.job import Job
from muster.model.replica import short_name
from muster.plan.objects.saved_logs import stopped_logs_name

MEMORY_BYTES = 16 * 1024 * 1024
# Merging keeps this much of every log in memory, and a job can have thousands.
READ_BYTES = 8 * 1024
OUTPUT_BYTES = 64 * 1024
SILENCE_SECONDS = 30
UNREADABLE = "[this log cannot be read"


class MergedLogs:
    """Several logs, downloaded into one file, to be read in the order of their lines' times."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._logs: list[tuple[str, list[range]]] = []
        """For each log, its source and the offsets of its chunks in the file."""

    @property
    def sources(self) -> list[str]:
        """The sources that have at least one line."""
        return [source for source, chunks in self._logs if chunks]

    def __iter__(self) -> Iterator[Output]:
        logs = (chain.from_iterable(self._read(number)) for number in range(len(self._logs)))
        for number, lines in groupby(heapq.merge(*logs), itemgetter(1)):
            source, output = self._logs[number][0], bytearray()
            for _, _, text in lines:
                if len(output) >= OUTPUT_BYTES:
                    yield Output(source, output.decode(errors="replace"))
                    output.clear()
                output += text
            yield Output(source, output.decode(errors="replace"))

    def new_log(self, source: str) -> Callable[[bytes], None]:
        """Register a log, and return a function that appends to it. It must end with a newline."""
        chunks: list[range] = []
        self._logs.append((source, chunks))

        def append(chunk: bytes) -> None:
            if (start := self._file.seek(0, os.SEEK_END)) > MEMORY_BYTES:
                check_room()
            chunks.append(range(start, start + self._file.write(chunk)))

        return append

    def _read(self, number: int) -> Iterator[list[tuple[bytes, int, bytes]]]:
        """Yield a log's lines a few at a time, each as its timestamp, `number` and its text."""
        splitter = LineSplitter()
        for chunk in self._logs[number][1]:
            for start in chunk[::READ_BYTES]:
                self._file.seek(start)
                data = self._file.read(min(READ_BYTES, chunk.stop - start))
                # A line without a timestamp reports an error, and sorts last.
                yield [
                    (timestamp or b"~", number, text)
                    for timestamp, text in split_timestamps(splitter.feed(data))
                ]


@contextmanager
def merged_logs() -> Iterator[MergedLogs]:
    with tempfile.SpooledTemporaryFile(MEMORY_BYTES) as file:
        yield MergedLogs(file)


async def download(
    client: Client, job: Job[Any], choice: ReplicaFilter, tail: int | None, into: MergedLogs
) -> None:
    """Fetch what the chosen pods have printed so far."""
    query = {"timestamps": "true"} | ({} if tail is None else {"tailLines": str(tail)})
    few_at_once = asyncio.Semaphore(16)

    async def read(pod: Pod, container: str) -> None:
        append, last = into.new_log(source_of(job.name, pod, container)), b"\n"
        chunks = client.log(job.namespace, pod.metadata.name, query | {"container": container})
        problem = ""
        try:
            async with few_at_once, aclosing(chunks):
                while chunk := await _next_chunk(chunks):
                    append(last := chunk)
        except (KubeError, TimeoutError) as error:
            problem = f"{UNREADABLE}: {str(error) or 'the node stopped sending it'}]\n"
        if ending := (b"" if last.endswith(b"\n") else b"\n") + problem.encode():
            append(ending)

    is_chosen = choice.of(job)
    pods = list(filter(is_chosen, await pods_of(client, job)))
    for name, text in (await _logs_of_deleted_pods(client, job, pods)).items():
        if is_chosen(pod := Pod(Metadata(name), PodSpec(containers=(Container(),)))):
            lines = text.splitlines()
            kept = lines if tail is None else lines[max(len(lines) - tail, 0) :]
            into.new_log(source_of(job.name, pod, ""))("".join(f"{x}\n" for x in kept).encode())
    reads = (read(pod, each.name) for pod in pods for each in pod.all_containers if each.has_run)
    try:
        async with asyncio.TaskGroup() as tasks:
            for each in reads:
                tasks.create_task(each)
    except* OSError as errors:
        raise KubeError(
            f"cannot keep the logs in a temporary file: {errors.exceptions[0]}; "
            "ask for fewer lines with --tail, or set TMPDIR to a folder with more room"
        ) from None


async def _logs_of_deleted_pods(client: Client, job: Job[Any], pods: list[Pod]) -> dict[str, str]:
    """What the operator saved of the pods that it could not stop, by their names."""
    stored = None
    with suppress(ApiError):  # Users who may read logs need not be allowed to read ConfigMaps.
        if job.status.ending:
            stored = await client.get(CONFIG_MAPS, job.namespace, stopped_logs_name(job))
    there = {pod.metadata.name for pod in pods}
    return {pod: text for pod, text in (stored or {}).get("data", {}).items() if pod not in there}


async def _next_chunk(chunks: AsyncIterator[bytes]) -> bytes:
    async with asyncio.timeout(SILENCE_SECONDS):
        return await anext(chunks, b"")


async def saved(client: Client, job: Job[Any], attempt: int) -> list[Line]:
    """Return the saved log of the failure that ended an attempt.

    Unless `restartScope` is Group, every failure in the job counts as the end of one attempt.
    """
    if not (failure := failures_with_logs(job).get(attempt)):
        hint = which_are_saved(job)
        raise NotFoundError(f"{job.name} has no saved failure of attempt {attempt}{hint}")
    text = await saved_text(client, job, failure) or failure.log_tail
    source = short_name(failure.role, failure.index)
    return [Line(source, line) for line in text.removesuffix("\n").split("\n")]


def failures_with_logs(job: Job[Any]) -> dict[int, Failure]:
    """By the attempt that each has ended."""
    return {
        _attempt(job, each, position): each
        for position, each in enumerate(job.status.failures)
        if each.saved_log or each.log_tail
    }


def which_are_saved(job: Job[Any]) -> str:
    """The end of a message about a log that is missing."""
    failures = sorted(failures_with_logs(job).items())
    kept = ", ".join(f"{n} ({short_name(each.role, each.index)})" for n, each in failures)
    return f"; there is a saved log of attempt {kept}" if kept else ""


async def saved_text(client: Client, job: Job[Any], failure: Failure) -> str:
    """Return the log that the operator saved of this failure, or "" if there is none."""
    name, _, key = failure.saved_log.partition("/")
    stored = await client.get(CONFIG_MAPS, job.namespace, name) if name else None
    return str((stored or {}).get("data", {}).get(key, ""))


def _attempt(job: Job[Any], failure: Failure, position: int) -> int:
    if job.restarts_together:
        return failure.attempt
    status = job.status
    # `status.failures` keeps only the first failure and the latest few, so work out the total.
    counted = status.retries + status.disruptions
    total = max(counted + _ended_by_uncounted_failure(job), len(status.failures))
    left_out = total - len(status.failures)
    return position + left_out if position else 0


def _ended_by_uncounted_failure(job: Job[Any]) -> bool:
    """The failure that ends a job is no retry. One that ends only an index is counted as one."""
    if job.status.reason == Reason.REPLICA_FAILED:
        return not job.pool or job.pool.retries_each is None
    return job.status.reason in (Reason.BACKOFF_LIMIT_EXCEEDED, Reason.FAILURE_RULE)
