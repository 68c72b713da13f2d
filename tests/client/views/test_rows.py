"""The READY column of `muster list`."""

import pytest

from muster.client.jobs.lookup import ClusterObject
from muster.client.views.rows import row_of
from tests.support.jobs import batch_job, role, tf_job


def ready(job):
    readiness = row_of(ClusterObject(job.stored), job.world.now()).ready
    return f"{readiness.ready}/{readiness.wanted}"


@pytest.mark.parametrize(
    "manifest", [tf_job(Worker=role(2, "OnFailure")), batch_job("j", "OnFailure", parallelism=2)]
)
def test_pods_in_a_crash_loop_are_not_ready(world, manifest):
    job = world.submit(manifest)
    world.run_all(job)
    assert ready(job) == "2/2"

    first, second = map(job.pod, job.pods())
    world.exit(first, second, code=1)
    assert ready(job) == "0/2"

    world.restart_container(first)
    assert ready(job) == "1/2"


def test_a_pod_that_fails_its_readiness_probe_is_not_ready(paper):
    job = paper.submit(tf_job(Worker=2))
    paper.run_all(job)
    for status, shown in (("False", "1/2"), ("True", "2/2")):
        paper.kubelet.report(job.pod("worker-0"), conditions=[{"type": "Ready", "status": status}])
        paper.settle()
        assert ready(job) == shown
    assert "unready" not in job.stored["status"]


def test_a_pod_that_a_suspension_stops_before_it_has_started_is_not_ready(paper):
    job = paper.submit(tf_job(Worker=1))
    paper.hold_in(job.pod("worker-0"), "ContainerCreating")
    paper.hold_termination(job.pod("worker-0"))
    job.suspend()
    assert ready(job) == "0/1"
