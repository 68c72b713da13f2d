"""Policies and clients that only real processes can prove, on one whole local cluster."""

from contextlib import AsyncExitStack

import pytest

from muster.embedded import cluster_setup
from muster.kube import kubeconfig
from muster.local.cluster import temporary_cluster
from tests.support.command import script
from tests.support.jobs import pytorch_job, tf_job
from tests.support.ranks import ran_in_turn, run_from_deadlock, share_of_a_node
from tests.support.real import Api
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def plane(background):
    stack = AsyncExitStack()
    starting = temporary_cluster(cluster_setup({"TFJob", "PyTorchJob", "JAXJob"}))
    yield background(stack.enter_async_context(starting))
    background(stack.aclose())


@pytest.fixture
def api(background, plane, request):
    name = request.node.name.replace("_", "-")[:60].strip("-")
    api = Api(background, kubeconfig.load(plane.kubeconfig), name)
    api.create({"kind": "Namespace", "metadata": {"name": name}})
    eventually(lambda: api.get("ServiceAccount", "default"))
    yield api
    api.close()


def status_when(api, job, holds):
    def look():
        status = api.get(job["kind"], job["metadata"]["name"]).get("status")
        return status if status and holds(status) else None

    return eventually(look)


def final_status(api, job):
    return status_when(api, job, lambda status: "completionTime" in status)


def log(api, pod, container):
    async def read():
        chunks = api.client.log(api.namespace, pod, {"container": container})
        return b"".join([chunk async for chunk in chunks]).decode()

    return api.call(read())


def until_there(path):
    return f"until [ -e {path} ]; do sleep 0.05; done"


def with_sidecar(role, name, text):
    container = {"name": name, "image": "helper:1", "command": ["sh", "-c", text]}
    role["template"]["spec"]["containers"].append(container)
    return role


def test_kubeflows_own_sdk_runs_a_training_function(api, plane):
    from kubeflow.training import TrainingClient

    def train():
        import torch
        import torch.distributed as dist

        dist.init_process_group("gloo")
        total = torch.tensor(dist.get_rank() + 1)
        dist.all_reduce(total)
        print("the sum is", total.item())
        dist.barrier()
        dist.destroy_process_group()

    sdk = TrainingClient(config_file=str(plane.kubeconfig), namespace=api.namespace)
    sdk.create_job(name="sum", train_func=train, num_workers=2, num_procs_per_worker=1)
    sdk.wait_for_job_conditions("sum", wait_timeout=200, polling_interval=1)

    assert sdk.is_job_succeeded("sum")
    assert [job.metadata.name for job in sdk.list_jobs()] == ["sum"]
    assert sorted(sdk.get_job_pod_names("sum")) == ["sum-master-0", "sum-worker-0"]
    logs, _ = sdk.get_job_logs("sum")
    assert "the sum is 3" in logs["sum-master-0"]

    sdk.delete_job("sum")
    eventually(lambda: not (sdk.list_jobs() or api.list("Pod") or api.list("Service")))


def test_workers_wait_at_no_charge_for_a_masters_name_that_resolves_late(api, tmp_path):
    go, met = tmp_path / "go", tmp_path / "met"
    closed = f"{until_there(go)}; while getent hosts j-master-0; do sleep 0.05; done"
    gate = {"name": "gate", "image": "helper:1", "command": ["sh", "-c", closed]}
    master = script(until_there(met), restart="OnFailure")
    joining = f"getent hosts $MASTER_ADDR && touch {met}"
    worker = script(joining, restart="OnFailure", pod={"initContainers": [gate]})
    job = api.create(pytorch_job(Master=master, Worker=worker, backoffLimit=3))

    # This node answers for a name as soon as its Service selects a pod, ready or not. So the worker
    # is held at a gate until the Service selects nothing. Deleting it later brings a sound one.
    eventually(lambda: api.get("Service", "j-master-0"))
    api.patch("Service", "j-master-0", {"spec": {"selector": {"nobody": "has-this"}}})
    go.touch()

    def has_been_told_to_wait():
        pod = api.get("Pod", "j-worker-0") or {}
        states = [each["state"] for each in pod.get("status", {}).get("initContainerStatuses", [])]
        running = states and "running" in states[-1]
        return running and "waiting for j-master-0" in log(api, "j-worker-0", "init-pytorch")

    eventually(has_been_told_to_wait)
    assert not met.exists()
    api.delete("Service", "j-master-0")

    status = final_status(api, job)
    assert (status["reason"], status["retries"], status["disruptions"]) == ("Completed", 0, 0)


