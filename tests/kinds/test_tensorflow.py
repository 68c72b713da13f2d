import json

import pytest

from muster.local.node.pods.environment import expand
from muster.model.validation import problems
from muster.plan.objects.pods import PodHistory, build_pod
from tests.support.jobs import env, read, rendered, role, tf_job


def config(job, pod, **settings):
    return json.loads(env(rendered(job, **settings)[f"j-{pod}"])["TF_CONFIG"])


def at(*pods):
    return [f"j-{pod}.default.svc:2222" for pod in pods]


def test_tf_config_is_compact_and_in_a_fixed_order():
    server = role(ports=[{"name": "tfjob-port", "containerPort": 7000}])
    job = tf_job(Worker=2, PS=server, Master=1, Evaluator=1, metadata={"namespace": "lab"})
    assert env(rendered(job)["j-worker-1"]) == {
        "TF_CONFIG": '{"cluster":{"evaluator":["j-evaluator-0.lab.svc:2222"],'
        '"master":["j-master-0.lab.svc:2222"],"ps":["j-ps-0.lab.svc:7000"],'
        '"worker":["j-worker-0.lab.svc:2222","j-worker-1.lab.svc:2222"]},'
        '"task":{"type":"worker","index":1},"environment":"cloud"}'
    }


def test_only_the_main_container_gets_it():
    assert env(rendered(tf_job(Worker=role(2, sidecars=["proxy"])))["j-worker-0"], 1) == {}


def test_the_operators_cluster_domain_ends_each_address():
    cluster = config(tf_job(Chief=1, PS=1), "ps-0", cluster_domain="corp.test")["cluster"]
    assert cluster["chief"] == ["j-chief-0.default.svc.corp.test:2222"]


@pytest.mark.parametrize("others", [{}, {"PS": 0}, {"Board": 2}])
def test_a_job_with_one_replica_of_the_known_roles_is_local(others):
    assert not any(map(env, rendered(tf_job(Worker=1, **others)).values()))


def test_an_unknown_role_is_in_the_cluster_and_an_empty_one_is_not():
    assert config(tf_job(Worker=2, Board=1, PS=0), "board-0") == {
        "cluster": {"board": at("board-0"), "worker": at("worker-0", "worker-1")},
        "task": {"type": "board", "index": 0},
        "environment": "cloud",
    }


def test_roles_are_known_in_any_case(world):
    manifest = tf_job(PS=1, Worker=1)
    roles = manifest["spec"]["tfReplicaSpecs"]
    manifest["spec"]["tfReplicaSpecs"] = {"ps": roles["PS"], "WORKER": roles["Worker"]}
    job = world.submit(manifest)
    world.run_all(job)
    assert job.counts == {"PS": {"active": 1}, "Worker": {"active": 1}}


@pytest.mark.parametrize(
    ("pod", "cluster"),
    [
        ("worker-2", {"worker": {"2": at("worker-2")[0]}, "ps": at("ps-0", "ps-1")}),
        ("ps-1", {"worker": {}, "ps": at("ps-0", "ps-1")}),
        ("chief-0", {"worker": {}, "ps": at("ps-0", "ps-1"), "chief": at("chief-0")}),
    ],
)
def test_with_dynamic_workers_a_replica_knows_itself_and_the_servers(pod, cluster):
    job = tf_job(Chief=1, PS=2, Worker=3, enableDynamicWorker=True)
    kind, index = pod.split("-")
    assert config(job, pod) == {"cluster": cluster, "task": {"type": kind, "index": int(index)}}


def test_dynamic_workers_with_no_servers_are_told_null():
    assert config(tf_job(Worker=2, enableDynamicWorker=True), "worker-0")["cluster"]["ps"] is None


def test_a_wide_job_works_out_its_replicas_names_once(monkeypatch):
    job = read(tf_job(Worker=3000))
    assert problems(job) == []
    replicas = list(job.replicas("Worker"))[-20:]

    monkeypatch.delattr(type(job), "replicas")
    pods = [build_pod(job, replica, PodHistory()) for replica in replicas]
    assert '"index":2999' in env(pods[-1])["TF_CONFIG"]


def test_a_wide_job_shares_its_cluster_and_each_container_gets_the_same_tf_config():
    manifest = tf_job(Chief=1, Worker=300)
    [(name, shared)] = rendered(manifest, "ConfigMap").items()
    variables = env(rendered(manifest)["j-worker-7"])

    assert variables["MUSTER_TF_CLUSTER"] == {"configMapKeyRef": {"name": name, "key": "cluster"}}
    config = json.loads(
        expand(variables["TF_CONFIG"], {"MUSTER_TF_CLUSTER": shared["data"]["cluster"]})
    )
    assert config["task"] == {"type": "worker", "index": 7}
    assert config["cluster"]["worker"] == [f"j-worker-{n}.default.svc:2222" for n in range(300)]
