from datetime import UTC, datetime, timedelta

from muster.local.node.objects.container import Container
from muster.local.node.objects.metadata import Metadata
from muster.local.node.objects.pod import Pod, PodSpec, ReadinessGate
from muster.local.node.objects.status import (
    ContainerStatus,
    PodStatus,
    Running,
    State,
    Terminated,
    Waiting,
)
from muster.local.node.pods.status import DEADLINE, Progress, pod_status

NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)
WAITING = {"state": State(Waiting("PodInitializing"))}
RUNNING = {"state": State(running=Running(NOON)), "ready": True, "started": True}
DONE = {"state": State(terminated=Terminated(0))}
BACKING_OFF = {
    "state": State(Waiting("CrashLoopBackOff")),
    "last_state": State(terminated=Terminated(7)),
}
UNWRITTEN = PodStatus()


def status(init, main, before=UNWRITTEN, now=NOON, gates=(), **progress):
    spec = PodSpec([Container("main")], [Container("init")], readiness_gates=list(gates))
    statuses = {"init": ContainerStatus("init", **init), "main": ContainerStatus("main", **main)}
    return pod_status(Pod(Metadata("p"), spec), statuses, Progress(NOON, **progress), before, now)


def conditions(status):
    return {each.type: each for each in status.conditions}


def test_a_running_init_container_is_not_ready_and_keeps_the_pod_pending():
    result = status(RUNNING, WAITING)
    assert (result.phase, result.init_container_statuses[0].ready) == ("Pending", False)
    assert conditions(result)["Initialized"].message == "containers with incomplete status: [init]"


def test_a_failure_shows_only_once_nothing_runs():
    assert status(DONE, RUNNING, failure=DEADLINE).reason == ""
    result = status(DONE, DONE, failure=DEADLINE, over=True)
    assert (result.phase, result.reason) == ("Failed", "DeadlineExceeded")


def test_a_container_that_was_backing_off_ends_as_its_last_run_did():
    [main] = status(DONE, BACKING_OFF, over=True).container_statuses
    assert main.state.terminated.exit_code == 7


def test_a_container_that_never_started_fails_an_ended_pod():
    result = status(DONE, WAITING, over=True)
    end = result.container_statuses[0].state.terminated
    assert (result.phase, end.exit_code, end.reason) == ("Failed", 137, "ContainerStatusUnknown")


def test_a_condition_keeps_its_time_until_it_changes():
    later = NOON + timedelta(minutes=1)
    after = conditions(status(DONE, BACKING_OFF, before=status(DONE, RUNNING), now=later))
    assert after["Initialized"].last_transition_time == NOON
    assert after["Ready"].last_transition_time == later


def test_a_readiness_gate_holds_back_ready():
    result = conditions(status(DONE, RUNNING, gates=[ReadinessGate("example.com/warm")]))
    assert (result["ContainersReady"].status, result["Ready"].status) == ("True", "False")
