"""When a job has succeeded: successRules, sidecars, and failures that it can live with."""

import pytest

from tests.support.jobs import pytorch_job, role, tf_job
from tests.support.kueue.administrator import cpus, queued


def test_an_evaluator_that_the_rules_name_is_left_to_finish(world):
    rules = [{"role": "Chief"}, {"role": "Evaluator"}]
    job = world.submit(tf_job(Chief=1, Evaluator=1, successRules=rules, cleanPodPolicy="All"))
    world.run_all(job)

    world.exit(job.pod("chief-0"))
    assert job.state == ("Running", "Running")
    world.exit(job.pod("evaluator-0"))
    assert job.state == ("Succeeded", "Completed")
    assert job.status.message == "chief-0 and evaluator-0 succeeded"


def test_a_rule_with_a_count_takes_any_replicas(paper):
    job = paper.submit(tf_job(Worker=4, successRules=[{"role": "worker", "count": 2}]))
    paper.run_all(job)
    paper.exit(job.pod("worker-0"))
    assert job.status.ending is None

    paper.exit(job.pod("worker-3"))
    assert job.status.message == "2 of 4 workers succeeded"


def test_scaling_down_to_the_replicas_that_have_succeeded_ends_the_job(paper):
    job = paper.submit(tf_job(Worker=2, successPolicy="AllWorkers"))
    paper.run_all(job)
    paper.exit(job.pod("worker-0"))

    job.scale(Worker=1)
    assert job.state == ("Succeeded", "Completed")
    assert job.pods(phase="Running") == []
    assert job.counts == {"Worker": {"succeeded": 1}}


def with_proxy(world, workers=1, **policy):
    job = world.submit(tf_job(Worker=role(workers, sidecars=["proxy"]), **policy))
    world.run_all(job)
    return job


def test_a_sidecar_is_waited_for_and_named(world):
    job = with_proxy(world)
    world.exit(job.pod("worker-0"), ago=3600)
    assert job.state == ("Running", "WaitingForSidecar")
    assert "proxy" in job.status.message

    world.exit(job.pod("worker-0"), container="proxy")
    assert job.state == ("Succeeded", "Completed")


def test_a_sidecar_that_never_exits_is_stopped_after_its_grace(world):
    job = with_proxy(world, sidecarGraceSeconds=30)
    world.exit(job.pod("worker-0"), ago=28)
    assert job.state == ("Running", "WaitingForSidecar")

    world.until(lambda: job.status.ending)
    assert job.state == ("Succeeded", "Completed")
    assert job.pod("worker-0")["spec"]["activeDeadlineSeconds"] == 1
    assert job.counts == {"Worker": {"succeeded": 1}}


def test_a_failed_main_container_counts_at_once(world):
    job = with_proxy(world, sidecarGraceSeconds=30)
    world.exit(job.pod("worker-0"), code=1)
    assert job.state == ("Failed", "ReplicaFailed")
    assert job.pods(phase="Failed") == ["worker-0"]


def test_a_collector_that_is_injected_in_front_is_not_taken_for_the_main_container(real):
    collector = {"name": "metrics-logger-and-collector", "image": "collector:1"}

    def inject(body):
        if body["metadata"]["labels"].get("training.kubeflow.org/job-role") == "master":
            body["spec"]["containers"].insert(0, collector)

    real.admit_pod = inject
    job = real.submit(tf_job(Worker=2, sidecarGraceSeconds=600, cleanPodPolicy="All"))
    real.run_all(job)

    real.exit(job.pod("worker-0"), container="tensorflow")
    assert job.state == ("Running", "WaitingForSidecar")
    assert collector["name"] in job.status.message
    real.exit(job.pod("worker-0"), container=collector["name"])
    assert job.state == ("Succeeded", "Completed")


def test_the_sidecars_of_other_replicas_are_stopped_after_the_job_has_ended(paper):
    job = with_proxy(paper, workers=2, sidecarGraceSeconds=30)
    paper.exit(job.pod("worker-0"))
    paper.pass_time(60)
    paper.exit(job.pod("worker-1"))
    assert job.pods(phase="Running") == ["worker-1"]

    paper.pass_time(31)
    assert job.pods(phase="Running") == []


def test_work_that_is_done_is_not_redone_because_its_sidecar_was_evicted(paper):
    job = with_proxy(paper)
    paper.exit(job.pod("worker-0"), ago=60)
    paper.evict(job.pod("worker-0"))
    assert job.state == ("Succeeded", "Completed")


def test_work_that_is_done_is_not_redone_because_its_job_was_suspended(paper):
    job = with_proxy(paper)
    paper.exit(job.pod("worker-0"))
    job.suspend()
    assert (job.state, job.pods(phase="Running")) == (("Succeeded", "Completed"), [])


def test_work_that_is_done_is_not_redone_because_its_job_was_preempted(paper_with_kueue):
    world, kueue = paper_with_kueue, paper_with_kueue.kueue
    kueue.add_queue(cpu=1)
    job = world.submit(queued(tf_job(Worker=cpus(sidecars=["proxy"]))))
    world.run_all(job)
    world.exit(job.pod("worker-0"))

    high = kueue.add_priority("high", 9)
    urgent = world.submit(queued(tf_job("urgent", Worker=cpus()), priority=high))
    assert (job.state, urgent.pods()) == (("Succeeded", "Completed"), ["worker-0"])


def test_a_sidecar_that_fails_fails_its_pod(paper):
    job = with_proxy(paper)
    paper.exit(job.pod("worker-0"))
    paper.exit(job.pod("worker-0"), container="proxy", code=3)
    assert job.status.message == "container proxy of worker-0 on a exited with code 3"


def test_a_dynamic_worker_may_fail_and_deleting_its_pod_gives_it_another_go(world):
    job = world.submit(tf_job(Worker=2, enableDynamicWorker=True))
    world.run_all(job)
    world.exit(job.pod("worker-1"), code=1)
    assert job.state == ("Running", "Running")
    assert job.counts == {"Worker": {"active": 1, "failed": 1}}

    world.delete_pod(job.pod("worker-1"))
    world.run_all(job)
    assert job.counts == {"Worker": {"active": 2}}


def test_a_job_does_not_hang_when_tolerated_failures_put_success_out_of_reach(paper):
    job = paper.submit(tf_job(PS=1, Worker=2, enableDynamicWorker=True))
    paper.run_all(job)
    paper.exit(job.pod("worker-0"), code=1)
    assert job.status.ending is None

    paper.exit(job.pod("worker-1"))
    assert job.state == ("Failed", "ReplicaFailed")


@pytest.mark.parametrize("scope", ["Replica", "Group"])
def test_a_peer_that_dies_while_the_masters_sidecar_reports_does_not_undo_success(paper, scope):
    restart = "Never" if scope == "Replica" else None
    master = role(1, restart, sidecars=["collector"])
    job = paper.submit(
        pytorch_job(
            Master=master, Worker=role(1, restart), restartScope=scope, sidecarGraceSeconds=30
        )
    )
    paper.run_all(job)
    paper.exit(job.pod("master-0"))
    paper.pass_time(5)
    paper.exit(job.pod("worker-0"), code=1)
    paper.pass_time(60)
    assert job.state == ("Succeeded", "Completed")
