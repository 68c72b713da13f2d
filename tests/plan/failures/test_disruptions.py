"""Pods that are ended from outside: evicted, preempted, deleted, or shut down with their node."""

from contextlib import nullcontext

import pytest

from muster.kube.errors import ApiError
from tests.support.jobs import batch_job, mpi_job, pytorch_job, role, tf_job
from tests.support.kubelet import killing_events
from tests.support.world import World, name_of


def test_a_node_shutdown_is_retried_free(world):
    job = world.submit(pytorch_job(Master=1, Worker=1, backoffLimit=1))
    world.run_all(job)

    world.shut_node_down(job.pod("worker-0"))
    assert job.pods(phase="Pending") == ["worker-0"]
    assert (job.status.disruptions, job.status.retries) == (1, 0)
    assert [failure.reason for failure in job.status.failures] == ["Disrupted"]


def test_a_rank_never_has_two_pods_while_a_deleted_one_takes_its_time(world):
    job = world.submit(pytorch_job(Master=1, Worker=1))
    world.run_all(job)
    old = job.pod("worker-0")
    world.hold_termination(old)

    world.delete_pod(old)
    world.restart_operator()
    assert job.pods() == ["master-0", "worker-0"]
    assert job.uids()["worker-0"] == old["metadata"]["uid"]
    assert job.status.message.endswith("waiting for the old pod of worker-0 to go")

    world.finish_termination(old)
    assert job.pods(phase="Pending") == ["worker-0"]
    assert job.status.disruptions == 1


@pytest.mark.parametrize("how", ["evict", "delete_pod"])
def test_saving_a_checkpoint_and_exiting_zero_on_sigterm_is_not_success(world, how):
    job = world.submit(pytorch_job(Master=1))
    world.run_all(job)
    old = job.pod("master-0")
    world.hold_termination(old)

    getattr(world, how)(old)
    world.exit(old, code=0)
    world.finish_termination(old)
    assert job.state == ("Restarting", "Restarting")
    assert job.pods(phase="Pending") == ["master-0"]


def force_delete(world, pod):
    world.delete_pod(pod, force=True)


def stop_with_exit(world, pod, stop=World.delete_pod, code=0):
    world.hold_termination(pod)
    stop(world, pod)
    world.exit(pod, code=code)
    world.finish_termination(pod)


@pytest.mark.parametrize(
    ("stop", "code"),
    [(World.evict, 0), (World.delete_pod, 0), (force_delete, 0), (World.delete_pod, 1)],
)
def test_a_pod_that_is_stopped_while_the_operator_is_down_was_disrupted(world, stop, code):
    job = world.submit(pytorch_job(Master=1))
    world.run_all(job)

    with world.operator_down():
        stop_with_exit(world, job.pod("master-0"), stop, code)
    assert (job.state[0], job.status.disruptions, job.status.retries) == ("Restarting", 1, 0)


@pytest.mark.parametrize(("gap", "ending"), [(1, None), (600, "Succeeded")])
def test_once_the_events_have_expired_only_a_late_deletion_proves_a_success(paper, gap, ending):
    job = paper.submit(pytorch_job(Master=1))
    paper.run_all(job)

    with paper.operator_down():
        paper.exit(job.pod("master-0"))
        paper.pass_time(gap)
        paper.delete_pod(job.pod("master-0"))
        paper.pass_time(2 * 3600)
    assert job.status.ending == ending


def test_without_the_right_to_list_events_a_doubtful_success_runs_again(real):
    async def forbid_events(method, path, send):
        if method == "GET" and path.endswith("/events"):
            raise ApiError(403, "Forbidden")
        return await send()

    real.intercept = forbid_events
    job = real.submit(pytorch_job(Master=1))
    real.run_all(job)
    with real.operator_down():
        stop_with_exit(real, job.pod("master-0"))
    assert (job.state[0], job.status.disruptions) == ("Restarting", 1)


def test_an_earlier_pods_event_does_not_spoil_a_success(world):
    job = world.submit(pytorch_job(Master=1))
    world.run_all(job)
    world.delete_pod(job.pod("master-0"))
    world.run_all(job)

    with world.operator_down():
        world.exit(job.pod("master-0"))
        world.delete_pod(job.pod("master-0"))
    assert [name_of(each) for each in world.list("Event") if each["reason"] == "Killing"]
    assert job.state == ("Succeeded", "Completed")


@pytest.mark.parametrize("stop", [World.evict, World.delete_pod])
@pytest.mark.parametrize("policy", ["Failed", "TerminatingOrFailed"])
@pytest.mark.parametrize("watching", [True, False])
def test_a_batch_jobs_pod_that_exits_zero_when_stopped_runs_again(paper, stop, policy, watching):
    job = paper.submit(batch_job(podReplacementPolicy=policy))
    paper.run_all(job)

    with nullcontext() if watching else paper.operator_down():
        stop_with_exit(paper, job.pod("0"), stop)
    assert (job.status.succeeded, job.status.failed) == (0, 1)
    assert job.pods(phase="Pending") == ["0-r1"]


@pytest.mark.parametrize("stop", [World.evict, World.delete_pod])
def test_so_does_one_whose_second_container_was_still_at_work(paper, stop):
    job = paper.submit(batch_job(worker=role(sidecars=["upload"])))
    paper.run_all(job)
    paper.exit(pod := job.pod("0"))
    paper.pass_time(60)

    with paper.operator_down():
        paper.hold_termination(pod)
        stop(paper, pod)
        paper.exit(pod, container="upload")
        paper.finish_termination(pod)
    assert job.pods(phase="Pending") == ["0-r1"]


