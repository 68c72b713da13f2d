"""Finding out when a job last logged, in the background, so that no reconcile waits for a node.

A supervisor knows better than a log does, so it is asked first.
"""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

import structlog

from muster.api.supervision import Report
from muster.controller.apply.background_reads import BackgroundReads
from muster.controller.apply.stack_reads import StackReads
from muster.controller.cache.store import Cache
from muster.controller.clock import Clock
from muster.controller.reconciler import ObjectKey
from muster.controller.supervisors.questions import Questions
from muster.kube.client import Client
from muster.kube.logs import last_line_time
from muster.kube.pacing import RateLimit
from muster.plan.actions import CheckLogs
from muster.plan.observed import ContainerLog, LogActivity, Silence

log = structlog.get_logger()

LOGS_AT_ONCE = 16
# The limit is on reads that begin, and not on reads in flight, which the pods of one hanging node
# would use up. Each read has a time limit, so this bounds the open connections too.
READS_PER_SECOND = 100
ANSWER_SECONDS = 3
"""If a supervisor takes longer than this, its pod's log is read instead."""


class LogChecks(BackgroundReads[CheckLogs]):
    def __init__(
        self,
        client: Client,
        cache: Cache,
        now: Clock,
        enqueue: Callable[[ObjectKey], None],
        questions: Questions,
        stack_reads: StackReads,
    ) -> None:
        super().__init__(enqueue)
        self._client = client
        self._cache = cache
        self._now = now
        self._questions = questions
        self._stack_reads = stack_reads
        self._rate_limit = RateLimit(READS_PER_SECOND, burst=READS_PER_SECOND)

    async def _read_into_cache(self, key: ObjectKey, action: CheckLogs) -> None:
        earlier = self._cache.job_cache(key).log_activity
        activity = await self._check(key.namespace, action, earlier)
        if action.stacks and _shows_stall(activity, action):
            stacks = await self._stack_reads.read(action.stacks)
            activity = replace(activity, ended=self._now(), stacks=stacks)
        self._cache.job_cache(key).log_activity = activity

    async def _check(
        self, namespace: str, action: CheckLogs, earlier: LogActivity | None
    ) -> LogActivity:
        """Read a few logs at a time, and stop at an unreadable log or a recent line.

        A recent line does not stop the check while any log has never been read. The silence of a
        rank that never prints counts only from its first read, and would delay a later verdict.
        """
        began, known = self._now(), earlier.silences if earlier else {}
        recent = began - timedelta(seconds=action.timeout_seconds)
        silences = {each: known[each] for each in action.logs if each in known}
        silences |= (heard := await self._ask_supervisors(action.logs, recent))
        has_recent_line = any(each.since > recent for each in heard.values())
        logs = [
            each
            for each in action.logs
            if each not in heard and not (has_recent_line and each.supervised_uid)
        ]
        for start in range(0, len(logs), LOGS_AT_ONCE):
            batch = logs[start : start + LOGS_AT_ONCE]
            reads = (self._last_line_time(namespace, each) for each in batch)
            results = await asyncio.gather(*reads, return_exceptions=True)
            for each, result in zip(batch, results, strict=True):
                if isinstance(result, datetime):
                    silences[each] = Silence(result)
                    has_recent_line = has_recent_line or result > recent
                elif result is not None:
                    log.debug("cannot read a log", pod=each.pod, error=repr(result))
                elif not (each in silences and silences[each].is_empty):
                    silences[each] = Silence(self._now(), is_empty=True)
            if any(isinstance(result, BaseException) for result in results):
                return LogActivity(began, self._now(), silences, readable=False)
            if has_recent_line and all(each in silences for each in logs):
                break
        return LogActivity(began, self._now(), silences, readable=True)

    async def _ask_supervisors(
        self, logs: Sequence[ContainerLog], recent: datetime
    ) -> dict[ContainerLog, Silence]:
        """In a healthy job, the first few supervisors usually settle the matter."""
        uids = list(dict.fromkeys(each.supervised_uid for each in logs if each.supervised_uid))
        heard: dict[str, Silence] = {}

        def note(uid: str, report: Report) -> None:
            if quiet := report.quiet:
                since = self._now() - timedelta(seconds=quiet.seconds)
                heard[uid] = Silence(
                    since,
                    lacks="step" if quiet.counts_steps else "output",
                    never_matched=quiet.never_matched,
                )

        for batch in filter(None, (uids[:LOGS_AT_ONCE], uids[LOGS_AT_ONCE:])):
            if not any(each.since > recent for each in heard.values()):
                await self._questions.ask(batch, note, ANSWER_SECONDS)
        return {each: heard[each.supervised_uid] for each in logs if each.supervised_uid in heard}

    async def _last_line_time(self, namespace: str, each: ContainerLog) -> datetime | None:
        await self._rate_limit.wait()
        return await last_line_time(self._client, namespace, each.pod, each.container)


def _shows_stall(activity: LogActivity, action: CheckLogs) -> bool:
    recent = activity.began - timedelta(seconds=action.timeout_seconds)
    return activity.readable and all(each.since <= recent for each in activity.silences.values())
