"""A job that waits for a dependency, a turn or its schedule holds no quota."""

from dataclasses import replace

import pytest

from muster.api import labels
from muster.model.kueue_gates import gated
from tests.sharing.steps import gets_pods, runs, succeeds, trainer, until, waits, waits_for_quota
from tests.support.jobs import batch_job, pytorch_job, scheduled_job
from tests.support.kueue.administrator import cpus, queued
from tests.support.store import label, name_of, uid_of
from tests.support.world import JobHandle

AFTER_FIRST = [{"name": "first"}]


@pytest.fixture(params=["muster submit", "kubectl"])
def submit(request, world):
    """Only Muster's own commands add the admission gate."""
    with_gate = request.param == "muster submit"
    return lambda manifest: world.submit(gated(manifest, has_kueue=True) if with_gate else manifest)


def test_a_chain_runs_in_a_queue_that_holds_only_one_of_its_jobs(world, kueue, submit):
    kueue.add_queue(cpu=2)
    second = submit(trainer("second", runAfter=AFTER_FIRST))
    first = runs(submit(trainer("first")), 2)
    waits(second, "WaitingForDependency")
    world.until(lambda: not kueue.has_quota(second))

    succeeds(first)
    succeeds(runs(second, 2))


def test_a_job_whose_dependency_fails_is_left_with_no_quota(world, kueue, submit):
    kueue.add_queue(cpu=4)
    second = submit(trainer("second", runAfter=AFTER_FIRST))
    first = runs(submit(trainer("first", restart="Never")), 2)

    world.exit(first.pod("worker-0"), code=1)
    waits(second, "DependencyFailed")
    world.until(lambda: not kueue.has_quota(first) and not kueue.has_quota(second))


def test_a_job_that_waits_for_its_turn_leaves_the_quota_to_others(world, kueue, submit):
    kueue.add_queue(cpu=4)
    turns = {"group": "sweep", "limit": 1}
    first = runs(submit(trainer("first", concurrency=turns)), 2)
    second = submit(trainer("second", concurrency=turns))
    waits(second, "WaitingForTurn")
    runs(submit(trainer("other")), 2)

    succeeds(first)
    runs(second, 2)


def run_now(world, schedule, *kinds):
    """Trigger a schedule whose next tick is far away, and return the run's job of each kind."""
    handle = world.submit(schedule)
    world.patch(handle.kind, handle.name, {"metadata": {"annotations": {labels.TRIGGER: "1"}}})
    jobs = [world.until(lambda kind=kind: world.list(kind))[0] for kind in kinds]
    return [
        JobHandle(world, k, name_of(job), uid_of(job)) for k, job in zip(kinds, jobs, strict=True)
    ]


def pipeline():
    first = batch_job("first", worker=cpus(each=2))
    second = pytorch_job("second", Worker=cpus(2), runAfter=AFTER_FIRST)
    return scheduled_job(first, second, schedule="0 0 29 2 *")


def test_a_schedules_queue_is_that_of_its_runs(world, kueue):
    kueue.add_queue(cpu=1)
    first, second = run_now(world, queued(pipeline()), "BatchJob", "PyTorchJob")
    waits_for_quota(first)

    kueue.set_quota(cpu=2)
    succeeds(runs(first))
    assert label(gets_pods(second, 2)[0], "kueue.x-k8s.io/local-queue-name") == "team"


# A LocalQueue named `default` takes every pod, unless Kueue knows the pod's owner to be queued.


def test_with_a_default_queue_the_status_says_when_pods_are_queued_one_by_one(world, kueue):
    kueue.add_queue("default", cpu=1)
    job = world.submit(batch_job(worker=cpus(), parallelism=2, completions=2))

    world.until(lambda: job.status.reason == "Queued")
    for advice in ("kueue.x-k8s.io/queue-name", "BatchJob.v1.muster.dev", "externalFrameworks"):
        assert advice in job.status.message
    world.until(
        lambda: [p for p in job.owned("Pod").values() if not p["spec"].get("schedulingGates")]
    )


def test_with_a_default_queue_a_labelled_job_needs_only_the_setting(world, kueue):
    kueue.add_queue("default", cpu=2)
    job = world.submit(queued(batch_job(worker=cpus(), parallelism=2, completions=2), "default"))

    until(job, lambda: "externalFrameworks" in job.status.message)
    assert (job.status.reason, "label" in job.status.message) == ("Queued", False)


def test_with_the_setting_kueue_leaves_a_labelled_jobs_pods_alone(world, kueue, kueue_setup):
    kueue.start(replace(kueue_setup, external_frameworks=("BatchJob",)))
    kueue.add_queue("default", cpu=2)
    job = world.submit(queued(batch_job(worker=cpus(), parallelism=2, completions=2), "default"))

    assert [each["spec"].get("schedulingGates") for each in gets_pods(job, 2)] == [None, None]
    succeeds(runs(job, 2))
    assert len(world.list("Workload")) == 1


@pytest.mark.parametrize("kueue_setup", ["integrations-on"], indirect=True)
def test_a_chain_that_kueue_puts_into_the_default_queue_runs(world, kueue, submit):
    kueue.add_queue("default", cpu=2)
    second = submit(pytorch_job("second", Worker=cpus(2), runAfter=AFTER_FIRST))
    first = runs(submit(pytorch_job("first", Worker=cpus(2))), 2)
    waits(second, "WaitingForDependency")

    succeeds(first)
    succeeds(runs(second, 2))
