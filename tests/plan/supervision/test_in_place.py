"""A supervised group restarts in the pods that it has."""

import pytest

from muster.api import labels
from tests.plan.supervision.jobs import RANKS, all_at, charges, new_pods, running, trainer, trains
from tests.support.jobs import mpi_job, tf_job


def ask_for_restart(world, job, value):
    world.patch(job.kind, job.name, {"metadata": {"annotations": {labels.RESTART: value}}})
    world.settle()


@pytest.mark.parametrize("code_on_sigterm", [143, 0, 1])
def test_a_crash_restarts_every_command_and_is_charged_once(world, code_on_sigterm):
    job, world.code_on_sigterm = running(world), code_on_sigterm
    before = job.uids()

    world.exit(job.pod("worker-1"), code=3, log="ValueError")
    assert (job.uids(), world.commands(job)) == (before, all_at(1))
    assert (job.state, charges(job)) == (("Running", "Running"), (1, 0))
    (failure,) = job.status.failures
    assert (failure.pod, failure.exit_code, failure.log_tail) == ("j-worker-1", 3, "ValueError")
    assert [each.pod for each in world.saved_logs] == ["j-worker-1"]

    world.exit(job.pod("master-0"))
    assert job.state == ("Succeeded", "Completed")


@pytest.mark.parametrize("workers", [2, 40])
def test_a_restart_takes_four_writes_at_any_width(world, workers):
    job = world.submit(trainer(Worker=trains(workers)))
    world.run_all(job)
    before = world.store.version

    world.exit(job.pod("worker-1"), code=1)
    assert set(world.commands(job).values()) == {1}
    assert world.store.version - before == 4  # Three of the status, and the saved log.


def test_no_command_starts_until_the_last_has_stopped(world):
    job = running(world)
    world.hold_termination(slow := job.pod("worker-0"))

    world.exit(job.pod("worker-1"), code=1)
    world.restart_operator()
    assert (world.commands(job), job.status.tracking.attempt) == ({"worker-0": 0}, 0)

    world.finish_termination(slow)
    assert (world.commands(job), charges(job)) == (all_at(1), (1, 0))


def test_only_a_deleted_pod_is_replaced_and_the_others_wait_for_its_address(world):
    job = running(world)
    before = job.uids()

    world.delete_pod(job.pod("master-0"))
    assert (new_pods(job, before), world.commands(job)) == (["master-0"], {})
    assert job.status.message.endswith("waiting for master-0 to start")

    world.cut_off(job.pod("worker-1"))
    world.kubelet.report(job.pod("master-0"), podIP="10.0.0.9")
    world.run(job.pod("master-0"))
    assert world.supervisor(job.pod("worker-0")).order.peers == {"j-master-0": "10.0.0.9"}
    assert job.state == ("Restarting", "Restarting")

    world.reconnect()
    assert (world.commands(job), charges(job)) == (all_at(1), (0, 1))


def test_a_pod_on_a_lost_node_is_replaced_once_it_is_written_off(world):
    job = running(world, nodeLostSeconds=300)
    before = job.uids()
    world.silence_node("c")
    world.exit(job.pod("master-0"), code=1)
    world.pass_time(299)
    assert job.status.tracking.attempt == 0

    world.pass_time(1)
    world.run_all(job)
    assert (new_pods(job, before), world.commands(job)) == (["worker-1"], all_at(1))
    assert charges(job) == (0, 1)


def test_a_pod_on_an_avoided_node_is_replaced(world):
    job = running(world, failureRules=[{"exitCodes": [9], "action": "Retry", "avoidNode": True}])
    before = job.uids()
    world.exit(job.pod("worker-0"), code=9)
    assert new_pods(job, before) == ["worker-0"]


def test_a_rank_that_had_finished_gets_a_new_pod(world):
    job = running(world)
    before = job.uids()
    world.exit(job.pod("worker-0"))
    world.exit(job.pod("worker-1"), code=1)
    world.run_all(job)
    assert (new_pods(job, before), world.commands(job)) == (["worker-0"], all_at(1))


def test_the_pods_are_new_after_three_restarts_in_a_row_with_the_usual_delays(world):
    job = running(world)
    before, delays = job.uids(), []
    for attempt in (1, 2, 3):
        failed_at = world.now()
        world.exit(job.pod("worker-0"), code=1)
        world.until(lambda attempt=attempt: world.commands(job) == all_at(attempt))
        delays.append((world.now() - failed_at).total_seconds())
    assert (job.uids(), delays) == (before, [0, 2, 4])

    world.exit(job.pod("worker-0"), code=1)
    world.until(job.pods)
    world.run_all(job)
    assert (new_pods(job, before), world.commands(job)) == (RANKS, all_at(4))
    assert charges(job) == (4, 0)


