"""One rank is disrupted, and the others exit because of it."""

from contextlib import nullcontext
from functools import partial

import pytest

from muster.plan.failures.lost_ranks import REGROUPING_SECONDS
from tests.support.jobs import (
    after,
    indexed_job,
    jax_job,
    mpi_job,
    mx_job,
    paddle_job,
    pytorch_job,
    role,
    tf_job,
    xgboost_job,
)
from tests.support.kubelet import killing_events

AGAIN = role(1, "OnFailure")
ELASTIC_HOROVOD = role(args=["--host-discovery-script", "/etc/mpi/discover_hosts.sh"])
RANKS = {
    "PyTorchJob": (pytorch_job(Master=1, Worker=1), "master-0"),
    "TFJob": (tf_job(Chief=AGAIN, Worker=AGAIN), "chief-0"),
    "XGBoostJob": (xgboost_job(Master=AGAIN, Worker=AGAIN), "master-0"),
    "JAXJob": (jax_job(Worker=role(2, "OnFailure")), "worker-1"),
    "PaddleJob": (paddle_job(Worker=2), "worker-1"),
    "MPIJob": (mpi_job(Launcher=AGAIN, Worker=AGAIN), "launcher"),
    "MXJob": (mx_job(Scheduler=AGAIN, Worker=AGAIN), "scheduler-0"),
}


def started(world, manifest):
    job = world.submit(manifest)
    world.run_all(job)
    return job


def assert_all_run_again_for_free(job, before):
    assert job.state == ("Restarting", "Restarting")
    assert (job.status.retries, job.status.disruptions) == (0, 1)
    job.world.run_all(job)
    assert job.pods(attempt=1, phase="Running") == sorted(before)
    assert not set(job.uids().values()) & set(before.values())


@pytest.mark.parametrize("code", [0, 143])
def test_ranks_that_save_together_and_exit_all_run_again_for_free(world, code):
    job = started(world, pytorch_job(Master=1, Worker=1, backoffLimit=1))
    before, worker = job.uids(), job.pod("worker-0")

    world.hold_termination(worker)
    world.evict(worker)
    world.restart_operator()
    world.exit(job.pod("master-0"), worker, code=code)
    assert job.pods(attempt=1) == [], "the evicted pod is still there"
    world.finish_termination(worker)
    assert "worker-0" in job.status.message
    assert "and then master-0 exited" in job.event("GroupRestarted")[0].message
    assert_all_run_again_for_free(job, before)

    world.exit(job.pod("master-0"))
    assert job.state == ("Succeeded", "Completed")


def test_a_job_that_waits_for_the_model_keeps_waiting(real):
    publish = real.submit(after("publish", "j"))
    job = started(real, pytorch_job(Master=1, Worker=1))

    real.evict(job.pod("worker-0"))
    real.exit(job.pod("master-0"))
    assert (publish.status.reason, publish.pods()) == ("WaitingForDependency", [])


@pytest.mark.parametrize(("manifest", "peer"), RANKS.values(), ids=RANKS)
@pytest.mark.parametrize("watching", [True, False])
def test_that_holds_for_every_kind_and_when_all_is_seen_at_once(paper, manifest, peer, watching):
    job = started(paper, manifest)
    before = job.uids()

    with nullcontext() if watching else paper.operator_down():
        paper.evict(job.pod("worker-0"))
        paper.exit(job.pod(peer))
    assert_all_run_again_for_free(job, before)


def test_a_plain_deletion_that_no_operator_saw_counts_too(paper):
    job = started(paper, pytorch_job(Master=1, Worker=1))
    before, worker = job.uids(), job.pod("worker-0")

    with paper.operator_down():
        paper.hold_termination(worker)
        paper.delete_pod(worker)
        paper.exit(job.pod("master-0"))
        paper.pass_time(20)
        paper.exit(worker)
        paper.finish_termination(worker)
    assert_all_run_again_for_free(job, before)


