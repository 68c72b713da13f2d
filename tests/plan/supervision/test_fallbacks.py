"""Whenever the supervisor is in doubt, the job goes on as it would without one."""

import pytest

from muster.api import labels
from tests.plan.supervision.jobs import RANKS, all_at, charges, new_pods, running, trainer, trains
from tests.support.jobs import batch_job, tf_job
from tests.support.supervisors import farewell

NO_PYTHON = {"code": 126, "message": farewell(unsupported="its image has no Python 3.8 or later")}
NO_SHELL = {"code": 128, "reason": "StartError", "message": 'exec: "/bin/sh": no such file'}


def supervised(job):
    pods = job.owned("Pod").items()
    return [name for name, p in pods if labels.SUPERVISED in p["metadata"].get("annotations", {})]


def test_a_container_with_no_command_runs_unsupervised(world):
    job = world.submit(trainer(Worker=2))
    assert supervised(job) == ["master-0"]
    (warning,) = job.event("Unsupervised")
    assert "Worker has no command" in warning.message


def test_with_no_endpoint_the_job_runs_unsupervised(world):
    world.configure(supervisor_url="")
    job = running(world)
    assert (supervised(job), job.owned("ConfigMap")) == ([], {})
    (warning,) = job.event("Unsupervised")
    assert "--supervisor-url" in warning.message


@pytest.mark.parametrize("ending", [NO_PYTHON, NO_SHELL])
@pytest.mark.parametrize(
    "manifest",
    [
        trainer(backoffLimit=0),
        tf_job(Worker=trains(2, "Never"), supervise=True),
        tf_job(Worker=trains(2, "OnFailure"), supervise=True, backoffLimit=0),
        tf_job(Worker=trains(2, "ExitCode"), supervise=True),
        batch_job(worker=trains(), backoffLimit=0, runPolicy={"supervise": True}),
    ],
)
def test_finding_out_that_the_supervisor_cannot_start_costs_nothing(world, manifest, ending):
    job = world.submit(manifest)
    roles = len(job.status.replica_statuses)
    for name in supervised(job):
        world.schedule(job.pod(name), "a")
        world.kubelet.exit(job.pod(name), **ending)
        world.settle()
    assert len(job.event("Unsupervised")) == roles
    assert set(supervised(job)).isdisjoint(job.pods(phase="Pending"))

    world.run_all(job)
    world.exit(*map(job.pod, job.pods(phase="Running")))
    assert (job.state, charges(job), job.status.failures) == (
        ("Succeeded", "Completed"),
        (0, 0),
        [],
    )


def test_a_runtime_that_refuses_to_create_the_container_is_understood_too(world):
    job = world.submit(trainer())
    world.hold_in(job.pod("master-0"), "CreateContainerError", "file `/bin/sh` not found")
    assert (job.pods(), supervised(job)) == (RANKS, ["worker-0", "worker-1"])


def test_missing_reports_are_only_a_warning(world):
    job = world.submit(trainer())
    world.cut_off(*job.owned("Pod").values())
    world.run_all(job)
    world.pass_time(3600)
    assert (job.state, world.commands(job)) == (("Running", "Running"), all_at(0))
    assert "has not reached the operator at http://muster:8082" in job.status.message

    world.reconnect()
    assert job.status.message == "3 of 3 replicas running"


def test_without_an_answer_the_true_time_and_attempt_of_an_exit_still_count(world):
    job = running(world)
    world.exit(job.pod("worker-0"), code=1)
    with world.operator_down():
        failed_at = world.now()
        world.exit(job.pod("worker-1"), code=5, log="the cause")
        world.pass_time(20)
        world.exit(job.pod("master-0"), code=1)
        world.pass_time(39)
        assert job.pods(phase="Failed") == []
        world.pass_time(21)
        assert job.pods(phase="Failed") == ["master-0", "worker-1"]
    cause = job.status.failures[-1]
    assert (cause.pod, cause.attempt, cause.time) == ("j-worker-1", 1, failed_at)
    assert (cause.log_tail, charges(job)) == ("the cause", (2, 0))


def test_outside_group_scope_the_supervisor_never_waits(world):
    job = world.submit(tf_job(Worker=trains(2, "Never"), supervise=True))
    world.run_all(job)
    with world.operator_down():
        world.exit(job.pod("worker-1"), code=1)
        assert job.pods(phase="Failed") == ["worker-1"]


@pytest.mark.parametrize(("action", "state"), [("Fail", "Failed"), ("RetryFree", "Running")])
def test_a_memory_kill_that_the_supervisor_survives_matches_its_rule(world, action, state):
    job = running(world, failureRules=[{"reasons": ["OOMKilled"], "action": action}])
    world.exit(job.pod("worker-1"), code=137, reason="OOMKilled")
    assert (job.state[0], job.status.failures[0].reason) == (state, "OOMKilled")