def test_ten_minutes_of_running_end_the_row(world):
    job = running(world, inPlaceRestarts=1)
    before = job.uids()
    for _ in range(3):
        world.exit(job.pod("worker-0"), code=1)
        world.pass_time(600)
    assert (job.uids(), world.commands(job)) == (before, all_at(3))


@pytest.mark.parametrize(
    "changes",
    [
        {"inPlaceRestarts": 0},
        {"Worker": trains(2, livenessProbe={"exec": {"command": ["true"]}})},
        {"Worker": trains(2, startupProbe={"exec": {"command": ["true"]}})},
        {"Worker": trains(2, lifecycle={"preStop": {"exec": {"command": ["true"]}}})},
        {"Worker": trains(2, args=["--attempt=$(MUSTER_ATTEMPT)"])},
        {"Worker": trains(2, pod={"activeDeadlineSeconds": 500})},
        {"Worker": trains(2, command=[])},
    ],
)
def test_some_specs_need_new_pods(world, changes):
    job = running(world, **changes)
    before = job.uids()
    world.exit(job.pod("master-0"), code=1)
    assert (new_pods(job, before), charges(job)) == (RANKS, (1, 0))


@pytest.mark.parametrize("while_stopping", [False, True])
def test_an_edited_template_needs_new_pods(world, while_stopping):
    job = running(world)
    before, slow = job.uids(), job.pod("worker-0")
    world.hold_termination(slow)
    if while_stopping:
        world.exit(job.pod("master-0"), code=1)
    job.edit(pytorchReplicaSpecs={"Worker": {"template": {"spec": {"priorityClassName": "x"}}}})
    if not while_stopping:
        world.exit(job.pod("master-0"), code=1)
    world.finish_termination(slow)
    assert (new_pods(job, before), charges(job)) == (RANKS, (1, 0))


def test_the_last_retry_fails_the_job_and_leaves_no_supervisor_waiting(world):
    job = running(world, backoffLimit=1, cleanPodPolicy="None")
    world.exit(job.pod("worker-0"), code=1)
    world.exit(job.pod("worker-1"), code=7)
    assert (job.state, job.pods(phase="Failed")) == (("Failed", "BackoffLimitExceeded"), RANKS)
    assert (job.status.failures[-1].attempt, job.status.failures[-1].exit_code) == (1, 7)


def test_a_crash_that_follows_the_leaders_success_in_the_same_second_changes_nothing(world):
    job = running(world)
    finished_at = world.timestamp()
    world.cut_off(job.pod("master-0"))
    world.exit(job.pod("worker-0"), code=1)

    world.kubelet.exit(job.pod("master-0"), 0, finishedAt=finished_at)
    world.settle()
    assert (job.state, charges(job)) == (("Succeeded", "Completed"), (0, 0))
    assert job.pods(phase="Running") == []


@pytest.mark.parametrize(("policy", "state"), [("OnFailure", "Restarting"), ("Never", "Failed")])
def test_a_leader_that_exits_0_just_after_a_crash_has_not_succeeded(world, policy, state):
    job = running(world, Master=trains(1, policy), Worker=trains(2, policy))
    world.cut_off(job.pod("master-0"))
    with world.one_step():
        world.exit(job.pod("worker-0"), code=1)
        if policy == "OnFailure":
            world.let_operator_finish()
        world.pass_time(0.01)
        world.exit(job.pod("master-0"))
    assert (job.state[0], job.status.failures[0].pod) == (state, "j-worker-0")


def test_a_node_that_shuts_down_after_a_crash_is_not_its_cause(world):
    job = running(world)
    world.hold_termination(job.pod("master-0"))
    world.exit(job.pod("worker-0"), code=1)
    world.pass_time(2)

    world.shut_node_down(job.pod("worker-0"))
    world.shut_node_down(job.pod("worker-1"))
    world.finish_termination(job.pod("master-0"))
    assert (charges(job), job.status.failures[0].exit_code) == ((1, 0), 1)