@pytest.mark.parametrize(
    "manifest",
    [
        pytorch_job(Master=1, Worker=1, restartScope="Group"),
        indexed_job(
            completions=2,
            parallelism=2,
            successPolicy={"rules": [{"succeededCount": 1}]},
            runPolicy={"restartScope": "Group"},
        ),
    ],
    ids=["training", "batch"],
)
def test_in_group_scope_an_exit_in_the_same_second_is_no_success(paper, manifest):
    job = started(paper, manifest)
    first, second = map(job.pod, job.pods())

    with paper.operator_down():
        paper.evict(second)
        paper.exit(first)
    assert (job.status.ending, len(job.pods(attempt=1))) == (None, 2)


def test_the_kubelets_restarts_of_a_peer_are_free_and_earlier_ones_stay_charged(paper):
    job = started(paper, pytorch_job(Master=1, Worker=1, backoffLimit=1))
    paper.exit(master := job.pod("master-0"), code=1)
    paper.restart_container(master)
    paper.pass_time(60)

    with paper.operator_down():
        paper.evict(job.pod("worker-0"))
        for _ in range(3):
            paper.exit(master, code=1)
            paper.restart_container(master)
    paper.run_all(job)
    assert (job.state[0], job.status.retries, job.status.disruptions) == ("Running", 1, 1)


@pytest.mark.parametrize("watching", [True, False])
@pytest.mark.parametrize(
    ("seconds", "ending"), [(REGROUPING_SECONDS - 1, None), (REGROUPING_SECONDS, "Succeeded")]
)
def test_a_peer_may_take_minutes_to_save_but_not_for_ever(paper, seconds, ending, watching):
    job = started(paper, pytorch_job(Master=1, Worker=1))
    paper.evict(job.pod("worker-0"))
    paper.pass_time(3600)  # No node has room for the new pod.
    paper.run_all(job)

    with nullcontext() if watching else paper.operator_down():
        paper.pass_time(seconds)
        paper.exit(job.pod("master-0"))
    assert job.status.ending == ending


def test_a_success_before_the_disruption_stands(paper):
    job = started(paper, pytorch_job(Master=1, Worker=1))
    with paper.operator_down():
        paper.exit(job.pod("master-0"), ago=1)
        paper.evict(job.pod("worker-0"))
    assert job.state == ("Succeeded", "Completed")


@pytest.mark.parametrize(("exit_first", "ending"), [(True, "Succeeded"), (False, None)])
def test_within_one_second_the_order_of_the_writes_decides(real, exit_first, ending):
    job = started(real, pytorch_job(Master=1, Worker=1))
    master, worker = job.pod("master-0"), job.pod("worker-0")
    real.frozen_time = real.now()
    steps = [partial(real.exit, master), partial(real.evict, worker)]

    with real.operator_down():
        real.hold_termination(worker)
        for step in steps if exit_first else reversed(steps):
            step()
    assert job.status.ending == ending


def test_ranks_that_were_all_replaced_are_judged_as_usual(paper):
    job = started(paper, pytorch_job(Master=1, Worker=1))
    paper.evict(job.pod("worker-0"))
    paper.evict(job.pod("master-0"))
    paper.run_all(job)

    paper.exit(job.pod("worker-0"), job.pod("master-0"))
    assert (job.state, job.status.disruptions) == (("Succeeded", "Completed"), 2)


@pytest.mark.parametrize("worker", [role(1, "Never"), AGAIN], ids=["both", "only the peer"])
def test_under_never_the_job_fails(paper, worker):
    job = started(paper, tf_job(Chief=role(1, "Never"), Worker=worker))
    with paper.operator_down():
        paper.evict(job.pod("worker-0"))
        paper.exit(job.pod("chief-0"))
    assert job.state == ("Failed", "ReplicaFailed")
    assert "worker-0" in job.status.message


