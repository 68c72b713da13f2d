"""Answering a plan's questions about the ends of logs, from supervisors' reports or kubelets."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import structlog

from muster.api.log_collectors import without_own_failure
from muster.api.supervision import log_of_attempt
from muster.controller.cache.job_cache import JobCache
from muster.controller.workers import without_worker
from muster.kube.client import Client
from muster.kube.errors import KubeError
from muster.kube.logs import BYTES_PER_TIMED_LINE, read_tail, split_timestamps
from muster.model.log_errors.colours import without_colours
from muster.model.log_errors.search import find_error
from muster.model.log_errors.types import SEARCHED_CHARACTERS, LogLine
from muster.plan.log_questions import LogAnswer, LogQuestion

log = structlog.get_logger()

LOGS_AT_ONCE = 16
# The job's restart waits for these reads, and a pod's node may be dead.
SECONDS_FOR_ONE, SECONDS_FOR_ALL = 2, 5
_BYTES_WITH_TIMESTAMPS = 2 * SEARCHED_CHARACTERS
# A kubelet is asked for this many lines, and a supervisor's report must not give another verdict.
_MOST_LINES = _BYTES_WITH_TIMESTAMPS // BYTES_PER_TIMED_LINE


async def answer(
    client: Client, namespace: str, job_cache: JobCache, questions: Sequence[LogQuestion]
) -> None:
    """Put an answer to each question into the cache, even if its log cannot be read in time."""
    answers, waiting = job_cache.log_answers, iter(questions)

    async def work() -> None:
        for each in waiting:
            lines = _reported(job_cache, each)
            if lines is None:
                lines = await _read(client, namespace, each)
            answers[each] = _search(each, lines)
            await asyncio.sleep(0)  # A wide job has many logs to search, and other jobs wait.

    async with without_worker():
        with suppress(TimeoutError):
            async with asyncio.timeout(SECONDS_FOR_ALL), asyncio.TaskGroup() as tasks:
                for _ in questions[:LOGS_AT_ONCE]:
                    tasks.create_task(work())
        for question in questions:
            if question not in answers:
                answers[question] = _search(question, [])
                await asyncio.sleep(0)


def _reported(job_cache: JobCache, question: LogQuestion) -> list[LogLine] | None:
    attempt, runs = job_cache.reported_logs.get(question.uid, (-1, ()))
    is_that_run = attempt == question.attempt and not (question.previous or question.restarts)
    if not is_that_run or question.collectors:
        return None
    return [
        LogLine(datetime.fromtimestamp(time, UTC), line)
        for time, text in runs
        for line in text.removesuffix("\n").split("\n")
    ]


async def _read(client: Client, namespace: str, question: LogQuestion) -> list[LogLine]:
    pod, size = (client, namespace, question.pod), _BYTES_WITH_TIMESTAMPS
    try:
        async with asyncio.timeout(SECONDS_FOR_ONE):
            text = await read_tail(*pod, question.container, size, question.previous, True)
            if question.attempt is not None:
                text = log_of_attempt(text, question.attempt)
            lines = _with_times(text)
            for name in question.collectors:
                text = without_own_failure(await read_tail(*pod, name, size))
                lines += _without_times(text.decode(errors="replace"))
    except (KubeError, TimeoutError) as error:  # This is to be expected of a node that is down.
        log.info("cannot read a log", pod=question.pod, error=str(error) or "it took too long")
        return []
    return lines


def _with_times(text: bytes) -> list[LogLine]:
    """A line with no time is the kubelet's word that it no longer has the log.

    But if the text is as long as it can be, its first line has been cut. That line may be most of
    the text, because a progress bar redraws one line for hours.
    """
    lines, cut = text.split(b"\n"), []
    if len(text) == _BYTES_WITH_TIMESTAMPS:
        cut = _without_times(lines.pop(0).decode(errors="replace"))
    return cut + [
        LogLine(datetime.fromisoformat(time.decode().strip()), line.decode(errors="replace"))
        for time, line in split_timestamps(lines)
        if time
    ]


def _without_times(text: str) -> list[LogLine]:
    return [LogLine(None, line) for line in text.split("\n")]


def _search(question: LogQuestion, lines: list[LogLine]) -> LogAnswer:
    searched, room = [], SEARCHED_CHARACTERS
    for time, text in reversed(lines[-_MOST_LINES:]):
        if room > 0:
            searched.append(LogLine(time, text[-room:]))
            room -= len(text) + 1
    searched.reverse()
    whole = "\n".join(line.text for line in searched)
    if not whole.strip():
        searched = _without_times(question.termination_message)
    plain = without_colours(whole)
    found = frozenset(text for text in question.texts if text in plain)
    return LogAnswer(find_error(searched, question.exit_code, question.as_of), found)
