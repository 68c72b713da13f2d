"""Jobs that come back from a backup, with new UIDs and no owner references."""

from contextlib import nullcontext

import pytest

from tests.support.backups import back_up, lose_everything, restore
from tests.support.jobs import after, batch_job, indexed_job, mpi_job, pytorch_job, role, tf_job


def restored(world, operator="running", **how):
    backup = back_up(world)
    lose_everything(world)
    with world.operator_down() if operator == "stopped" else nullcontext():
        return restore(world, backup, **how)


def finish(world, job):
    while not job.status.ending:
        world.until(lambda: job.pods(phase="Pending") or job.pods(phase="Running"))
        world.run_all(job)
        world.exit(*map(job.pod, job.pods(phase="Running")))


@pytest.mark.parametrize(("operator", "label"), [("running", True), ("stopped", False)])
def test_a_chain_goes_on_where_it_was(world, operator, label):
    world.run_all(world.submit(tf_job("b", Worker=1)))
    world.submit(after("c", "b"))
    world.submit(after("alarm", {"name": "c", "when": "Failed"}))

    jobs = restored(world, operator, label=label)
    assert jobs["c"].status.reason == jobs["alarm"].status.reason == "WaitingForDependency"
    finish(world, jobs["b"])
    finish(world, jobs["c"])
    assert (jobs["c"].status.reason, jobs["alarm"].status.reason) == ("Completed", "Skipped")


def test_a_finished_job_starts_no_pod_while_its_status_is_on_its_way(world):
    finish(world, world.submit(tf_job(Worker=1)))

    job = restored(world)["j"]
    assert (job.state, world.list("Pod")) == (("Succeeded", "Completed"), [])
    assert job.services() == ["worker-0"]


@pytest.mark.parametrize(
    ("status", "label", "operator"),
    [(True, True, "running"), (False, True, "running"), (False, False, "stopped")],
)
def test_a_half_done_batch_job_adopts_its_pods_and_finishes(paper, status, label, operator):
    job = paper.submit(indexed_job(completions=6, parallelism=2))
    for name, code in [("0", 0), ("1", 0), ("2", 1)]:
        paper.run_all(job)
        paper.exit(job.pod(name), code=code)
    paper.run_all(job)
    assert job.pods(phase="Running") == ["2-r1", "3"]

    job = restored(paper, operator, status=status, label=label)["j"]
    paper.pass_time(10)
    assert job.pods() == ["2-r1", "3"]
    finish(paper, job)
    assert (job.status.ending, job.status.completed_indexes) == ("Succeeded", "0-5")
    assert ("0" in job.pods()) != status


def test_a_restored_pod_that_succeeds_before_its_job_is_back_counts(paper):
    paper.run_all(paper.submit(indexed_job(completions=1)))
    pod, job = back_up(paper)
    lose_everything(paper)

    restore(paper, [pod])
    paper.run(paper.get("Pod", "j-0"))
    paper.exit(paper.get("Pod", "j-0"))
    assert restore(paper, [job])["j"].state == ("Succeeded", "Completed")


def test_ranks_that_crash_before_their_job_is_back_cost_nothing(paper):
    paper.run_all(paper.submit(pytorch_job(Master=role(1, "Never"), Worker=role(1, "Never"))))
    backup = back_up(paper)
    lose_everything(paper)

    restore(paper, backup[:2])
    paper.run(*paper.list("Pod"))
    paper.exit(paper.get("Pod", "j-worker-0"), code=1)
    job = restore(paper, backup)["j"]
    assert job.pods(attempt=1) == ["master-0", "worker-0"]
    assert (job.status.ending, job.status.retries) == (None, 0)


def test_no_rank_is_left_waiting_for_a_peer_that_had_finished(paper):
    job = paper.submit(pytorch_job(Master=1, Worker=1))
    paper.run_all(job)
    paper.exit(job.pod("worker-0"))

    assert restored(paper)["j"].pods(attempt=1) == ["master-0", "worker-0"]


def test_the_startup_deadline_begins_again(paper):
    paper.submit(tf_job(Worker=1, startupDeadlineSeconds=60))
    backup = back_up(paper)
    lose_everything(paper)
    paper.pass_time(3600)

    job = restore(paper, backup)["j"]
    paper.pass_time(59)
    assert job.status.ending is None


def test_an_mpi_job_gets_its_other_objects_back(world):
    world.run_all(world.submit(mpi_job(Launcher=1, Worker=1)))

    job = restored(world, "stopped")["j"]
    kinds = ["ConfigMap", "ServiceAccount", "Role", "RoleBinding"]
    world.until(lambda: all(map(job.owned, kinds)))
    world.run_all(job)
    assert job.state == ("Running", "Running")


def test_a_restored_job_never_takes_the_object_that_it_was_waiting_for(paper):
    theirs = {"kind": "ConfigMap", "metadata": {"name": "j-config"}, "data": {"mine": "yes"}}
    paper.create(theirs | {"apiVersion": "v1"})
    paper.submit(mpi_job(Launcher=1, Worker=1))

    job = restored(paper)["j"]
    assert (job.status.reason, job.owned("ConfigMap")) == ("FailedCreate", {})


def test_a_restored_pod_that_its_node_rejects_is_not_taken_for_one_that_had_run(paper):
    paper.run_all(paper.submit(pytorch_job(Master=role(1, "Never"))))

    job = restored(paper)["j"]
    paper.schedule(job.pod("master-0"), "a")
    paper.fail_pod(job.pod("master-0"), "OutOfcpu")
    assert (job.status.ending, job.pods(phase="Pending")) == (None, ["master-0"])


def test_the_restarts_in_place_before_the_backup_stay_charged(paper):
    job = paper.submit(pytorch_job(Master=role(1, "OnFailure"), backoffLimit=1))
    paper.run_all(job)
    paper.exit(job.pod("master-0"), code=1)
    paper.restart_container(job.pod("master-0"))

    job = restored(paper)["j"]
    paper.run_all(job)
    paper.exit(job.pod("master-0"), code=1)
    assert job.state == ("Failed", "BackoffLimitExceeded")


@pytest.mark.parametrize("with_pods", [True, False])
def test_a_work_queue_does_not_succeed_without_the_workers_that_were_busy(paper, with_pods):
    job = paper.submit(batch_job(parallelism=2))
    paper.run_all(job)
    paper.exit(job.pod("0"))
    backup = [each for each in back_up(paper) if with_pods or each["kind"] != "Pod"]
    lose_everything(paper)

    job = restore(paper, backup)["j"]
    assert (job.status.ending, job.pods(phase="Pending")) == (None, ["1"])
    finish(paper, job)
    assert job.status.message == "all workers have ended, and 2 succeeded"
