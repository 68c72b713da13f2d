"""A job that loses its admission stops at no charge, gives its quota back, and runs again later."""

from dataclasses import replace

import pytest

from tests.sharing.steps import (
    charges,
    gets_pods,
    live_pods,
    runs,
    succeeds,
    trainer,
    waits,
    waits_for_quota,
)
from tests.support.jobs import indexed_job, mpi_job
from tests.support.kueue.administrator import cpus, queued
from tests.support.store import merge, uid_of

FREE = (0, 0, 0)


def urgent(world, workers=2):
    return world.submit(trainer("urgent", workers, priority=world.kueue.add_priority("high", 9)))


@pytest.mark.parametrize(
    "manifest",
    [
        *(trainer(restart=each, backoffLimit=0) for each in ("Never", "OnFailure", "ExitCode")),
        trainer(restart="Never", restartScope="Group", backoffLimit=0),
        queued(mpi_job(Launcher=cpus(), Worker=cpus(), backoffLimit=0)),
    ],
    ids=["Never", "OnFailure", "ExitCode", "Group", "MPIJob"],
)
def test_preemption_costs_no_retry_and_the_job_resumes(world, kueue, manifest):
    kueue.add_queue(cpu=2)
    job = runs(world.submit(manifest))

    preemptor = runs(urgent(world), 2)
    waits_for_quota(job)
    succeeds(preemptor)
    runs(job)
    assert len(live_pods(job)) == 2
    succeeds(job)
    assert charges(job) == FREE


def test_a_preempted_job_keeps_its_quota_until_its_last_pod_has_stopped(world, kueue):
    kueue.add_queue(cpu=2)
    job = runs(world.submit(trainer()), 2)
    world.hold_termination(slow := job.pod("worker-1"))

    preemptor = urgent(world)
    world.until(lambda: live_pods(job) == ["worker-1"])
    assert (job.status.reason, "Preempted" in job.status.message) == ("Queued", True)
    waits_for_quota(preemptor)
    assert kueue.has_quota(job)

    world.finish_termination(slow)
    runs(preemptor, 2)


def test_a_preempted_batch_job_keeps_its_completions_and_asks_only_for_the_rest(world, kueue):
    kueue.add_queue(cpu=2)
    manifest = indexed_job(worker=cpus(), parallelism=2, completions=3, backoffLimit=0)
    job = runs(world.submit(queued(manifest)), 2)
    world.exit(*map(job.pod, live_pods(job)))
    runs(job)

    preemptor = runs(urgent(world), 2)
    waits_for_quota(job)
    assert kueue.asks_for(job) == {"worker": 1}
    succeeds(preemptor)
    succeeds(runs(job))
    assert (job.status.completed_indexes, job.status.failed, charges(job)) == ("0-2", 0, FREE)


def test_a_preempted_job_comes_back_on_another_flavor(world, kueue):
    first, second = (kueue.add_flavor(each, nodeLabels={"pool": each}) for each in "ab")
    kueue.add_queue(flavors={first: {"cpu": 2}, second: {"cpu": 1}})
    job = runs(world.submit(trainer(workers=1)))
    assert job.pod("worker-0")["spec"]["nodeSelector"] == {"pool": "a"}

    runs(urgent(world), 2)
    assert gets_pods(job)[0]["spec"]["nodeSelector"] == {"pool": "b"}


def is_deactivated(job, *words):
    """Kueue's own integration suspends the job. Muster leaves its spec alone."""
    kueue = job.world.kueue
    waits(job, "Suspended" if kueue.handles(job.kind) else "Queued", "deactivated", *words)
    job.world.until(lambda: not kueue.has_quota(job))


def test_a_deactivated_job_waits_until_it_is_activated(world, kueue):
    kueue.add_queue(cpu=2)
    job = runs(world.submit(trainer(restart="Never")), 2)

    kueue.set_active(job, False)
    is_deactivated(job)
    world.restart_operator()
    is_deactivated(job)

    kueue.set_active(job, True)
    succeeds(runs(job, 2))
    assert charges(job) == FREE