@pytest.mark.parametrize(
    ("manifest", "evicted", "leader"),
    [
        (tf_job(Chief=AGAIN, PS=AGAIN, Worker=AGAIN), "worker-0", "chief-0"),
        (tf_job(Chief=AGAIN, Evaluator=AGAIN), "evaluator-0", "chief-0"),
        (paddle_job(Master=1, Worker=1), "worker-0", "master-0"),
        (mx_job(Scheduler=AGAIN, Server=AGAIN, Worker=AGAIN), "worker-0", "scheduler-0"),
        (pytorch_job(Worker=2, elasticPolicy={"minReplicas": 1}), "worker-1", "worker-0"),
        (mpi_job(Launcher=ELASTIC_HOROVOD, Worker=AGAIN), "worker-0", "launcher"),
    ],
    ids=["TFJob's servers", "an evaluator", "Paddle's", "MXNet's", "elastic", "elastic Horovod"],
)
def test_replicas_that_can_do_without_each_other_succeed(paper, manifest, evicted, leader):
    job = started(paper, manifest)
    paper.evict(job.pod(evicted))
    paper.exit(job.pod(leader))
    assert job.state == ("Succeeded", "Completed")


def test_the_loss_of_a_pod_that_had_not_started_spoils_nothing(paper):
    job = paper.submit(pytorch_job(Master=1, Worker=1))
    paper.run(job.pod("master-0"))
    paper.delete_pod(job.pod("worker-0"))
    paper.exit(job.pod("master-0"))
    assert job.state == ("Succeeded", "Completed")


@pytest.mark.parametrize("scope", ["Replica", "Group"])
def test_a_peer_may_exit_before_a_node_that_shuts_down_has_marked_its_pod(world, scope):
    job = world.submit(pytorch_job(Master=1, Worker=1, restartScope=scope))
    world.run(job.pod("master-0"), node="a")
    world.run(job.pod("worker-0"), node="b")
    before = job.uids()

    world.set_node_ready("b", False, world.timestamp(), "node is shutting down")
    world.settle()
    assert job.uids() == before
    world.exit(job.pod("master-0"))
    assert_all_run_again_for_free(job, before)


def test_a_success_that_was_counted_before_the_kubelet_marked_a_peer_is_taken_back(paper):
    job = started(paper, jax_job(Worker=role(2, "OnFailure")))
    before = job.uids()
    paper.exit(job.pod("worker-1"))
    paper.pass_time(5)

    paper.fail_pod(job.pod("worker-0"), "Evicted", "The node was low on memory", 0, by_kubelet=True)
    assert_all_run_again_for_free(job, before)


@pytest.mark.parametrize(
    "manifest",
    [partial(pytorch_job, Master=1), partial(pytorch_job, Master=1, restartScope="Group"), tf_job],
    ids=["replica scope", "group scope", "never"],
)
def test_ranks_that_save_together_when_the_job_is_scaled_down_run_again(paper, manifest):
    job = started(paper, manifest(Worker=2))
    job.scale(Worker=1)
    left = job.pods()

    paper.exit(*map(job.pod, left))
    assert job.pods(attempt=1) == left
    assert (job.status.retries, job.status.disruptions, job.status.failures) == (0, 0, [])


@pytest.mark.parametrize("scope", ["Replica", "Group"])
def test_a_peers_exit_may_be_reported_after_the_kubelet_has_marked_its_pod(paper, scope):
    job = started(paper, pytorch_job(Master=1, Worker=1, restartScope=scope))
    before, master = job.uids(), job.pod("master-0")
    paper.pass_time(60)

    paper.hold_termination(master)
    paper.fail_pod(job.pod("worker-0"), "Evicted", "The node was low on memory", 0, by_kubelet=True)
    paper.exit(master, ago=1)
    paper.finish_termination(master)
    assert_all_run_again_for_free(job, before)


def test_a_batch_group_does_not_succeed_while_an_evicted_pod_is_still_stopping(paper):
    policies = {
        "successPolicy": {"rules": [{"succeededIndexes": "0"}]},
        "podReplacementPolicy": "Failed",
        "runPolicy": {"restartScope": "Group"},
    }
    job = started(paper, indexed_job(completions=2, parallelism=2, **policies))
    paper.hold_termination(evicted := job.pod("1"))
    paper.evict(evicted)
    paper.pass_time(3)

    paper.exit(job.pod("0"))
    paper.finish_termination(evicted)
    assert (job.status.ending, len(job.pods(attempt=1))) == (None, 2)