def test_the_kubelets_own_mark_spoils_an_exit_that_came_before_it(paper):
    job = paper.submit(pytorch_job(Master=1))
    paper.run_all(job)

    with paper.operator_down():
        paper.exit(job.pod("master-0"), ago=5)
        paper.shut_node_down(job.pod("master-0"))
    assert (job.state[0], job.status.disruptions) == ("Restarting", 1)


@pytest.mark.parametrize(("code", "ending"), [(0, "Succeeded"), (1, "Failed")])
def test_evicting_a_pod_that_had_ended_changes_nothing(world, code, ending):
    job = world.submit(tf_job(Worker=role(1, "ExitCode")))
    world.run_all(job)

    with world.operator_down():
        world.exit(job.pod("worker-0"), code=code, ago=5)
        world.evict(job.pod("worker-0"))
    assert (job.state[0], job.status.disruptions) == (ending, 0)


def test_a_disruption_fails_a_never_replica_that_had_started(world):
    job = world.submit(
        mpi_job(Launcher=1, Worker=2, cleanPodPolicy="Running", ttlSecondsAfterFinished=3)
    )
    world.run_all(job)

    world.evict(job.pod("worker-1"))
    assert job.state == ("Failed", "ReplicaFailed")
    assert job.status.conditions[-1].reason == "MPIJobFailed"
    assert job.pods() == []
    assert job.event("MPIJobEvicted")
    world.until(lambda: job.stored is None)


@pytest.mark.parametrize("scheduled", [False, True])
def test_a_pod_that_never_started_is_replaced_under_any_policy(world, scheduled):
    job = world.submit(tf_job(Worker=1, backoffLimit=0))
    old = job.pod("worker-0")
    if scheduled:
        world.hold_in(old, "ContainerCreating")

    world.delete_pod(old)
    assert job.uids()["worker-0"] != old["metadata"]["uid"]
    assert job.status.ending is None


def test_a_pod_that_its_node_turns_down_is_replaced(world):
    job = world.submit(tf_job(Worker=1))
    world.schedule(job.pod("worker-0"), "a")

    world.fail_pod(job.pod("worker-0"), "OutOfcpu", "Pod was rejected: Node didn't have enough")
    assert job.pods(phase="Pending") == ["worker-0"]


def test_an_eviction_for_filling_its_own_disk_is_the_jobs_fault(paper):
    job = paper.submit(pytorch_job(Master=1))
    paper.run_all(job)

    words = "Pod ephemeral local storage usage exceeds the total limit of containers 1Gi."
    paper.fail_pod(job.pod("master-0"), "Evicted", words)
    assert (job.status.retries, job.status.disruptions) == (1, 0)
    assert words in job.status.message


def test_an_eviction_that_does_not_go_through_is_nothing(paper):
    job = paper.submit(tf_job(Worker=1))
    paper.run_all(job)

    paper.kubelet.mark_disrupted(job.pod("worker-0"), "EvictionByEvictionAPI")
    paper.settle()
    assert job.state == ("Running", "Running")


@pytest.mark.parametrize("down", [False, True])
def test_deleting_a_pod_whose_work_is_done_is_a_success(paper, down):
    job = paper.submit(tf_job(Worker=role(1, "Never", sidecars=["proxy"])))
    paper.run_all(job)
    paper.exit(job.pod("worker-0"))
    paper.pass_time(100)
    if down:
        paper.stop_operator()
    paper.delete_pod(job.pod("worker-0"))
    paper.restart_operator()
    assert job.state == ("Succeeded", "Completed")


@pytest.mark.parametrize(
    ("words", "retries"),
    [
        ("Stopping container pytorch", 1),
        ("Container pytorch failed liveness probe", 1),
        ("Stopping container proxy", 0),
    ],
)
def test_exiting_zero_when_stopped_for_a_failed_probe_is_a_failure(world, words, retries):
    probed = role(livenessProbe={"exec": {"command": ["true"]}})
    job = world.submit(pytorch_job(Master=probed, restartScope="Group"))
    world.run_all(job)

    [event] = killing_events(job.pod("master-0"))
    world.create(event | {"message": words})
    world.exit(job.pod("master-0"))
    assert (job.status.ending, job.status.retries) == (None if retries else "Succeeded", retries)
    assert ("probe failed" in job.status.message) == bool(retries)


def test_so_is_that_of_a_batch_jobs_second_container(paper):
    body = batch_job(worker=role(sidecars=["upload"]))
    body["spec"]["template"]["spec"]["containers"][1]["livenessProbe"] = {"grpc": {"port": 80}}
    job = paper.submit(body)
    paper.run_all(job)

    paper.exit(job.pod("0"))
    paper.create(*killing_events(job.pod("0")))
    paper.exit(job.pod("0"), container="upload")
    assert (job.status.succeeded, job.status.failed) == (0, 1)


def test_while_events_cannot_be_listed_the_job_says_so_and_can_be_suspended(real):
    async def fail_events(method, path, send):
        if method == "GET" and path.endswith("/events"):
            raise ApiError(500, message="etcd is away")
        return await send()

    real.intercept = fail_events
    job = real.submit(pytorch_job(Master=1))
    real.run_all(job)
    with real.operator_down():
        stop_with_exit(real, job.pod("master-0"))
    assert (job.status.ending, job.status.reason) == (None, "WaitingForEvents")
    assert "etcd is away" in job.status.message

    job.suspend()
    assert job.state == ("Suspended", "Suspended")
