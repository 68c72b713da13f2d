"""Quota that a job could otherwise hold for ever, with no pod to use it."""

import pytest

from muster.kube.errors import ApiError
from tests.support.jobs import pytorch_job
from tests.support.kueue.administrator import cpus, queued
from tests.support.kueue.setups import AS_SHIPPED, INTEGRATIONS_ON


@pytest.fixture
def world(paper_with_kueue):
    paper_with_kueue.kueue.add_queue(cpu=2)
    return paper_with_kueue


def test_a_finished_job_does_not_wait_for_a_pod_on_a_lost_node(world):
    job = world.submit(queued(pytorch_job(Master=cpus(), Worker=cpus())))
    world.run(job.pod("master-0"))
    world.run(job.pod("worker-0"), node="b")
    world.silence_node("b")

    world.exit(job.pod("master-0"))
    assert job.pods(phase="Running") == ["worker-0"]
    assert world.kueue.holds(job, "Finished")


def test_a_job_that_waits_for_its_spec_to_be_mended_has_quota_only_while_it_has_pods(world):
    job = world.submit(queued(pytorch_job(Master=cpus(1, "ExitCode"))))
    world.run_all(job)
    job.scale(Master=2)
    assert world.kueue.has_quota(job)

    world.exit(job.pod("master-0"), code=137)
    assert (job.status.reason, world.kueue.workload(job)) == ("InvalidSpec", None)

    job.scale(Master=1)
    assert job.pods(phase="Pending") == ["master-0"]
    assert job.status.retries == 1


def test_a_job_ends_after_its_integration_is_off_and_a_policy_refuses_the_dry_run(world):
    world.kueue.start(INTEGRATIONS_ON)
    job = world.submit(queued(pytorch_job(Master=cpus())))
    world.run_all(job)
    world.kueue.start(AS_SHIPPED)
    webhook = world.store.webhook

    def refuse_new_jobs(actor, old, new):
        if not old and new["kind"] == "PyTorchJob":
            raise ApiError(403, "Forbidden", "the policy allows no new jobs")
        return webhook(actor, old, new)

    world.store.webhook = refuse_new_jobs
    world.exit(job.pod("master-0"))
    assert world.kueue.holds(job, "Finished")