def test_a_job_whose_workload_is_deleted_is_queued_again(world, kueue):
    kueue.add_queue(cpu=2)
    job = runs(world.submit(trainer(restart="Never")), 2)
    before = uid_of(kueue.workload(job))
    kueue.set_quota(cpu=1)

    kueue.delete_workload(job)
    waits_for_quota(job)
    assert uid_of(kueue.workload(job)) != before
    kueue.set_quota(cpu=2)
    succeeds(runs(job, 2))
    assert charges(job) == FREE


def test_a_queue_that_is_drained_stops_its_jobs_until_it_is_opened(world, kueue):
    kueue.add_queue(cpu=2)
    job = runs(world.submit(trainer(restart="Never")), 2)

    kueue.edit_queue(stopPolicy="HoldAndDrain")
    waits(job, "Queued", "ClusterQueue")
    world.until(lambda: not kueue.has_quota(job))
    kueue.edit_queue(stopPolicy="None")
    assert charges(runs(job, 2)) == FREE


def test_a_check_that_asks_for_a_retry_evicts_and_one_that_rejects_deactivates(world, kueue):
    kueue.add_queue(cpu=2, checks=[kueue.add_check("nodes")])
    job = world.submit(trainer(restart="Never"))
    kueue.answer_check(job, "Ready")
    runs(job, 2)

    kueue.answer_check(job, "Retry")
    waits(job, "Queued", "Pending")
    kueue.answer_check(job, "Ready")
    runs(job, 2)

    kueue.answer_check(job, "Rejected", "no such machines")
    is_deactivated(job, "no such machines")
    assert charges(job) == FREE


@pytest.mark.parametrize("kueue_setup", ["as-shipped"], indirect=True)
def test_a_job_that_a_check_rejected_can_be_activated_again(world, kueue):
    """Under Kueue's own integration, such a Workload stays out of its queue for good."""
    kueue.add_queue(cpu=2, checks=[kueue.add_check("nodes")])
    job = world.submit(trainer())
    kueue.answer_check(job, "Rejected")
    is_deactivated(job)

    kueue.set_active(job, True)
    kueue.answer_check(job, "Ready")
    runs(job, 2)


def test_a_job_past_its_maximum_execution_time_is_stopped(world, kueue):
    kueue.add_queue(cpu=2)
    limit = {"metadata": {"labels": {"kueue.x-k8s.io/max-exec-time-seconds": "1"}}}
    job = world.submit(merge(trainer(), limit))

    is_deactivated(job, "maximum execution time")
    assert charges(job) == FREE


def test_pods_ready_follows_the_pods_through_a_group_restart(world, kueue):
    kueue.add_queue(cpu=2)
    job = world.submit(trainer(restart="ExitCode", restartScope="Group"))
    gets_pods(job, 2)
    assert not kueue.holds(job, "PodsReady")

    runs(job, 2)
    world.until(lambda: kueue.condition(job, "PodsReady").get("reason") == "Started")
    world.evict(job.pod("worker-1"))
    world.until(lambda: kueue.condition(job, "PodsReady")["reason"] == "WaitForRecovery")
    runs(job, 2)
    world.until(lambda: kueue.holds(job, "PodsReady"))


def test_a_job_whose_pods_do_not_start_in_time_is_queued_again(world, kueue, kueue_setup):
    kueue.start(replace(kueue_setup, pods_ready_seconds=2, requeue_seconds=1))
    kueue.add_queue(cpu=2)
    job = world.submit(trainer(restart="Never"))

    world.until(lambda: job.pods(attempt=1) or job.status.tracking.attempt > 1)
    assert "PodsReady timeout" in str(kueue.workload(job)["status"]["conditions"])
    assert charges(job) == FREE
