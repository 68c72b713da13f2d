"""Suspending and resuming, as people and Kueue do it."""

from tests.support.jobs import pytorch_job, role, tf_job


def test_a_job_that_is_created_suspended_has_no_pods_and_no_start(world):
    job = world.submit(tf_job(Worker=2, suspend=True))
    assert job.conditions == [("Created", "True"), ("Suspended", "True")]
    assert (job.pods(), job.services(), job.status.start_time) == ([], [], None)

    job.resume()
    assert job.pods(attempt=0) == ["worker-0", "worker-1"]
    assert job.state == ("Created", "Starting")
    assert job.status.condition("Suspended").reason == "TFJobResumed"
    assert job.status.start_time


def test_a_running_job_is_active_until_its_pods_are_gone_and_pays_nothing(world):
    job = world.submit(tf_job(Worker=3, successPolicy="AllWorkers", ttlSecondsAfterFinished=0))
    world.run_all(job)
    world.exit(job.pod("worker-2"))
    slow = job.pod("worker-1")
    world.hold_termination(slow)

    job.suspend()
    assert job.conditions == [("Created", "True"), ("Running", "False"), ("Suspended", "True")]
    assert job.counts == {"Worker": {"active": 1, "succeeded": 1}}

    world.finish_termination(slow)
    assert job.counts == {"Worker": {"succeeded": 1}}
    assert job.pods() == job.services() == []

    job.resume()
    world.run_all(job)
    assert job.counts == {"Worker": {"active": 3}}
    assert job.state == ("Running", "Running")
    assert (job.status.retries, job.status.disruptions, job.status.failures) == (0, 0, [])
    assert len(job.event("TFJobSuspended")) == len(job.event("TFJobResumed")) == 1


def test_a_quick_resume_waits_for_every_old_pod(world):
    job = world.submit(tf_job(Worker=2))
    world.run_all(job)
    slow = job.pod("worker-0")
    world.hold_termination(slow)

    job.suspend()
    job.resume()
    world.exit(slow, code=0)
    assert (job.pods(), job.status.ending) == (["worker-0"], None)

    world.finish_termination(slow)
    assert job.pods(phase="Pending") == ["worker-0", "worker-1"]


def test_kueue_can_change_the_templates_in_the_update_that_admits_the_job(world):
    job = world.submit(pytorch_job(Master=1, suspend=True))
    flavour = {"Master": {"template": {"spec": {"nodeSelector": {"pool": "spot"}}}}}

    job.edit(runPolicy={"suspend": False}, pytorchReplicaSpecs=flavour)
    assert job.pod("master-0")["spec"]["nodeSelector"] == {"pool": "spot"}


def test_the_deadline_does_not_run_while_suspended_and_starts_afresh(paper):
    job = paper.submit(tf_job(Worker=1, activeDeadlineSeconds=60))
    paper.pass_time(50)
    job.suspend()
    paper.pass_time(3600)
    job.resume()

    paper.pass_time(59)
    assert job.status.ending is None
    paper.pass_time(1)
    assert job.status.reason == "DeadlineExceeded"


def test_the_retry_count_survives_a_suspension(paper):
    job = paper.submit(tf_job(Worker=role(1, "OnFailure"), backoffLimit=1))
    paper.run_all(job)
    paper.exit(job.pod("worker-0"), code=1)
    paper.restart_container(job.pod("worker-0"))
    job.suspend()
    job.resume()
    paper.run_all(job)

    paper.exit(job.pod("worker-0"), code=1)
    assert job.state == ("Failed", "BackoffLimitExceeded")


def test_a_success_that_came_just_before_a_suspension_is_kept(paper):
    job = paper.submit(tf_job(Worker=1))
    paper.run_all(job)
    with paper.operator_down():
        paper.exit(job.pod("worker-0"))
        job.suspend()
    assert job.state == ("Succeeded", "Completed")


def test_a_restarting_job_that_is_suspended_is_no_longer_restarting(paper):
    job = paper.submit(pytorch_job(Master=1))
    paper.run_all(job)
    paper.evict(job.pod("master-0"))
    job.suspend()
    assert job.conditions == [("Created", "True"), ("Suspended", "True")]
