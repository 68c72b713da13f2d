"""Where a job's time goes. The simulator checks that the parts add up to the job's life.

The clock of these stories stands at whole seconds. So an event that the operator sees late is
dated one second on, which is the latest that Kubernetes' rounded time allows.
"""

from contextlib import closing
from datetime import timedelta

import pytest

from muster.model.time_spent import time_spent
from tests.plan.supervision.jobs import running as supervised
from tests.support.backups import back_up, lose_everything, restore
from tests.support.jobs import after, batch_job, mpi_job, pytorch_job, role, tf_job
from tests.support.supervised_world import SupervisedWorld


def spent(job):
    """The seconds of each kind up to now, less those at zero."""
    found = time_spent(job.status, job.world.now())
    names = ("waiting", "starting", "running", "recovering")
    return {name: round(n, 3) for name in names if (n := getattr(found, f"{name}_seconds"))}


def goodput(job):
    return time_spent(job.status, job.world.now()).goodput


def started(world, manifest):
    job = world.submit(manifest)
    world.run_all(job)
    return job


def test_a_life_with_a_queue_a_failure_and_a_suspension(paper):
    first = started(paper, after("first"))
    policy = {"restartScope": "Group", "runAfter": [{"name": "first"}]}
    job = paper.submit(pytorch_job(Master=1, Worker=1, **policy))
    paper.pass_time(300)
    paper.exit(*map(first.pod, first.pods()))
    paper.leave_unscheduled(job.pod("master-0"), "no room")
    paper.pass_time(10)
    paper.hold_in(job.pod("master-0"), "ImagePullBackOff")
    paper.pass_time(30)
    paper.run(job.pod("master-0"))
    paper.pass_time(10)
    assert (spent(job), goodput(job)) == ({"waiting": 310, "starting": 40}, None)

    paper.run_all(job)
    paper.pass_time(500)
    paper.hold_termination(master := job.pod("master-0"))
    paper.exit(job.pod("worker-0"), code=1)
    paper.pass_time(30)
    paper.finish_termination(master)
    paper.pass_time(20)
    paper.run_all(job)
    paper.pass_time(200)
    job.suspend()
    paper.pass_time(100)
    job.resume()
    paper.pass_time(10)
    paper.run_all(job)
    paper.pass_time(100)
    paper.exit(job.pod("master-0"))

    paper.pass_time(1000)
    assert spent(job) == {"waiting": 410, "starting": 50, "running": 800, "recovering": 50}
    assert job.status.time_spent.running_seconds == 800
    assert goodput(job) == pytest.approx(0.8)  # The wait before the first start is left out.


def test_time_that_passes_costs_no_write(paper):
    job = started(paper, tf_job(Worker=1))
    stored = job.stored
    paper.pass_time(3600)
    paper.restart_operator()
    assert (job.stored, spent(job)) == (stored, {"running": 3600})


def test_the_delay_before_a_retry_is_recovery(paper):
    job = started(paper, tf_job(Worker=role(1, "ExitCode")))
    began = paper.now()
    for _ in range(3):
        paper.exit(job.pod("worker-0"), code=137)
        paper.until(lambda: job.pods(phase="Pending"))
        paper.run_all(job)
    assert spent(job) == {"recovering": (paper.now() - began).total_seconds()}


def test_a_failure_counts_from_when_it_happened_and_not_from_when_it_was_seen(paper):
    job = started(paper, pytorch_job(Master=1, Worker=1, restartScope="Group"))
    with paper.operator_down():
        paper.pass_time(99)
        paper.exit(job.pod("worker-0"), code=1)
        paper.pass_time(601)
    assert spent(job) == {"running": 100, "recovering": 600}


def test_a_lost_node_counts_from_when_it_stopped_being_ready(paper):
    job = started(paper, pytorch_job(Master=1, restartScope="Group", nodeLostSeconds=120))
    paper.pass_time(99)
    paper.silence_node("a")
    paper.pass_time(120)
    assert spent(job) == {"running": 100, "recovering": 119}


def test_the_silence_of_a_stall_is_not_running(paper):
    job = started(paper, pytorch_job(Master=1, Worker=1, stallTimeoutSeconds=900))
    paper.pass_time(500)
    paper.last_line = paper.now()
    paper.pass_time(900)
    assert spent(job) == {"running": 500, "recovering": 900}


@pytest.mark.parametrize("seen", [True, False])
def test_the_kubelets_restart_of_a_container_is_recovery(paper, seen):
    job = started(paper, tf_job(Worker=role(2, "OnFailure")))
    paper.pass_time(100)
    if not seen:
        paper.stop_operator()
    paper.exit(job.pod("worker-1"), code=1)
    paper.pass_time(10)
    paper.restart_container(job.pod("worker-1"))
    paper.pass_time(50)
    paper.restart_operator()
    assert spent(job) == {"running": 150, "recovering": 10}


