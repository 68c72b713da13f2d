"""When the name of one of a job's pods or Services is taken."""

import msgspec
import pytest

from muster.api.pods import Pod
from muster.controller.reconciler import ObjectKey
from muster.plan.actions import MOST_CREATES
from tests.support.jobs import batch_job, mpi_job, pytorch_job, tf_job
from tests.support.world import name_of

HELD = ("Created", "FailedCreate")


def stranger(name):
    spec = {"containers": [{"name": "c", "image": "i"}]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec}


@pytest.fixture
def created(paper):
    """The name of every pod that the operator asks for."""
    names = []
    paper.admit_pod = lambda pod: names.append(name_of(pod))
    return names


@pytest.mark.parametrize("other", [tf_job(Worker=1), mpi_job(Launcher=1, Worker=1)])
@pytest.mark.parametrize("state", ["running", "ended", "deleted"])
def test_a_job_starts_no_pod_while_a_namesake_has_one_of_its_names(paper, created, other, state):
    first = paper.submit(other)
    paper.run_all(first)
    worker = first.pod("worker-0")
    if state == "ended":
        paper.exit(worker)
    paper.hold_termination(worker)
    if state == "deleted":
        paper.delete(first.kind, "j")

    second = paper.submit(pytorch_job(Master=1, Worker=2))
    paper.pass_time(10)
    assert (second.state, second.services(), "j-master-0" in created) == (HELD, [], False)
    assert f"that has it belongs to {first.kind} j" in second.status.message

    if state != "deleted":
        paper.delete(first.kind, "j")
    paper.finish_termination(worker)
    paper.until(lambda: second.pods() == ["master-0", "worker-0", "worker-1"])


def test_a_batch_job_that_is_named_like_a_role_is_a_namesake_too(paper, created):
    paper.submit(batch_job("j-worker"))
    job = paper.submit(tf_job(Chief=1, Worker=1))
    assert (job.state, created) == (HELD, ["j-worker-0"])


def test_a_clash_is_seen_beyond_the_pods_that_one_reconcile_creates(paper, created):
    paper.submit(pytorch_job(Worker=1))
    job = paper.submit(tf_job(PS=MOST_CREATES, Worker=1))
    assert (job.state, created) == (HELD, ["j-worker-0"])


def test_namesakes_with_different_roles_both_run(paper):
    jobs = paper.submit(tf_job(Chief=1)), paper.submit(pytorch_job(Master=1))
    assert [job.pods() for job in jobs] == [["chief-0"], ["master-0"]]


def test_of_two_namesakes_that_come_together_one_starts_whole_and_the_other_not_at_all(world):
    with world.operator_down():
        jobs = [
            world.submit(tf_job(Chief=1, Worker=3)),
            world.submit(pytorch_job(Master=1, Worker=3)),
        ]
    waiting, starting = sorted(jobs, key=lambda job: len(job.pods()))
    assert (waiting.state, waiting.pods(), len(starting.pods())) == (HELD, [], 4)
    assert not waiting.status.tracking.roles  # It has released no pod either.


def test_two_jobs_that_each_hold_half_do_not_wait_for_ever(paper):
    first = paper.submit(mpi_job(Launcher=1, Worker=2))
    theirs = first.pod("worker-1")
    with paper.operator_down():
        second = paper.submit(pytorch_job(Worker=2))
        owner = theirs["metadata"]["ownerReferences"][0] | {"kind": second.kind, "uid": second.uid}
        paper.patch("Pod", "j-worker-1", {"metadata": {"ownerReferences": [owner]}})

    def names():
        return sorted(len(job.pods()) for job in (first, second))

    paper.until(lambda: names() == [0, 2])


def test_a_job_releases_its_pods_at_no_charge_if_a_strangers_pod_has_a_name(world):
    world.create(stranger("j-worker-1"))
    job = world.submit(pytorch_job(Master=1, Worker=2))
    world.until(lambda: job.state == HELD and not job.pods() and not job.services())

    world.delete("Pod", "j-worker-1")
    world.until(lambda: len(job.pods()) == 3)
    assert (job.status.retries, job.status.disruptions) == (0, 0)


def test_workers_do_not_come_and_go_while_the_launchers_name_is_taken(paper, created):
    paper.create(stranger("j-launcher"))
    job = paper.submit(mpi_job(Launcher=1, Worker=1))
    paper.run_all(job)
    paper.pass_time(60)
    assert (job.status.reason, job.pods()) == ("FailedCreate", [])
    assert created == ["j-worker-0", "j-launcher"]


def test_a_job_that_has_had_all_its_pods_keeps_them(paper):
    job = paper.submit(tf_job(Worker=1))
    paper.run_all(job)
    paper.create(stranger("j-worker-1"))
    job.scale(Worker=2)
    assert (job.status.reason, job.pods(phase="Running")) == ("FailedCreate", ["worker-0"])


def test_no_event_is_repeated_while_the_status_names_a_node_instead_of_the_taken_name(paper):
    paper.run_all(paper.submit(tf_job(Worker=1)))
    paper.silence_node("a")
    paper.delete("TFJob", "j")

    job = paper.submit(tf_job(Worker=1))
    before = sum(map(len, paper.events(job).values()))
    paper.pass_time(60)
    assert job.status.reason == "NodeNotReady"
    assert sum(map(len, paper.events(job).values())) == before


def test_a_job_keeps_its_pods_if_only_a_stale_cache_shows_a_name_as_taken(paper):
    job = paper.submit(tf_job(Worker=2))
    pods, earlier = job.uids(), job.pod("worker-1")
    earlier["metadata"]["uid"] = earlier["metadata"]["ownerReferences"][0]["uid"] = "earlier"
    earlier["metadata"]["resourceVersion"] = "1"
    cache = paper.operator.cache
    cache.informers["Pod"]._store(("paper", "j-worker-1"), msgspec.convert(earlier, Pod))
    # A new leader has never seen the job's own pod, so it has no reason to read that name.
    cache.job_cache(ObjectKey("TFJob", "paper", "j")).unverified.clear()
    paper.settle()
    assert (job.uids(), job.status.reason) == (pods, "Starting")
