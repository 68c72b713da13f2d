"""A job holds the quota that its pods need, through restarts and edits, and no longer than that."""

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
from tests.support.jobs import batch_job, mx_job, pytorch_job
from tests.support.kueue.administrator import cpus, queued
from tests.support.store import uid_of

ELASTIC = {"elasticPolicy": {"minReplicas": 1, "maxReplicas": 4}}


def test_a_job_keeps_its_quota_through_a_group_restart(world, kueue):
    kueue.add_queue(cpu=2)
    job = runs(world.submit(trainer(restart="ExitCode", restartScope="Group")), 2)
    waits_for_quota(other := world.submit(trainer("other")))
    before = uid_of(kueue.workload(job)), kueue.condition(job, "Admitted")

    world.exit(job.pod("worker-1"), code=137)
    runs(job, 2)
    assert (uid_of(kueue.workload(job)), kueue.condition(job, "Admitted")) == before
    assert (job.pods(attempt=1), job.status.retries) == (["worker-0", "worker-1"], 1)
    waits_for_quota(other)


def test_the_pods_of_a_job_that_has_ended_are_stopped_and_keep_their_logs(world, kueue):
    kueue.add_queue(cpu=2)
    manifest = pytorch_job(Master=cpus(), Worker=cpus(), cleanPodPolicy="None")
    job = runs(world.submit(queued(manifest)), 2)
    waits_for_quota(other := world.submit(trainer("other")))
    world.hold_termination(worker := job.pod("worker-0"))

    world.exit(job.pod("master-0"))
    assert job.state[0] == "Succeeded"
    if kueue.handles(job.kind):  # Kueue's own integration does not wait for the pods.
        gets_pods(other, 2)
    else:
        assert kueue.has_quota(job)
    world.finish_termination(worker)
    runs(other, 2)
    assert (job.pods(), live_pods(job)) == (["master-0", "worker-0"], [])


def test_a_job_that_fails_gives_its_quota_back(world, kueue):
    kueue.add_queue(cpu=2)
    job = runs(world.submit(trainer(restart="Never")), 2)

    world.exit(job.pod("worker-1"), code=1)
    world.until(lambda: kueue.holds(job, "Finished"))
    assert (job.state[0], kueue.condition(job, "Finished")["reason"]) == ("Failed", "Failed")


def test_a_job_that_is_deleted_gives_its_quota_back(world, kueue):
    kueue.add_queue(cpu=2)
    job = runs(world.submit(trainer()), 2)
    waits_for_quota(other := world.submit(trainer("other")))

    world.delete(job.kind, job.name)
    runs(other, 2)
    world.until(lambda: not kueue.workload(job))


def test_a_batch_job_gives_back_the_quota_of_pods_that_it_will_not_need(world, kueue):
    kueue.add_queue(cpu=3)
    job = runs(world.submit(queued(batch_job(worker=cpus(), parallelism=3, completions=4))), 3)
    waits_for_quota(other := world.submit(trainer("other", workers=1)))

    world.exit(job.pod(live_pods(job)[0]))
    runs(job)
    assert kueue.asks_for(job) == {"worker": 3}
    world.exit(job.pod(live_pods(job)[0]))
    runs(other)
    assert kueue.asks_for(job) == {"worker": 2}
    succeeds(job)


def test_a_batch_job_asks_for_no_more_pods_than_it_has_completions(world, kueue):
    kueue.add_queue(cpu=2)
    job = runs(world.submit(queued(batch_job(worker=cpus(), parallelism=9, completions=2))), 2)
    assert kueue.asks_for(job) == {"worker": 2}


def test_an_elastic_job_that_grows_is_queued_again(world, kueue):
    kueue.add_queue(cpu=2)
    job = runs(world.submit(trainer(restart="Never", **ELASTIC)), 2)

    job.scale(Worker=3)
    waits_for_quota(job)
    assert kueue.asks_for(job) == {"worker": 3}
    kueue.set_quota(cpu=3)
    succeeds(runs(job, 3))
    assert charges(job) == (0, 0, 0)


def test_an_elastic_job_that_shrinks_leaves_the_rest_to_others(world, kueue):
    kueue.add_queue(cpu=3)
    job = runs(world.submit(trainer(workers=3, **ELASTIC)), 3)
    waits_for_quota(other := world.submit(trainer("other", workers=1)))
    kept = job.uids()["worker-0"]

    job.scale(Worker=2)
    runs(other)
    world.until(lambda: live_pods(job) == ["worker-0", "worker-1"])
    # Kueue's own integration suspends a job whose size changes.
    assert kueue.handles(job.kind) or job.uids()["worker-0"] == kept


def test_a_suspended_job_holds_no_quota(world, kueue):
    """Kueue has no integration for MXJob, so in either set-up `suspend` is the user's own."""
    kueue.add_queue(cpu=2)
    job = world.submit(queued(mx_job(Scheduler=cpus(), Worker=cpus(), suspend=True)))
    waits(job, "Suspended")
    assert not kueue.workload(job)

    job.resume()
    runs(job, 2)
    job.suspend()
    waits(job, "Suspended")
    runs(other := world.submit(trainer("other")), 2)
    job.resume()
    waits_for_quota(job)
    succeeds(other)
    runs(job, 2)


def test_a_job_that_is_created_suspended_is_kueues_only_if_its_integration_is_on(world, kueue):
    kueue.add_queue(cpu=2)
    job = world.submit(trainer(suspend=True))
    if not kueue.handles(job.kind):
        waits(job, "Suspended")
        assert not kueue.workload(job)
        job.resume()
    runs(job, 2)