def test_a_job_that_was_never_seen_to_run_is_dated_by_its_containers(paper):
    job = paper.submit(tf_job(Worker=1))
    with paper.operator_down():
        paper.pass_time(4)
        paper.run_all(job)
        paper.pass_time(20)
        paper.exit(job.pod("worker-0"))
        paper.pass_time(61)
    assert spent(job) == {"starting": 5, "running": 20, "waiting": 60}


def test_a_job_waits_until_an_operator_sees_it(paper):
    with paper.operator_down():
        job = paper.submit(tf_job(Worker=1))
        paper.pass_time(61)
    assert spent(job) == {"waiting": 60}


def test_a_pool_runs_while_any_of_its_pods_does(paper):
    job = started(paper, batch_job(completions=3, parallelism=2))
    first, second = map(job.pod, job.pods())
    paper.pass_time(10)
    paper.exit(first, code=1)
    paper.pass_time(90)
    assert spent(job) == {"running": 100}

    paper.exit(second)
    paper.pass_time(5)
    paper.run_all(job)
    paper.pass_time(50)
    paper.exit(*map(job.pod, job.pods(phase="Running")))
    assert job.status.ending == "Succeeded"
    assert (spent(job)["running"], sum(spent(job).values())) == (150, 155)


def test_idle_workers_are_not_running_and_an_evaluator_holds_nothing_up(paper):
    mpi = paper.submit(mpi_job("mpi", Launcher=1, Worker=1))
    tf = paper.submit(tf_job(Worker=1, Evaluator=1))
    paper.run(mpi.pod("worker-0"), tf.pod("worker-0"))
    paper.pass_time(10)
    assert (spent(mpi), spent(tf)) == ({"starting": 10}, {"running": 10})


def test_a_restart_in_place_is_timed_by_the_supervisors_to_a_fraction_of_a_second():
    with closing(SupervisedWorld()) as world:
        job = supervised(world)
        uids, master = job.uids(), job.pod("master-0")
        world.pass_time(100.9)
        world.hold_termination(master)
        world.exit(job.pod("worker-1"), code=1, ago=0.1)
        world.pass_time(0.25)
        world.finish_termination(master)
        world.pass_time(10)
        assert job.uids() == uids
        assert spent(job) == {"running": 110.8, "recovering": 0.35}


def test_a_restart_by_new_pods_that_takes_less_than_a_second_is_not_rounded(paper):
    job = started(paper, pytorch_job(Master=1, Worker=1, restartScope="Group"))
    paper.pass_time(100.75)
    paper.exit(job.pod("worker-0"), code=1)
    paper.pass_time(0.5)
    paper.run_all(job)
    assert spent(job) == {"running": 100.75, "recovering": 0.5}


@pytest.mark.parametrize(
    "status",
    [
        {"timeSpent": None, "tracking": {"timing": None}},  # As the first release stored it.
        {"timeSpent": {"runningSeconds": -1}},
        {"tracking": {"timing": {"since": "0001-01-01T00:00:00Z"}}},
    ],
)
def test_a_job_whose_past_is_unknown_gets_no_figures(paper, status):
    job = started(paper, tf_job(Worker=1))
    paper.patch("TFJob", "j", {"status": status}, "status")
    paper.pass_time(10)
    paper.exit(job.pod("worker-0"))
    assert (job.status.ending, job.status.time_spent) == ("Succeeded", None)


@pytest.mark.parametrize("with_status", [True, False])
def test_a_restored_job_keeps_its_figures_only_if_it_had_ended(paper, with_status):
    done = started(paper, tf_job("done", Worker=1))
    started(paper, tf_job("live", Worker=1))
    paper.pass_time(50)
    paper.exit(done.pod("worker-0"))
    backup = back_up(paper)
    lose_everything(paper)
    paper.frozen_time += timedelta(days=1)

    jobs = restore(paper, backup, status=with_status)
    paper.pass_time(60)
    paper.run_all(jobs["live"])
    assert jobs["live"].status.time_spent is None
    assert not with_status or spent(jobs["done"]) == {"running": 50}


def test_the_api_server_stores_the_figures(real):
    job = started(real, tf_job(Worker=1))
    real.exit(job.pod("worker-0"))
    life = job.status.completion_time.timestamp() - job.status.start_time.timestamp()
    assert job.status.time_spent.running_seconds > 0
    assert sum(spent(job).values()) > life - 2
