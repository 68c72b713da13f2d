"""All that a cluster can tell about why a job is where it is."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from muster.api.dependencies import Dependency, status_of
from muster.api.indexes import Indexes
from muster.api.status import Failure, Status
from muster.client.jobs.kueue import workload_of
from muster.client.jobs.lookup import Found, pods_of, select
from muster.kube.client import Client
from muster.kube.errors import ApiError, KubeError
from muster.kube.logs import last_line_time
from muster.model.job import Job
from muster.plan.state.ledger import Ledger
from muster.plan.state.members import Member, identify

LISTENING_SECONDS = 10

# From the least remarkable to the most, which is what shows when several share a place.
STATES = ("not running", "succeeded", "running", "starting", "failed")


@dataclass
class Diagnosis:
    job: Job[Any]
    now: datetime
    replicas: dict[str, list[str]]
    """By role, the state of each."""
    silence: dict[str, float | None] = field(default_factory=dict)
    """Seconds since each running replica's last line. None if its log could not be read."""
    before: list[tuple[Dependency, str]] = field(default_factory=list)
    after: list[Found] = field(default_factory=list)
    kueue: str = ""

    @property
    def all_silent_for(self) -> float:
        """Seconds since any replica printed a line, as far as that is known."""
        return min((each for each in self.silence.values() if each is not None), default=0)


async def diagnose(client: Client, found: Found) -> Diagnosis:
    job = found.job
    ledger = Ledger(job.status.tracking, pooled=bool(job.pool))
    pods = await pods_of(client, job)
    members = [each for pod in pods if (each := identify(job, pod)) and each.wanted]
    result = Diagnosis(job, datetime.now(UTC), _states(job, ledger, members))

    for wanted in job.policy.run_after:
        seen = status_of(wanted, job.status.dependencies)
        result.before.append(
            (wanted, (seen.result or "unfinished").lower() if seen else "not seen")
        )
    result.after = [each for each in await select(client, job.namespace) if _waits_for(each, found)]
    try:
        workload = await workload_of(client, found)
        result.kueue = workload.why_held if workload and not job.status.ending else ""
    except ApiError as error:
        result.kueue = f"its Workload cannot be read: {error}"
    if not job.status.ending:
        running = [each for each in members if each.pod.running and ledger.is_current(each)]
        await _listen(client, result, running)
    return result


def culprit(status: Status) -> Failure | None:
    """The failure through which the job failed, if it was through one."""
    if status.reason not in ("ReplicaFailed", "FailureRule", "BackoffLimitExceeded"):
        return None
    latest_first = status.failures[::-1]
    # Of those that failed together, only the likeliest cause has its log saved.
    return min(latest_first, key=lambda each: not each.saved_log, default=None)


def _states(job: Job[Any], ledger: Ledger, members: list[Member]) -> dict[str, list[str]]:
    states = {role.name: ["not running"] * role.count for role in job.populated_roles}
    for member in sorted(members, key=ledger.is_current):  # A replica's latest pod comes last.
        state = _state_of(member)
        if state == "failed" or ledger.is_current(member):
            states[member.role][member.index] = state
    cause = culprit(job.status)
    for role, row in states.items():
        failed = ledger.failed(role)
        if cause and cause.role == role:
            failed = failed.plus(cause.index)
        for state, indexes in (("failed", failed), ("succeeded", ledger.succeeded(role))):
            for index in indexes & Indexes.below(len(row)):
                row[index] = state
        while job.goal.drains and row and row[-1] == "not running":
            row.pop()  # A work queue has no end of places.
    return states


def _state_of(member: Member) -> str:
    pod = member.pod
    match pod.status.phase:
        case "Pending":
            return "starting"
        case "Running":
            crashing = member.main and member.main.state.waiting and member.restarts
            return "failed" if crashing else "running"
        case "Succeeded":
            return "succeeded"
    return "not running" if pod.stopping or pod.metadata.deleting else "failed"


def _waits_for(other: Found, found: Found) -> bool:
    if not isinstance(other.subject, Job):
        return False
    name, resource = found.metadata.name, found.resource
    return any(
        each.name == name and not each.cluster and each.admits(resource.api_version, resource.kind)
        for each in other.subject.policy.run_after
    )


async def _listen(client: Client, result: Diagnosis, running: list[Member]) -> None:
    result.silence = dict.fromkeys((member.name for member in running), None)
    few_at_once = asyncio.Semaphore(32)

    async def listen(member: Member) -> None:
        pod = member.pod
        async with few_at_once:
            with suppress(KubeError, TimeoutError, ValueError):
                last = await last_line_time(
                    client, pod.metadata.namespace, pod.metadata.name, member.main_container
                )
                since = last or pod.status.start_time or result.now
                result.silence[member.name] = max((result.now - since).total_seconds(), 0)

    with suppress(TimeoutError):
        await asyncio.wait_for(asyncio.gather(*map(listen, running)), LISTENING_SECONDS)
