"""Gathering what the cluster knows about a job: its pods, logs, dependencies and queue."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from muster.api.dependencies import Dependency, status_of
from muster.api.indexes import Indexes
from muster.api.reasons import CAUSED_BY_A_REPLICA
from muster.api.status import Failure, Status
from muster.client.jobs.lookup import ClusterObject, pods_of, select
from muster.client.views import pod_events
from muster.client.views.leftovers import is_left_running
from muster.client.views.log_evidence import Silence, measure_silence, saved_last_words
from muster.client.views.pod_events import PodEvents
from muster.client.views.queueing import Queueing, read_queueing
from muster.client.views.turns import Turns, turns_for
from muster.kube.client import Client
from muster.model.contenders import Contender
from muster.model.job import Job
from muster.plan.modes import finishing
from muster.plan.modes.choice import mode_of
from muster.plan.state.ledger import Ledger
from muster.plan.state.members import Member, identify


class ReplicaState(StrEnum):
    NOT_RUNNING = "not running"
    SUCCEEDED = "succeeded"
    RUNNING = "running"
    STARTING = "starting"
    FAILED = "failed"


STATES = tuple(ReplicaState)
"""From the least to the most worrying. A group of replicas shows its most worrying state."""


class DependencyState(StrEnum):
    NOT_SEEN = "not seen"
    UNFINISHED = "unfinished"
    SUCCEEDED = "succeeded"
    SKIPPED = "skipped"
    FAILED = "failed"
    DELETED = "deleted"


@dataclass(frozen=True)
class Diagnosis:
    job: Job[Any]
    now: datetime
    replicas: Mapping[str, Sequence[ReplicaState]]
    """The state of each replica, by role and index."""
    silence: Silence = field(default_factory=Silence)
    dependencies: Sequence[tuple[Dependency, DependencyState]] = ()
    dependents: Sequence[ClusterObject] = ()
    queueing: Queueing | None = None
    turns: Turns | None = None
    ahead_for_nodes: ClusterObject | None = None
    """The first of the namespace's jobs that get free nodes before this one."""
    last_words: str = ""
    """The first failure's saved log, if it is to be shown instead of that failure's `log_tail`."""
    pod_events: PodEvents = field(default_factory=PodEvents)
    left_running: Sequence[str] = ()
    """The replicas whose pods still run although the job has finished."""

    @property
    def all_silent_for(self) -> float:
        """Seconds since any replica printed a line, as far as that is known."""
        return min((each for each in self.silence.seconds.values() if each is not None), default=0)


async def diagnose(client: Client, found: ClusterObject) -> Diagnosis:
    job = found.job
    ledger = mode_of(job, job.status.tracking).ledger
    pods = await pods_of(client, job)
    members = [each for pod in pods if (each := identify(job, pod)) and each.wanted]
    now = datetime.now(UTC)
    neighbours = await select(client, job.namespace)
    running = [each for each in members if each.pod.running and ledger.is_current(each)]
    return Diagnosis(
        job,
        now,
        replicas=_states(job, ledger, members),
        silence=await measure_silence(client, [] if job.status.ending else running, now),
        dependencies=[(each, _dependency_state(each, job.status)) for each in job.policy.run_after],
        dependents=[each for each in neighbours if _waits_for(each, found)],
        queueing=await read_queueing(client, job),
        turns=turns_for(job, neighbours),
        ahead_for_nodes=_first_ahead_for_nodes(job, neighbours),
        last_words=await saved_last_words(client, job),
        pod_events=await pod_events.read(client, job, members, now),
        left_running=[m.name for m in members if job.status.ending and is_left_running(m.pod)],
    )


def root_cause(status: Status) -> Failure | None:
    """The replica failure that made the job fail. None if the job failed for another reason."""
    if status.reason not in CAUSED_BY_A_REPLICA:
        return None
    latest_first = status.failures[::-1]
    # When several replicas fail together, only the likeliest cause has its log saved.
    return min(latest_first, key=lambda each: not each.saved_log, default=None)


def _states(job: Job[Any], ledger: Ledger, members: list[Member]) -> dict[str, list[ReplicaState]]:
    states = {role.name: [ReplicaState.NOT_RUNNING] * role.count for role in job.populated_roles}
    for member in sorted(members, key=ledger.is_current):  # A replica's latest pod comes last.
        state = _state_of(member)
        if state == ReplicaState.FAILED or ledger.is_current(member):
            states[member.role][member.index] = state
    cause = root_cause(job.status)
    for role, row in states.items():
        failed = ledger.failed(role)
        if cause and cause.role == role:
            failed = failed.plus(cause.index)
        for state, indexes in (
            (ReplicaState.FAILED, failed),
            (ReplicaState.SUCCEEDED, ledger.succeeded(role)),
        ):
            for index in indexes & Indexes.below(len(row)):
                row[index] = state
        while not finishing.has_fixed_size(job) and row and row[-1] == ReplicaState.NOT_RUNNING:
            row.pop()  # A work queue has no fixed number of replicas.
    return states


def _state_of(member: Member) -> ReplicaState:
    pod = member.pod
    match pod.status.phase:
        case "Pending":
            return ReplicaState.STARTING
        case "Running":
            crashing = member.main and member.main.state.waiting and member.restarts
            return ReplicaState.FAILED if crashing else ReplicaState.RUNNING
        case "Succeeded":
            return ReplicaState.SUCCEEDED
    return (
        ReplicaState.NOT_RUNNING if pod.stopping or pod.metadata.deleting else ReplicaState.FAILED
    )


def _waits_for(other: ClusterObject, found: ClusterObject) -> bool:
    if not isinstance(other.parsed, Job):
        return False
    name, resource = found.metadata.name, found.resource
    return any(
        each.name == name and not each.cluster and each.admits(resource.api_version, resource.kind)
        for each in other.parsed.policy.run_after
    )


def _first_ahead_for_nodes(job: Job[Any], neighbours: list[ClusterObject]) -> ClusterObject | None:
    if not (ours := Contender.of(job)):
        return None
    ahead = {
        theirs.position: each
        for each in neighbours
        if isinstance(each.parsed, Job) and (theirs := Contender.of(each.parsed))
        if theirs.position < ours.position and theirs.competes_with(ours)
        if each.metadata.uid != job.metadata.uid
    }
    return ahead[min(ahead)] if ahead else None


def _dependency_state(dependency: Dependency, status: Status) -> DependencyState:
    recorded = status_of(dependency, status.dependencies)
    if recorded is None:
        return DependencyState.NOT_SEEN
    return DependencyState(recorded.result.lower() or DependencyState.UNFINISHED)
