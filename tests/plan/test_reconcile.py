"""A job from its creation to its end."""

import gc
from datetime import UTC, datetime

import pytest

from muster.plan.observed import Observed
from muster.plan.reconcile import plan
from tests.support.jobs import ONE_OF_EACH, read, role, tf_job


def test_a_job_starts_runs_and_succeeds(world):
    job = world.submit(tf_job(Chief=1, PS=1, Worker=2))
    assert job.pods() == job.services() == ["chief-0", "ps-0", "worker-0", "worker-1"]
    assert job.state == ("Created", "Starting")
    assert job.status.start_time

    world.run_all(job)
    assert job.state == ("Running", "Running")
    assert job.counts == {"Chief": {"active": 1}, "PS": {"active": 1}, "Worker": {"active": 2}}

    world.exit(job.pod("worker-0"), job.pod("worker-1"))
    assert job.state == ("Running", "Running")
    assert job.counts["Worker"] == {"succeeded": 2}

    world.exit(job.pod("chief-0"))
    assert job.conditions == [("Created", "True"), ("Running", "False"), ("Succeeded", "True")]
    assert [c.reason for c in job.status.conditions] == [
        "TFJobCreated",
        "TFJobRunning",
        "TFJobSucceeded",
    ]
    assert job.status.reason == "Completed"
    assert job.status.completion_time
    assert job.counts["PS"] == {"succeeded": 1}
    assert job.pods(phase="Running") == ["ps-0"]
    assert world.tracked_pods() == []
    assert len(job.event("TFJobSucceeded")) == 1


def test_a_job_is_running_once_its_leading_role_is(world):
    job = world.submit(tf_job(Chief=1, Worker=1))
    world.run(job.pod("worker-0"))
    assert job.state == ("Created", "Starting")
    assert job.status.message == "waiting for chief-0 to start"

    world.run(job.pod("chief-0"))
    assert job.state == ("Running", "Running")


@pytest.mark.parametrize("kind", ONE_OF_EACH)
def test_every_kind_runs_to_its_end(world, kind):
    job = world.submit(ONE_OF_EACH[kind]())
    world.run_all(job)
    assert job.state == ("Running", "Running")

    world.exit(*job.owned("Pod").values())
    assert job.state == ("Succeeded", "Completed")
    assert job.status.conditions[-1].reason == f"{kind}Succeeded"


def test_a_failed_parameter_server_fails_the_job_and_its_workers_are_stopped(world):
    job = world.submit(tf_job(PS=1, Worker=2))
    world.run_all(job)
    world.hold_termination(job.pod("worker-1"))

    world.exit(job.pod("ps-0"), code=1, log="no such file")
    world.until(lambda: job.status.ending)
    assert job.state == ("Failed", "ReplicaFailed")
    how = 'exited with code 1 after printing "no such file"'
    assert job.status.message == f"ps-0 on {world.node_name('a')} {how}"
    [failure] = job.status.failures
    assert (failure.pod, failure.exit_code, failure.log_tail) == ("j-ps-0", 1, "no such file")
    assert job.counts == {"PS": {"failed": 1}, "Worker": {"active": 1}}

    world.finish_termination(job.pod("worker-1"))
    assert job.pods(phase="Failed") == ["ps-0", "worker-0", "worker-1"]
    assert job.counts == {"PS": {"failed": 1}, "Worker": {}}
    assert world.tracked_pods() == []


def test_a_finished_job_never_gets_another_pod(world):
    job = world.submit(tf_job(Worker=2))
    world.run_all(job)
    world.exit(job.pod("worker-0"))
    final = job.status

    world.delete_pod(job.pod("worker-0"))
    world.delete_pod(job.pod("worker-1"))
    job.scale(Worker=3)
    world.restart_operator()
    assert job.pods() == []
    assert job.status == final


def test_a_success_while_the_operator_is_down_is_counted_and_not_run_again(world):
    job = world.submit(tf_job(Chief=1, Worker=1))
    world.run_all(job)

    with world.operator_down():
        world.exit(job.pod("worker-0"))
        world.delete_pod(job.pod("worker-0"))
    assert job.pods() == ["chief-0"]
    assert job.counts["Worker"] == {"succeeded": 1}


def test_deleting_a_job_leaves_nothing_behind(world):
    job = world.submit(tf_job(Chief=1, Worker=2))
    world.run(job.pod("chief-0"), job.pod("worker-0"))

    world.delete("TFJob", job.name)
    world.settle()
    world.until(lambda: world.list("Pod") == world.list("Service") == [])


