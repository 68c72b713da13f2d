"""A pod's status as a kubelet writes it, worked out from the states of its containers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from muster.local.node.machine import NODE_ADDRESS
from muster.local.node.objects.container import Container
from muster.local.node.objects.pod import Pod
from muster.local.node.objects.status import (
    Condition,
    ContainerStatus,
    PodStatus,
    State,
    Terminated,
    Waiting,
)

Statuses = Mapping[str, ContainerStatus]


@dataclass(frozen=True)
class Failure:
    """Why the node failed a pod, whatever its containers' exit codes."""

    reason: str
    message: str


DEADLINE = Failure(
    "DeadlineExceeded", "Pod was active on the node longer than the specified deadline"
)
SHUTDOWN = Failure("Terminated", "Pod was terminated in response to imminent node shutdown.")
UNKNOWN_END = Terminated(
    137, "ContainerStatusUnknown", "The container could not be located when the pod was terminated"
)


@dataclass(frozen=True)
class Progress:
    began: datetime
    address: str = ""
    over: bool = False
    """True once none of the pod's containers runs, or will run again."""
    failure: Failure | None = None


def first_status(pod: Pod, container: Container) -> ContainerStatus:
    reported = [*pod.status.init_container_statuses, *pod.status.container_statuses]
    reason = "PodInitializing" if pod.spec.init_containers else "ContainerCreating"
    new = ContainerStatus(container.name, container.image, State(Waiting(reason)), started=False)
    return next((status for status in reported if status.name == container.name), new)


def pod_status(
    pod: Pod, statuses: Statuses, progress: Progress, before: PodStatus, now: datetime
) -> PodStatus:
    """Compute the pod's status.

    Unchanged conditions keep their times from `before`, the last status.
    """
    statuses = {**statuses, **_readiness_of_init_steps(pod, statuses)}
    if progress.over:
        statuses |= {each.name: _ended(each, now) for each in _reached(pod, statuses)}
    phase = _phase(pod, statuses, progress)
    failure = progress.failure if progress.over else None
    since = {(each.type, each.status): each.last_transition_time for each in before.conditions}
    return PodStatus(
        phase=phase,
        reason=failure.reason if failure else "",
        message=failure.message if failure else "",
        start_time=progress.began,
        host_ip=NODE_ADDRESS,
        pod_ip=progress.address,
        conditions=[
            replace(each, last_transition_time=since.get((each.type, each.status)) or now)
            for each in _conditions(pod, statuses, progress, phase)
        ],
        init_container_statuses=[statuses[each.name] for each in pod.spec.init_containers],
        container_statuses=[statuses[each.name] for each in pod.spec.containers],
    )


def succeeded(status: ContainerStatus) -> bool:
    return status.state.terminated is not None and status.state.terminated.exit_code == 0


def _has_run(status: ContainerStatus) -> bool:
    return status.state.waiting is None or status.last_state.terminated is not None


def _readiness_of_init_steps(pod: Pod, statuses: Statuses) -> Statuses:
    """An init container is ready once it is done, not while it runs."""
    steps = [statuses[each.name] for each in pod.spec.init_containers if not each.is_sidecar]
    return {status.name: replace(status, ready=succeeded(status)) for status in steps}


def _uninitialized(pod: Pod, statuses: Statuses) -> list[str]:
    if any(_has_run(statuses[each.name]) for each in pod.spec.containers):
        return []
    return [
        each.name
        for each in pod.spec.init_containers
        if not (statuses[each.name].started if each.is_sidecar else statuses[each.name].ready)
    ]


def _reached(pod: Pod, statuses: Statuses) -> list[ContainerStatus]:
    """The containers to mark as terminated when the pod ends.

    If it never finished initializing, those that have not run stay waiting.
    """
    if not _uninitialized(pod, statuses):
        return list(statuses.values())
    return [status for status in statuses.values() if _has_run(status)]


def _ended(status: ContainerStatus, now: datetime) -> ContainerStatus:
    if status.state.terminated:
        return status
    if status.state.waiting and status.last_state.terminated:
        return replace(status, state=status.last_state, last_state=State())
    end = UNKNOWN_END
    if status.state.running:
        began = status.state.running.started_at
        end = replace(end, started_at=began, finished_at=now, container_id=status.container_id)
    return replace(status, state=State(terminated=end), ready=False, started=False)


def _phase(pod: Pod, statuses: Statuses, progress: Progress) -> str:
    main = [statuses[each.name] for each in pod.spec.containers]
    if progress.over:
        return "Succeeded" if all(map(succeeded, main)) and not progress.failure else "Failed"
    return "Running" if all(map(_has_run, main)) else "Pending"


def _conditions(
    pod: Pod, statuses: Statuses, progress: Progress, phase: str
) -> Iterator[Condition]:
    if progress.over and progress.failure == SHUTDOWN:
        yield Condition("DisruptionTarget", "True", "TerminationByKubelet", SHUTDOWN.message)
    has_sandbox = progress.address and not progress.over
    yield Condition("PodReadyToStartContainers", "True" if has_sandbox else "False")
    if names := _uninitialized(pod, statuses):
        yield _lacking("Initialized", "ContainersNotInitialized", "incomplete", names)
    else:
        yield Condition("Initialized", "True", "PodCompleted" if phase == "Succeeded" else "")
    containers_ready = _containers_ready(pod, statuses, phase)
    yield _ready(pod, containers_ready)
    yield containers_ready
    if not any(each.type == "PodScheduled" for each in pod.status.conditions):
        yield Condition("PodScheduled", "True")


def _containers_ready(pod: Pod, statuses: Statuses, phase: str) -> Condition:
    if reason := {"Succeeded": "PodCompleted", "Failed": "PodFailed"}.get(phase):
        return Condition("ContainersReady", "False", reason)
    if names := [
        each.name for each in pod.spec.lasting_containers if not statuses[each.name].ready
    ]:
        return _lacking("ContainersReady", "ContainersNotReady", "unready", names)
    return Condition("ContainersReady", "True")


def _ready(pod: Pod, containers_ready: Condition) -> Condition:
    true = {each.type for each in pod.status.conditions if each.status == "True"}
    shut = [g.condition_type for g in pod.spec.readiness_gates if g.condition_type not in true]
    if shut and containers_ready.status == "True":
        message = f"readiness gates that are not True: {', '.join(shut)}"
        return Condition("Ready", "False", "ReadinessGatesNotReady", message)
    return replace(containers_ready, type="Ready")


def _lacking(kind: str, reason: str, adjective: str, names: list[str]) -> Condition:
    return Condition(
        kind, "False", reason, f"containers with {adjective} status: [{' '.join(names)}]"
    )
