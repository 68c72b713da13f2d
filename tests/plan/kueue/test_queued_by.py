"""Who maintains a job's Workload, when Kueue changes at an awkward moment."""

import pytest

from tests.support.jobs import pytorch_job
from tests.support.kueue.administrator import cpus, queued
from tests.support.kueue.setups import AS_SHIPPED, INTEGRATIONS_ON


@pytest.fixture
def world(paper_with_kueue):
    paper_with_kueue.kueue.add_queue(cpu=2)
    return paper_with_kueue


@pytest.mark.parametrize("crash_after", [None, 0])
def test_a_user_suspends_a_job_that_an_integration_started_before_it_was_off(world, crash_after):
    world.kueue.start(INTEGRATIONS_ON)
    job = world.submit(queued(pytorch_job(Worker=cpus(2))))
    world.run_all(job)
    world.kueue.start(AS_SHIPPED)

    world.crash_after = crash_after
    job.suspend()
    assert (job.state, job.pods()) == (("Suspended", "Suspended"), [])
    assert not world.kueue.has_quota(job)

    job.resume()
    assert len(job.pods()) == 2


def test_a_job_is_queued_although_the_watch_on_workloads_restarts_meanwhile(world, monkeypatch):
    reader = world.operator._jobs.kueue
    read = reader._priority_class

    def read_as_kueue_is_upgraded(job):
        monkeypatch.undo()
        reader.watch._stop()
        return read(job)

    monkeypatch.setattr(reader, "_priority_class", read_as_kueue_is_upgraded)
    job = world.submit(queued(pytorch_job(Worker=cpus(3))))
    assert (job.status.reason, job.pods()) == ("Queued", [])
