"""Ranking nodes from the statuses that the operator has written."""

import json

import pytest

from muster.api.labels import SCHEDULED_JOB
from muster.client.jobs.lookup import ClusterObject
from muster.client.views.nodes import rank
from muster.kinds.registry import KINDS
from tests.support.access import grant, new_token, write_kubeconfig
from tests.support.in_process import cli
from tests.support.jobs import after, batch_job, pytorch_job, role, tf_job

LOST_PEER = "RuntimeError: Connection closed by peer [10.0.0.2]:4000"


def traceback(error):
    return f'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\n{error}'


def ranking(world):
    nodes = rank([ClusterObject(each) for kind in KINDS for each in world.list(kind)])
    return [(n.name, n.finding, n.jobs, n.failures, n.disruptions) for n in nodes]


def pods_on(world, manifest, *nodes):
    job = world.submit(manifest)
    pods = [job.pod(name) for name in job.pods()]
    for pod, node in zip(pods, nodes, strict=True):
        world.run(pod, node=node)
    return pods


def fail_on(world, manifest, *nodes, **details):
    job = world.submit(manifest)
    for node in nodes:
        (name,) = world.until(lambda: job.pods(phase="Pending"))
        world.run(pod := job.pod(name), node=node)
        world.exit(pod, code=1, **details)


def test_a_node_where_different_jobs_fail_comes_before_those_of_jobs_that_fail_everywhere(paper):
    for name in ("x", "y"):
        fail_on(paper, batch_job(f"buggy-{name}"), "a", "b", "a", "b", "a")
        fail_on(paper, after(name), "bad")
    assert ranking(paper) == [
        ("bad", "Suspect", 2, 2, 0),
        ("a", "JobsFailElsewhere", 2, 6, 0),
        ("b", "JobsFailElsewhere", 2, 4, 0),
    ]


def test_retries_reruns_and_the_runs_of_a_schedule_are_one_job(paper):
    fail_on(paper, batch_job("train"), "a", "a")
    fail_on(paper, after("train-r1"), "a")
    for name in ("s-1", "s-2"):
        fail_on(paper, batch_job(name, metadata={"labels": {SCHEDULED_JOB: "s"}}), "b")
    fail_on(paper, after("s-1-r1"), "b")
    assert ranking(paper) == [("a", "OneJob", 1, 3, 0), ("b", "OneJob", 1, 3, 0)]


def test_peers_that_fail_with_a_cause_are_not_counted(paper):
    peer, culprit, late = pods_on(paper, tf_job(Worker=role(3, "ExitCode")), "a", "bad", "c")
    with paper.one_step():
        paper.exit(peer, code=134)
        paper.exit(culprit, code=139, ago=3)
    paper.pass_time(5)
    paper.exit(late, code=134)
    assert len(paper.get("TFJob", "j")["status"]["failures"]) == 3
    assert ranking(paper) == [("bad", "OneJob", 1, 1, 0)]


@pytest.mark.parametrize("error", [LOST_PEER, "ValueError: bad option"])
def test_a_lost_peer_and_an_error_of_every_rank_blame_no_node(paper, error):
    pods = pods_on(paper, pytorch_job(Master=1, Worker=1, restartScope="Group"), "a", "b")
    for pod in pods:
        paper.prints(pod, traceback(error))
    paper.exit(*pods, code=1, log=traceback(error))
    paper.pass_time(20)
    assert paper.get("PyTorchJob", "j")["status"]["failures"]
    assert ranking(paper) == []


def test_a_stall_with_no_odd_rank_and_a_users_deletion_blame_no_node(paper):
    pods_on(paper, tf_job("silent", Worker=2, stallTimeoutSeconds=60), "a", "b")
    paper.delete_pod(*pods_on(paper, batch_job(), "c"))
    paper.pass_time(120)
    assert all(each["status"]["failures"] for kind in KINDS for each in paper.list(kind))
    assert ranking(paper) == []


def test_drains_and_memory_limits_are_listed_but_only_a_nodes_own_trouble_points_to_it(paper):
    for name in ("x", "y"):
        paper.evict(*pods_on(paper, batch_job(f"drained-{name}"), "drained"))
        fail_on(paper, after(f"greedy-{name}"), "small", reason="OOMKilled")
        pods = pods_on(paper, tf_job(name, Worker=role(2, "ExitCode")), "full", "full")
        with paper.one_step():
            for pod in pods:
                paper.fail_pod(pod, "Evicted", "The node was low on resource: ephemeral-storage.")
    assert ranking(paper) == [
        ("full", "Suspect", 2, 0, 2),
        ("drained", "NotTheNode", 2, 0, 2),
        ("small", "NotTheNode", 2, 2, 0),
    ]


def test_the_command_needs_only_jobs_and_says_which_it_may_not_read(real, tmp_path):
    bad = real.node_name("bad")
    for name in ("x", "y", "z"):
        fail_on(real, tf_job(name, Worker=1), "bad")
    fail_on(real, after("unreadable"), "other")
    for name, odd in {"y": {"detail": "\x1b]0;x\x07"}, "z": {"node": "--all; reboot"}}.items():
        (failure,) = real.get("TFJob", name)["status"]["failures"]
        real.patch("TFJob", name, {"status": {"failures": [failure | odd]}}, "status")
    token, user = new_token(real, "user")
    path = tmp_path / "my config"
    write_kubeconfig(path, real.config, user={"token": token}, namespace=real.namespace)
    refused = cli("nodes", "--kubeconfig", path)
    assert (refused.status, "forbidden" in refused.text) == (1, True)

    grant(real, user, {"tfjobs.kubeflow.org": "list"})
    page = cli("nodes", "-A", "--kubeconfig", path).text
    assert f"may not list them: all jobs outside the namespace {real.namespace}\n" in page
    assert f"may not list them: all jobs but TFJobs in {real.namespace}\n" in page
    assert f"tfjob/x in {real.namespace}: worker-0 exited with code 1\n" in page
    assert f"  kubectl '--kubeconfig={path}' cordon {bad}\n" in page
    assert page.replace("\n", "").isprintable()

    text = cli("nodes", "-o", "json", "--kubeconfig", path).text
    found = json.loads(text[text.index("{") :])
    assert (found["jobsRead"], len(found["leftOut"])) == (3, 1)
    assert [(each["name"], each["jobsPointingToNode"]) for each in found["nodes"]] == [(bad, 2)]
