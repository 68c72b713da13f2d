"""Kueue may be absent, come late, be down, be old, change its set-up, or be removed."""

from dataclasses import replace

import pytest

from muster.kube.errors import ApiError
from tests.sharing.steps import (
    charges,
    live_pods,
    runs,
    succeeds,
    trainer,
    waits,
    waits_for_quota,
)
from tests.support.jobs import batch_job, pytorch_job
from tests.support.kueue import program
from tests.support.kueue.administrator import cpus, queued
from tests.support.kueue.audit import is_musters
from tests.support.kueue.setups import AS_SHIPPED, INTEGRATIONS_ON
from tests.support.real import RealWorld
from tests.support.waiting import eventually

as_shipped = pytest.mark.parametrize("kueue_setup", ["as-shipped"], indirect=True)
integrations_on = pytest.mark.parametrize("kueue_setup", ["integrations-on"], indirect=True)


def test_kueue_is_installed_after_muster_and_later_removed(world_before_kueue, kueue_setup):
    world, kueue = world_before_kueue, world_before_kueue.kueue
    early = runs(world.submit(queued(batch_job("early", worker=cpus(each=6)))))
    assert early.event("NotQueued")[0].warning
    assert "outside its queue" in early.status.message
    pods = early.uids()

    kueue.start(kueue_setup)
    kueue.add_queue(cpu=2)
    running = runs(world.submit(trainer("running")), 2)
    waits_for_quota(world.submit(trainer("waiting")))
    world.restart_operator()
    assert (early.uids(), kueue.workload(early)) == (pods, None)

    pods = running.uids()
    kueue.uninstall()
    world.restart_operator()
    world.until(lambda: running.status.tracking.queued_by == "Nobody")
    assert (running.uids(), running.state[0]) == (pods, "Running")


@as_shipped
def test_a_job_that_ran_before_the_upgrade_is_never_queued(world_before_kueue, kueue_setup):
    """The first release ran a labelled job at once, and left it with this status."""
    world, kueue = world_before_kueue, world_before_kueue.kueue
    kueue.start(kueue_setup)
    kueue.add_queue(cpu=1)
    job = runs(world.submit(pytorch_job(Worker=cpus(2, "ExitCode"), restartScope="Group")), 2)
    pods = job.uids()
    with world.operator_down():
        world.patch(job.kind, job.name, queued({}))
    assert (job.uids(), job.status.tracking.queued_by) == (pods, "Nobody")

    world.exit(job.pod("worker-0"), code=137)
    runs(job, 2)
    assert not kueue.workload(job)


def test_with_only_v1beta1_a_job_is_preempted_and_resumes(world_before_kueue, kueue_setup):
    world, kueue = world_before_kueue, world_before_kueue.kueue
    if program.PROGRAM and isinstance(world, RealWorld):
        world.intercept = hide_v1beta2  # The real Kueue cannot run without it.
        kueue.start(kueue_setup)
    else:
        kueue.start(replace(kueue_setup, version="v1beta1"))
    kueue.add_queue(cpu=2)
    job = runs(world.submit(queued(batch_job(worker=cpus(), parallelism=2, completions=2))), 2)
    assert world.operator.workloads.api_version == "kueue.x-k8s.io/v1beta1"

    high = kueue.add_priority("high", 9)
    preemptor = runs(world.submit(queued(batch_job("urgent", worker=cpus(each=2)), priority=high)))
    assert high in str(kueue.workload(preemptor)["spec"])
    waits_for_quota(job)
    succeeds(preemptor)
    succeeds(runs(job, 2))
    assert charges(job) == (0, 0, 0)


async def hide_v1beta2(method, path, send):
    if path.startswith("/apis/kueue.x-k8s.io/v1beta2"):
        raise ApiError(404, "NotFound")
    return await send()


def test_while_kueue_is_down_no_job_starts_and_none_is_stopped(world, kueue):
    kueue.add_queue(cpu=3)
    running = runs(world.submit(trainer("running")), 2)
    world.until(lambda: kueue.holds(running, "PodsReady"))
    pods = running.uids()

    with kueue.down():
        world.restart_operator()
        new = world.submit(queued(batch_job("new", worker=cpus())))
        waits(new, "Queued", "webhook")
        assert (running.uids(), running.state[0]) == (pods, "Running")
    runs(new)


def test_a_job_that_ends_while_kueue_is_down_gives_its_quota_back_afterwards(world, kueue):
    kueue.add_queue(cpu=2)
    job = runs(world.submit(trainer()), 2)
    waits_for_quota(other := world.submit(trainer("other")))

    # The operator is never idle meanwhile, because Kueue's webhook refuses its changes to pods.
    with world.one_step(), kueue.down():
        world.exit(*map(job.pod, live_pods(job)))
        if not isinstance(world, RealWorld):
            world.let_operator_finish()
        eventually(lambda: job.state[0] == "Succeeded")
        assert kueue.has_quota(job)
    runs(other, 2)
    world.until(lambda: len(world.tracked_pods()) == 2)


@integrations_on
def test_muster_takes_over_when_an_upgrade_of_kueue_switches_its_integration_off(world, kueue):
    kueue.add_queue(cpu=2)
    running = runs(world.submit(trainer("running")), 2)
    waits_for_quota(waiting := world.submit(trainer("waiting")))
    pods = running.uids()

    kueue.start(AS_SHIPPED)
    world.restart_operator()
    assert running.uids() == pods
    succeeds(running)
    runs(waiting, 2)
    assert is_musters(kueue.workload(waiting))
    assert not any(each["metadata"].get("finalizers") for each in world.list("Workload"))
    succeeds(waiting)


@integrations_on
def test_a_job_that_is_deleted_after_its_integration_is_switched_off_frees_its_quota(world, kueue):
    kueue.add_queue(cpu=2)
    job = runs(world.submit(trainer()), 2)

    kueue.start(AS_SHIPPED)
    world.delete(job.kind, job.name)
    runs(world.submit(trainer("other")), 2)


@as_shipped
def test_muster_hands_over_when_kueues_integration_is_switched_on(world, kueue):
    kueue.add_queue(cpu=2)
    running = runs(world.submit(trainer("running", restart="Never")), 2)
    marks = {"annotations": {"example.com/owner": "vision"}}
    annotated = pytorch_job("waiting", Worker=cpus(2, "Never", metadata=marks))
    waits_for_quota(waiting := world.submit(queued(annotated)))

    kueue.start(INTEGRATIONS_ON)
    jobs = [running, waiting]
    world.until(lambda: waiting.status.tracking.queued_by == "Kueue")
    while jobs:
        job = world.until(lambda: [each for each in jobs if len(live_pods(each)) == 2])[0]
        world.run_all(job)
        succeeds(job)
        jobs.remove(job)
    assert charges(running) == charges(waiting) == (0, 0, 0)
    template = waiting.stored["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]
    assert template["metadata"]["annotations"]["example.com/owner"] == "vision"