def test_a_restart_on_request_is_in_place_and_free_unless_it_asks_for_pods(world):
    job = running(world, backoffLimit=0)
    before = job.uids()
    for attempt in range(1, 6):
        ask_for_restart(world, job, str(attempt))
        assert (job.uids(), world.commands(job)) == (before, all_at(attempt))

    ask_for_restart(world, job, "pods:1")
    assert (new_pods(job, before), job.pods(attempt=6), charges(job)) == (RANKS, RANKS, (0, 0))


def test_a_suspension_in_the_middle_of_a_restart_still_charges_the_failure(world):
    job = running(world)
    world.hold_termination(slow := job.pod("worker-0"))
    world.exit(job.pod("worker-1"), code=1)
    job.suspend()
    world.finish_termination(slow)
    assert (job.pods(), charges(job)) == ([], (1, 0))

    job.resume()
    world.run_all(job)
    assert set(world.commands(job).values()) == {job.status.tracking.attempt}


def test_a_launcher_starts_again_only_after_its_workers(world):
    roles = {"Launcher": trains(), "Worker": trains(2)}
    job = world.submit(mpi_job(**roles, restartScope="Group", supervise=True))
    world.run_all(job)
    world.exit(job.pod("launcher"), code=1)
    assert world.commands(job) == {"launcher": 1, "worker-0": 1, "worker-1": 1}

    world.exit(job.pod("launcher"), code=1)
    world.cut_off(job.pod("worker-1"))
    world.pass_time(10)
    assert world.commands(job) == {"worker-0": 2}
    world.reconnect()
    assert world.commands(job) == {"launcher": 2, "worker-0": 2, "worker-1": 2}


def test_a_new_launcher_is_created_only_once_its_workers_have_confirmed_their_start(world):
    roles = {"Launcher": trains(), "Worker": trains(2)}
    job = world.submit(mpi_job(**roles, restartScope="Group", supervise=True))
    world.run_all(job)
    world.exit(job.pod("launcher"), code=1)
    world.delete_pod(job.pod("launcher"))
    world.cut_off(job.pod("worker-1"))
    world.pass_time(10)
    assert (world.commands(job), job.pods()) == ({"worker-0": 2}, ["worker-0", "worker-1"])

    world.reconnect()
    assert job.pods(attempt=2) == ["launcher"]


def test_outside_group_scope_only_a_stall_restarts_in_place(world):
    roles = {"PS": trains(1, "ExitCode"), "Worker": trains(2, "ExitCode")}
    job = world.submit(tf_job(**roles, supervise=True, stallTimeoutSeconds=100))
    world.run_all(job)
    before = job.uids()
    world.exit(job.pod("worker-1"), code=137)
    world.run_all(job)
    assert new_pods(job, before) == ["worker-1"]

    before = job.uids()
    world.until(lambda: set(world.commands(job).values()) == {1})
    assert (job.uids(), charges(job)) == (before, (2, 0))


def test_a_pod_that_the_kubelet_has_restarted_is_replaced_and_charged_once(world):
    job = world.submit(
        tf_job(Worker=trains(2, "OnFailure"), supervise=True, stallTimeoutSeconds=100)
    )
    world.run_all(job)
    before = job.uids()
    world.kubelet.exit(job.pod("worker-1"), 1)
    world.settle()
    world.run(job.pod("worker-1"))

    world.until(lambda: job.status.tracking.attempt == 1)
    world.run_all(job)
    assert (new_pods(job, before), charges(job)) == (["worker-1"], (2, 0))


def test_a_pod_that_is_marked_for_eviction_is_replaced_and_excuses_one_failure(world):
    job = running(world)
    before = job.uids()
    world.kubelet.mark_disrupted(job.pod("worker-0"), "EvictionByEvictionAPI")
    for _ in range(2):
        world.pass_time(5)
        world.exit(job.pod("master-0"), code=1)
        world.run_all(job)
    assert (new_pods(job, before), charges(job)) == (["worker-0"], (1, 1))


def test_a_crash_in_a_kept_pod_has_its_own_log_and_a_full_time_until_a_stall(world):
    job = world.submit(
        tf_job(Worker=trains(1, "OnFailure"), supervise=True, stallTimeoutSeconds=100)
    )
    world.run_all(job)
    world.until(lambda: world.commands(job) == {"worker-0": 1})
    world.pass_time(5)
    world.exit(job.pod("worker-0"), code=1, log="ValueError")
    world.pass_time(90)
    world.restart_container(job.pod("worker-0"))
    assert job.status.failures[-1].log_tail == "ValueError"

    world.pass_time(99)
    assert job.status.failures[-1].reason == "Error"
