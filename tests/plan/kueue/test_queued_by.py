"""Who maintains a job's Workload, when Kueue changes at an awkward moment."""

import pytest

from muster.kube.errors import ApiError
from muster.model.kueue_gates import gated
from tests.support.jobs import after, pytorch_job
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


def test_an_integration_that_is_installed_later_has_the_job_that_it_stops(paper_before_kueue):
    world = paper_before_kueue
    job = world.submit(queued(pytorch_job(Worker=cpus(2))))
    world.run_all(job)

    world.kueue.start(INTEGRATIONS_ON).add_queue(cpu=2)
    world.run_all(job)
    assert job.status.tracking.queued_by == "Kueue"
    assert job.status.message == "2 of 2 replicas running"


@pytest.mark.parametrize("has_annotation", [True, False])
def test_a_job_is_taken_over_despite_an_admission_policy_or_says_why_not(world, has_annotation):
    world.kueue.start(INTEGRATIONS_ON).set_quota(cpu=1)
    metadata = {"annotations": {"example.com/owner": "ana"}} if has_annotation else None
    job = world.submit(queued(pytorch_job(Worker=cpus(2), metadata=metadata)))
    world.kueue.start(AS_SHIPPED)
    kueues_webhook = world.store.webhook

    def require_owner(actor, old, new):
        if not old and new["kind"] == "PyTorchJob" and not new["metadata"].get("annotations"):
            raise ApiError(403, "Forbidden", "a job must name its owner")
        return kueues_webhook(actor, old, new)

    world.store.webhook = require_owner
    world.kueue.set_quota(cpu=2)
    assert bool(job.pods()) == has_annotation
    assert ("a job must name its owner" in job.status.message) != has_annotation


@pytest.mark.parametrize("has_gate", [True, False])
def test_a_job_stops_waiting_for_a_dependency_after_its_integration_is_off(world, has_gate):
    world.kueue.start(INTEGRATIONS_ON)
    manifest = queued(pytorch_job(Worker=cpus(2), runAfter=[{"name": "first"}]))
    first = world.submit(after("first"))
    job = world.submit(gated(manifest, has_kueue=True) if has_gate else manifest)
    world.run_all(first)
    world.kueue.start(AS_SHIPPED)

    world.exit(first.pod("0"))
    assert (job.status.tracking.queued_by, len(job.pods())) == ("Muster", 2)


def test_a_waiting_job_is_made_smaller_after_its_integration_is_off(world):
    world.kueue.start(INTEGRATIONS_ON)
    job = world.submit(queued(pytorch_job(Worker=cpus(3))))
    world.kueue.start(AS_SHIPPED)

    job.scale(Worker=2)
    assert len(job.pods()) == 2


def test_a_waiting_jobs_workload_is_deleted_after_its_integration_is_off(world):
    world.kueue.start(INTEGRATIONS_ON)
    job = world.submit(queued(pytorch_job(Worker=cpus(3))))
    before = world.kueue.workload(job)["metadata"]["uid"]
    world.kueue.start(AS_SHIPPED)

    world.kueue.delete_workload(job)
    assert world.kueue.workload(job)["metadata"]["uid"] != before