def test_a_frozen_job_restarts_as_a_group_and_a_chatty_one_does_not(api, tmp_path):
    policy = {"restartScope": "Group", "stallTimeoutSeconds": 4, "backoffLimit": 1}
    done = tmp_path / "done"
    # One replica's lines are enough. This job starts first, so it outlasts the other's timeout.
    talk = script(f"until [ -e {done} ]; do echo step; sleep 0.1; done", restart="OnFailure")
    hush = script(until_there(done), restart="OnFailure")
    chatty = api.create(tf_job("chatty", Chief=hush, Worker=talk, **policy))
    status_when(api, chatty, lambda status: status["reason"] == "Running")

    freeze = script('echo step; [ "$MUSTER_ATTEMPT" = 1 ] || sleep 9999', 2, "OnFailure")
    frozen = api.create(tf_job("frozen", Worker=freeze, successPolicy="AllWorkers", **policy))
    status = final_status(api, frozen)
    assert (status["reason"], status["retries"]) == ("Completed", 1)
    assert status["failures"][0]["reason"] == "Stalled"

    done.touch()
    status = final_status(api, chatty)
    assert (status["reason"], status["retries"]) == ("Completed", 0)


def test_the_end_of_a_failed_pods_log_outlives_the_pod(api):
    worker = script("seq -f 'this is step %g' 9999; echo the loss is NaN; exit 3")
    job = api.create(tf_job(Worker=worker, cleanPodPolicy="All"))
    (failure,) = final_status(api, job)["failures"]
    eventually(lambda: not api.list("Pod"))

    assert (failure["node"], failure["exitCode"]) == ("local", 3)
    assert failure["logTail"].endswith("the loss is NaN\n")
    name, key = failure["savedLog"].split("/")
    saved = api.get("ConfigMap", name)["data"][key]
    whole = "".join(f"this is step {n}\n" for n in range(1, 10000)) + "the loss is NaN\n"
    assert saved == whole[-64 * 1024 :]


def test_a_sidecar_that_never_exits_is_stopped_after_its_grace(api):
    worker = with_sidecar(script("true"), "proxy", "sleep 9999")
    job = api.create(tf_job(Worker=worker, sidecarGraceSeconds=1))
    assert final_status(api, job)["reason"] == "Completed"
    eventually(lambda: api.get("Pod", "j-worker-0")["status"]["phase"] != "Running")


def test_a_failed_main_container_does_not_wait_for_a_sidecar(api):
    worker = with_sidecar(script("exit 1"), "proxy", "sleep 9999")
    job = api.create(tf_job(Worker=worker, sidecarGraceSeconds=9999))
    assert final_status(api, job)["reason"] == "ReplicaFailed"


def test_a_collector_that_reports_within_its_grace_is_not_cut_off(api, tmp_path):
    go = tmp_path / "go"
    collector = f"{until_there(go)}; echo reported"
    worker = with_sidecar(script("true"), "collector", collector)
    job = api.create(tf_job(Worker=worker, sidecarGraceSeconds=9999))
    status_when(api, job, lambda status: status["reason"] == "WaitingForSidecar")

    go.touch()
    assert final_status(api, job)["reason"] == "Completed"
    assert log(api, "j-worker-0", "collector") == "reported\n"


def test_three_jobs_that_each_hold_part_of_the_node_run_in_turn(api):
    """On two cores, each pod asks for 600m."""
    jobs = run_from_deadlock(api, share_of_a_node(api, 0.3))

    for job in jobs:
        assert job.state == ("Succeeded", "Completed")
        assert (job.status.retries, job.status.disruptions) == (0, 0)
    assert ran_in_turn(log(api, f"{job.name}-worker-0", "jax").splitlines() for job in jobs)
    assert any(job.status.tracking.roles["worker"].incarnations for job in jobs), "none yielded"