PROBED = role(1, "OnFailure", livenessProbe={"exec": {"command": ["true"]}})


def fail_probe(world, pod):
    world.create(*killing_events(pod, world.timestamp(ago=2)))
    world.exit(pod)


def pass_own_deadline(world, pod):
    world.fail_pod(pod, "DeadlineExceeded", "Pod was active longer than its deadline", code=0)


@pytest.mark.parametrize("scope", ["Replica", "Group"])
@pytest.mark.parametrize("stop", [fail_probe, pass_own_deadline])
def test_ranks_that_save_together_when_the_kubelet_stops_one_for_its_own_fault(paper, stop, scope):
    job = started(paper, pytorch_job(Master=1, Worker=PROBED, restartScope=scope))
    with paper.operator_down():
        paper.exit(job.pod("master-0"), ago=1)
        stop(paper, job.pod("worker-0"))
    assert job.pods(attempt=1) == ["master-0", "worker-0"]
    assert (job.status.retries, job.status.disruptions) == (1, 0)


@pytest.mark.parametrize("scope", ["Replica", "Group"])
@pytest.mark.parametrize("cause", ["probe", "deadline"])
def test_the_leader_may_exit_while_that_rank_is_still_saving(paper, cause, scope):
    worker = PROBED if cause == "probe" else role(pod={"activeDeadlineSeconds": 60})
    job = started(paper, pytorch_job(Master=1, Worker=worker, restartScope=scope))
    paper.pass_time(60)
    if cause == "probe":
        paper.create(*killing_events(job.pod("worker-0"), paper.timestamp()))
    paper.pass_time(2)

    paper.exit(job.pod("master-0"))
    assert job.pods(attempt=1) == ["master-0", "worker-0"]
    assert (job.status.retries, job.status.disruptions) == (1, 0)


@pytest.mark.parametrize(("seconds", "ending"), [(5, None), (REGROUPING_SECONDS, "Succeeded")])
def test_a_probe_failure_that_the_kubelet_retried_in_place_is_charged_once(paper, seconds, ending):
    job = started(paper, pytorch_job(Master=1, Worker=PROBED))
    paper.create(*killing_events(worker := job.pod("worker-0"), paper.timestamp()))
    paper.pass_time(2)
    paper.exit(worker, code=143)
    paper.restart_container(worker)

    paper.pass_time(seconds)
    paper.exit(job.pod("master-0"))
    assert (job.status.ending, job.status.retries) == (ending, 1)


def test_a_leader_that_failed_its_probe_does_not_succeed_while_the_group_stops(paper):
    job = started(paper, pytorch_job(Master=PROBED, Worker=1, restartScope="Group"))
    paper.hold_termination(master := job.pod("master-0"))
    paper.create(*killing_events(master, paper.timestamp(ago=3)))

    paper.exit(job.pod("worker-0"), code=1)
    paper.exit(master, ago=2)
    paper.finish_termination(master)
    assert (job.status.ending, job.status.retries) == (None, 1)


@pytest.mark.parametrize(
    ("rule", "counts"),
    [({"action": "Retry"}, (1, 0)), ({"action": "Fail", "roles": ["Master"]}, (0, 1))],
)
def test_failure_rules_judge_the_disruption_once_and_not_each_peer(paper, rule, counts):
    rules = [{"reasons": ["Disrupted"], **rule}]
    job = started(paper, pytorch_job(Master=1, Worker=4, backoffLimit=1, failureRules=rules))

    paper.evict(job.pod("worker-0"))
    paper.exit(job.pod("worker-1"), code=1)
    assert len(job.pods(attempt=1)) == 5
    assert (job.status.retries, job.status.disruptions) == counts


def test_scaling_down_and_up_again_does_not_fail_a_never_job(paper):
    job = started(paper, tf_job(Worker=2))
    job.scale(Worker=1)
    job.scale(Worker=2)
    paper.exit(job.pod("worker-0"))
    assert job.pods(attempt=1) == ["worker-0", "worker-1"]