def test_a_memory_kill_of_the_whole_container_replaces_only_its_pod(world):
    job = running(world)
    before = job.uids()
    world.kubelet.exit(job.pod("worker-1"), 137, reason="OOMKilled")
    world.settle()
    assert (new_pods(job, before), charges(job)) == (["worker-1"], (1, 0))


def test_an_exit_0_on_the_pods_own_sigterm_is_no_success(world):
    job, world.code_on_sigterm = running(world), 0
    world.exit(job.pod("worker-0"), code=1)
    world.evict(job.pod("master-0"))
    assert (job.status.ending, charges(job)) == (None, (1, 1))


def test_a_pod_that_does_not_confirm_a_stop_is_deleted_and_waited_for(world):
    job = running(world)
    before, deaf = job.uids(), job.pod("worker-0")
    world.cut_off(deaf)
    world.hold_termination(deaf)
    world.exit(job.pod("worker-1"), code=1)
    world.pass_time(59)
    assert "deletionTimestamp" not in job.pod("worker-0")["metadata"]

    world.pass_time(3600)
    assert job.pod("worker-0")["metadata"]["deletionGracePeriodSeconds"] == 30
    assert world.commands(job) == {"worker-0": 0}

    world.finish_termination(deaf)
    world.run_all(job)
    assert (new_pods(job, before), world.commands(job)) == (["worker-0"], all_at(1))
    assert charges(job) == (1, 0)


def test_a_new_operator_gives_the_supervisors_their_time_again(world):
    job = running(world)
    before, slow = job.uids(), job.pod("worker-0")
    world.cut_off(slow)
    world.exit(job.pod("worker-1"), code=1)
    with world.operator_down():
        world.pass_time(3600)
    world.pass_time(10)
    world.reconnect()
    assert (job.uids(), world.commands(job)) == (before, all_at(1))


def test_if_a_pod_misses_its_order_to_start_the_group_gets_new_pods_for_free(world):
    job = running(world)
    before = job.uids()
    world.exit(job.pod("worker-1"), code=1)
    world.exit(job.pod("worker-1"), code=1)
    world.cut_off(job.pod("worker-0"))
    world.pass_time(60)
    assert world.commands(job) == {"master-0": 2, "worker-1": 2}

    world.pass_time(60)
    assert (new_pods(job, before), charges(job)) == (RANKS, (2, 0))
    assert "worker-0 did not confirm" in job.status.message


def test_a_supervisor_that_gave_up_before_the_next_attempt_is_no_second_failure(world):
    job = running(world)
    before, slow, failing = job.uids(), job.pod("worker-0"), job.pod("worker-1")
    world.hold_termination(slow)
    world.supervisor(failing).hear = lambda order, now: None
    world.exit(failing, code=1)
    world.finish_termination(slow)

    world.pass_time(60)
    world.run_all(job)
    assert (new_pods(job, before), world.commands(job)) == (["worker-1"], all_at(1))
    assert (job.state, charges(job)) == (("Running", "Running"), (1, 0))


@pytest.mark.parametrize("fails_over", [False, True])
def test_a_memory_kill_beside_a_sidecar_is_no_disruption(world, fails_over):
    job = running(world, Worker=trains(2, sidecars=["proxy"]))
    world.hold_termination(pod := job.pod("worker-1"))
    world.kubelet.exit(pod, 137, reason="OOMKilled")
    world.settle()
    if fails_over:
        world.restart_operator()
    world.finish_termination(pod)
    assert (charges(job), job.status.failures[-1].reason) == ((1, 0), "OOMKilled")


def test_an_init_container_that_waits_for_a_stopped_command_does_not_hang_the_job(world):
    job = running(world)
    world.delete_pod(job.pod("worker-0"))
    before, state = job.uids(), {"running": {"startedAt": world.timestamp()}}
    world.schedule(job.pod("worker-0"), "b")
    world.kubelet.report(
        job.pod("worker-0"), initContainerStatuses=[{"name": "wait-for-port", "state": state}]
    )
    world.settle()
    world.pass_time(299)
    assert new_pods(job, before) == []

    world.pass_time(1)
    assert new_pods(job, before) == ["master-0", "worker-1"]
    world.run_all(job)
    assert (world.commands(job), charges(job)) == (all_at(1), (0, 1))


def test_a_suspension_does_not_lose_a_success_that_waits_for_the_other_supervisors(world):
    job = running(world)
    with world.operator_down():
        world.cut_off(job.pod("worker-0"))
        world.exit(job.pod("master-0"))

    job.suspend()
    assert job.status.ending is None
    world.pass_time(20)
    assert job.state == ("Succeeded", "Completed")