def test_pods_are_let_go_when_their_job_was_deleted_while_the_operator_was_down(world):
    job = world.submit(tf_job(Worker=2))
    world.run_all(job)

    with world.operator_down():
        world.delete("TFJob", job.name)
    world.until(lambda: world.list("Pod") == [])


@pytest.mark.parametrize(
    ("chief_ago", "worker_ago", "ending"),
    [(5, 2, "Succeeded"), (2, 5, "Failed"), (0, 0, "Succeeded")],
)
def test_of_success_and_failure_the_earlier_counts(paper, chief_ago, worker_ago, ending):
    job = paper.submit(tf_job(Chief=1, Worker=1))
    paper.run_all(job)

    with paper.operator_down():
        paper.exit(job.pod("worker-0"), code=1, ago=worker_ago)
        paper.exit(job.pod("chief-0"), ago=chief_ago)
    true = [name for name, status in job.conditions if status == "True"]
    assert true == ["Created", ending]


def test_a_result_outranks_a_deadline_that_passed_meanwhile(paper):
    job = paper.submit(tf_job(Worker=1, activeDeadlineSeconds=60))
    paper.run_all(job)

    with paper.operator_down():
        paper.exit(job.pod("worker-0"))
        paper.pass_time(3600)
    assert job.state == ("Succeeded", "Completed")


def test_scaling_adds_and_removes_only_the_highest_replicas(world):
    job = world.submit(tf_job(Chief=1, Worker=2))
    world.run_all(job)
    before = job.uids()

    job.scale(Worker=3)
    assert job.pods(phase="Pending") == ["worker-2"]
    world.run_all(job)

    job.scale(Worker=1)
    assert job.uids() == {name: before[name] for name in ("chief-0", "worker-0")}
    assert job.services() == ["chief-0", "worker-0"]
    assert job.state == ("Running", "Running")
    assert (job.status.failures, job.status.disruptions) == ([], 0)

    job.scale(Worker=0)
    assert job.pods() == ["chief-0"]


def test_scaling_down_and_straight_up_again_is_no_failure(world):
    job = world.submit(tf_job(Worker=2))
    world.run_all(job)
    old = job.pod("worker-1")
    world.hold_termination(old)

    job.scale(Worker=1)
    job.scale(Worker=2)
    assert job.uids()["worker-1"] == old["metadata"]["uid"]

    world.finish_termination(old)
    assert job.pods(phase="Pending") == ["worker-1"]
    assert job.status.failures == []


def test_a_job_that_another_controller_manages_is_left_alone(world):
    job = world.submit(tf_job(Worker=1, managedBy="kueue.x-k8s.io/multikueue"))
    assert job.pods() == []
    assert "status" not in job.stored


def test_a_job_that_can_never_succeed_is_refused(paper):
    job = paper.submit(tf_job(PS=1))
    assert job.state == ("Failed", "InvalidSpec")
    assert job.status.message.startswith("spec.tfReplicaSpecs needs a replica of")
    assert job.pods() == []


def test_a_bad_edit_costs_no_work_and_can_be_undone(paper):
    job = paper.submit(tf_job(Worker=2))
    paper.run_all(job)
    before = job.uids()

    job.scale(Worker=0)
    assert job.state == ("Running", "InvalidSpec")
    assert job.uids() == before

    job.scale(Worker=2)
    assert job.state == ("Running", "Running")


def test_a_job_that_has_become_invalid_still_gets_its_result(paper):
    job = paper.submit(tf_job(Worker=1))
    paper.run_all(job)
    job.edit(runPolicy={"cleanPodPolicy": "Sometimes"})
    assert "spec.runPolicy.cleanPodPolicy" in job.status.message

    paper.exit(job.pod("worker-0"))
    assert job.state == ("Succeeded", "Completed")


def test_warnings_about_a_manifest_come_once(world):
    worker = role(2, pod={"restartPolicy": "OnFailure"}, env=[{"name": "TF_CONFIG", "value": "{}"}])
    job = world.submit(tf_job(Worker=worker))
    world.run_all(job)

    assert len(job.event("SetPodTemplateRestartPolicy")) == 1
    [clash] = job.event("EnvironmentOverridden")
    assert clash.warning
    assert "TF_CONFIG" in clash.message


@pytest.mark.parametrize("kind", ONE_OF_EACH)
def test_planning_leaves_nothing_for_the_cycle_collector(kind):
    job = read(ONE_OF_EACH[kind]())
    plan(job, Observed(), datetime.now(UTC))  # The first call fills caches.
    gc.collect()
    gc.disable()
    try:
        assert plan(job, Observed(), datetime.now(UTC)).actions
        assert gc.collect() == 0
    finally:
        gc.enable()
