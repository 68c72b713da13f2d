"""activeDeadlineSeconds and startupDeadlineSeconds."""

import pytest

from tests.support.jobs import ONE_OF_EACH, pytorch_job, tf_job


@pytest.mark.parametrize("kind", ONE_OF_EACH)
def test_a_quiet_job_fails_on_time_also_across_an_operator_restart(paper, kind):
    job = paper.submit(ONE_OF_EACH[kind](activeDeadlineSeconds=10))
    paper.run_all(job)
    paper.pass_time(4)
    paper.restart_operator()

    paper.pass_time(5)
    assert job.state == ("Running", "Running")
    paper.pass_time(1)
    assert job.state == ("Failed", "DeadlineExceeded")
    assert job.pods(phase="Running") == []


def test_the_real_operator_wakes_for_the_deadline_of_every_kind(real):
    jobs = [
        real.submit(make(kind.lower(), activeDeadlineSeconds=5))
        for kind, make in ONE_OF_EACH.items()
    ]
    real.restart_operator()

    real.until(lambda: all(job.state == ("Failed", "DeadlineExceeded") for job in jobs))
    for job in jobs:
        assert (job.status.completion_time - job.status.start_time).total_seconds() >= 5


def test_an_edit_moves_the_deadline(paper):
    job = paper.submit(tf_job(Worker=1, activeDeadlineSeconds=10))
    job.edit(runPolicy={"activeDeadlineSeconds": 100})

    paper.pass_time(99)
    assert job.status.ending is None
    paper.pass_time(1)
    assert job.status.ending == "Failed"


def test_a_deadline_beyond_the_calendar_is_no_trouble(world):
    job = world.submit(tf_job(Worker=1, activeDeadlineSeconds=2**63 - 1))
    assert job.pods() == ["worker-0"]


def test_an_image_that_cannot_be_pulled_is_shown_and_then_frees_the_other_worker(world):
    job = world.submit(tf_job(Worker=2))
    world.run(job.pod("worker-0"))
    world.hold_in(job.pod("worker-1"), "ImagePullBackOff", 'Back-off pulling image "train:1"')
    assert job.status.reason == "ImagePullBackOff"
    assert job.status.message == 'worker-1: Back-off pulling image "train:1"'
    assert job.event("ImagePullBackOff")[0].warning

    job.edit(runPolicy={"startupDeadlineSeconds": 2})
    world.until(lambda: job.status.ending)
    assert job.status.reason == "StartupDeadlineExceeded"
    assert 'Back-off pulling image "train:1"' in job.status.message
    assert job.pods() == job.pods(phase="Failed") == ["worker-0"]


def test_the_startup_deadline_ends_once_all_have_started_and_begins_with_each_attempt(paper):
    job = paper.submit(pytorch_job(Master=1, restartScope="Group", startupDeadlineSeconds=60))
    paper.run_all(job)
    paper.pass_time(3600)
    paper.exit(job.pod("master-0"), code=1)

    paper.pass_time(59)
    assert job.status.ending is None
    paper.pass_time(1)
    assert job.status.reason == "StartupDeadlineExceeded"


def test_a_replacement_pod_is_not_held_to_a_startup_deadline_that_was_met(paper):
    job = paper.submit(pytorch_job(Master=1, startupDeadlineSeconds=60))
    paper.run_all(job)
    paper.evict(job.pod("master-0"))

    paper.pass_time(3600)
    assert job.status.ending is None
