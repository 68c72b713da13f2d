"""What the logs tell `muster why`: how long each replica has been silent, and the last words."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from muster.api.log_collectors import collectors_in, has_idle_collector
from muster.api.status import Failure, Status
from muster.client.logs.snapshot import saved_text
from muster.kube.client import Client
from muster.kube.errors import KubeError
from muster.kube.logs import last_line_time
from muster.model.job import Job
from muster.plan.state.members import Member

TIMEOUT_SECONDS = 10
LOGS_AT_ONCE = 32


@dataclass
class Silence:
    seconds: dict[str, float | None] = field(default_factory=dict)
    """The time since each running replica's last line, or None if its log could not be read."""
    empty: set[str] = field(default_factory=set)
    """The replicas whose logs are empty. They have never printed, or a log was just rotated."""


async def measure_silence(client: Client, running: Sequence[Member], now: datetime) -> Silence:
    silence = Silence({member.name: None for member in running})
    few_at_once = asyncio.Semaphore(LOGS_AT_ONCE)

    async def measure(member: Member) -> None:
        pod, containers = member.pod, (member.main_container, *collectors_in(member.pod))
        where = client, pod.metadata.namespace, pod.metadata.name
        async with few_at_once:
            with suppress(KubeError, TimeoutError, ValueError):
                times = [await last_line_time(*where, container) for container in containers]
                since = max(filter(None, times), default=pod.status.start_time or now)
                silence.seconds[member.name] = max((now - since).total_seconds(), 0)
                if not any(times):
                    silence.empty.add(member.name)

    with suppress(TimeoutError):
        async with asyncio.timeout(TIMEOUT_SECONDS):
            await asyncio.gather(*(measure(m) for m in running if not has_idle_collector(m.pod)))
    return silence


def first_cause(status: Status) -> Failure | None:
    """If replicas restart one by one, a rank that only lost its peer may be recorded first."""
    return min(status.failures, key=lambda each: each.error_kind == "LostPeer", default=None)


async def saved_last_words(client: Client, job: Job[Any]) -> str:
    """Return the saved log of the job's first failure, if that says all that its status does.

    The status has only the container's termination message. That is empty after a stall, and when
    a sidecar prints the container's output.
    """
    if (failure := first_cause(job.status)) is None:
        return ""
    try:
        text = await saved_text(client, job, failure)
    except KubeError:
        return ""
    return text if failure.log_tail.strip() in text else ""
