"""Reading a job's output: from its pods, or from what was saved of one that failed."""

import asyncio
import heapq
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import aclosing, contextmanager
from operator import itemgetter
from typing import IO, Any

from muster.api.pods import Pod
from muster.api.reasons import Reason
from muster.api.status import Failure
from muster.client.errors import NotFoundError
from muster.client.jobs.lookup import pods_of
from muster.client.logs.sources import Line, ReplicaFilter, source_of
from muster.kube.client import Client
from muster.kube.errors import KubeError
from muster.kube.logs import LineSplitter, timestamp_of
from muster.kube.resources import CONFIG_MAPS
from muster.model.job import Job
from muster.model.replica import short_name

MEMORY_BYTES = 16 * 1024 * 1024
SILENCE_SECONDS = 30


class MergedLogs:
    """Several logs, downloaded into one file, to be read in the order of their lines' times."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._logs: list[tuple[str, list[tuple[int, int]]]] = []
        """For each log, its source and the offset and length of each block of lines in the file."""

    @property
    def sources(self) -> list[str]:
        """The sources that have at least one line."""
        return [source for source, blocks in self._logs if blocks]

    def __iter__(self) -> Iterator[Line]:
        logs = (self._read(source, blocks) for source, blocks in self._logs)
        return (line for _, line in heapq.merge(*logs, key=itemgetter(0)))

    def new_log(self, source: str) -> Callable[[list[bytes]], None]:
        """Register a log, and return a function that appends lines to it."""
        blocks: list[tuple[int, int]] = []
        self._logs.append((source, blocks))

        def append(lines: list[bytes]) -> None:
            if lines:
                blocks.append(
                    (self._file.seek(0, os.SEEK_END), self._file.write(b"\n".join(lines)))
                )

        return append

    def _read(self, source: str, blocks: list[tuple[int, int]]) -> Iterator[tuple[str, Line]]:
        for offset, length in blocks:
            self._file.seek(offset)
            for line in self._file.read(length).split(b"\n"):
                # A line without a timestamp reports an error, and sorts last.
                timestamp = timestamp_of(line)
                text = line.partition(b" ")[2] if timestamp else line
                yield timestamp or "~", Line(source, text.decode(errors="replace"))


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
        append, splitter = into.new_log(source_of(job.name, pod, container)), LineSplitter()
        chunks = client.log(job.namespace, pod.metadata.name, query | {"container": container})
        problem = ""
        try:
            async with few_at_once, aclosing(chunks):
                while chunk := await asyncio.wait_for(anext(chunks, b""), SILENCE_SECONDS):
                    append(splitter.feed(chunk))
        except (KubeError, TimeoutError) as error:
            problem = f"[this log cannot be read: {str(error) or 'the node stopped sending it'}]"
        append([line for line in (splitter.unfinished, problem.encode()) if line])

    pods = filter(choice.of(job), await pods_of(client, job))
    reads = (read(pod, each.name) for pod in pods for each in pod.all_containers if each.has_run)
    try:
        await asyncio.gather(*reads)
    except OSError as error:
        raise KubeError(f"cannot keep the logs in a temporary file: {error.strerror}") from None


async def saved(client: Client, job: Job[Any], attempt: int) -> list[Line]:
    """Return the saved log of the failure that ended an attempt.

    Unless `restartScope` is Group, every failure in the job counts as the end of one attempt.
    """
    kept = {
        _attempt(job, each, position): each
        for position, each in enumerate(job.status.failures)
        if each.saved_log or each.log_tail
    }
    if not (failure := kept.get(attempt)):
        hint = f"; there is one of attempt {', '.join(map(str, sorted(kept)))}" if kept else ""
        raise NotFoundError(f"{job.name} has no saved failure of attempt {attempt}{hint}")
    name, _, key = failure.saved_log.partition("/")
    stored = await client.get(CONFIG_MAPS, job.namespace, name) if name else None
    text = (stored or {}).get("data", {}).get(key) or failure.log_tail
    source = short_name(failure.role, failure.index)
    return [Line(source, line) for line in text.removesuffix("\n").split("\n")]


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
