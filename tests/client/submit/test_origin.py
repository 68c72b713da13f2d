"""A job on the local cluster runs in the folder and the Python that it was submitted from."""

import subprocess
import sys
import venv
from contextlib import AsyncExitStack
from dataclasses import replace

import pytest

import muster
from muster.embedded import cluster_setup
from muster.kube.resources import PODS
from muster.local.cluster import temporary_cluster
from tests.support.command import muster as command
from tests.support.command import script, write
from tests.support.jobs import batch_job, scheduled_job, tf_job
from tests.support.waiting import eventually

TRAIN = script("python train.py")


def project(folder):
    folder.mkdir(exist_ok=True)
    (folder / "train.py").write_text(f"print({folder.name!r})")
    return folder


def output(job):
    return [line.text for line in job.follow()]


@pytest.fixture(scope="module")
def local(background, tmp_path_factory):
    first = project(tmp_path_factory.mktemp("projects") / "first")
    setup = replace(cluster_setup(["TFJob", "BatchJob", "ScheduledJob"]), workdir=first)
    stack = AsyncExitStack()
    yield background(stack.enter_async_context(temporary_cluster(setup)))
    background(stack.aclose())


@pytest.fixture
def cluster(local, tmp_path, monkeypatch):
    monkeypatch.chdir(project(tmp_path / "second 100%"))
    with muster.connect(local.kubeconfig) as cluster:
        yield cluster


def test_a_job_and_its_rerun_run_in_the_folder_that_it_was_submitted_from(
    local, cluster, tmp_path, monkeypatch
):
    file = write(tmp_path / "job.yaml", tf_job("submitted", Worker=TRAIN))
    sent = command(
        "submit", file, "--kubeconfig", local.kubeconfig, cwd=project(tmp_path / "third")
    )
    assert sent.status == 0
    assert output(job := cluster.job("submitted")) == ["third"]
    assert output(*cluster.rerun(job)) == ["third"]


def test_a_schedules_runs_do_too(cluster, tmp_path, monkeypatch):
    template = {"spec": batch_job(worker=TRAIN)["spec"]}
    schedule = cluster.submit(scheduled_job(template, name="nightly", suspend=True))
    monkeypatch.chdir(tmp_path)
    schedule.trigger()
    [job] = eventually(lambda: cluster.jobs("muster.dev/scheduled-job=nightly"))
    assert output(job) == ["second 100%"]


def test_a_plain_pod_beside_the_jobs_does_too_with_its_relative_working_dir(cluster, tmp_path):
    (results := tmp_path / "second 100%/results").mkdir()
    main = {"name": "main", "image": "unused", "command": ["touch", "x"], "workingDir": "results"}
    spec = {"containers": [main], "restartPolicy": "Never"}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "plain"}, "spec": spec}
    cluster.submit_all(pod, tf_job("beside", Worker=TRAIN))
    assert eventually((results / "x").exists, seconds=30)


def test_a_job_from_kubectl_and_its_rerun_run_where_the_cluster_was_started(
    local, cluster, tmp_path
):
    file = write(tmp_path / "job.yaml", tf_job("applied", Worker=TRAIN))
    kubectl = [local.programs / "kubectl", "--kubeconfig", local.kubeconfig, "--cache-dir="]
    subprocess.run([*kubectl, "create", "--validate=false", "-f", file], check=True)
    assert output(job := cluster.job("applied")) == ["first"]
    assert output(*cluster.rerun(job)) == ["first"]


def test_a_job_runs_with_the_python_that_submitted_it(cluster, tmp_path, monkeypatch):
    venv.create(tmp_path / "other", symlinks=True)
    [packages] = tmp_path.glob("other/lib/*/site-packages")
    (packages / "only_here.py").write_text("print('the other environment')")
    monkeypatch.setattr(sys, "executable", str(tmp_path / "other/bin/python"))
    job = cluster.submit(tf_job("python", Worker=script("python -m only_here")))
    assert output(job) == ["the other environment"]


def test_a_job_that_a_pod_submits_outlives_that_pod(cluster, tmp_path):
    file = write(tmp_path / "child.yaml", tf_job("child", Worker=TRAIN, suspend=True))
    parent = cluster.submit(
        tf_job("parent", Worker=script(f"cd /; python -m muster submit {file}"))
    )
    assert output(parent) == ["tfjob/child submitted"]
    (child := cluster.job("child")).resume()
    assert output(child) == ["second 100%"]


def test_a_folder_that_has_been_removed_is_named_and_nothing_runs(cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(gone := project(tmp_path / "gone"))
    job = cluster.submit(tf_job("removed", Worker=script("true"), suspend=True))
    (gone / "train.py").unlink()
    gone.rmdir()
    with pytest.raises(muster.KubeError, match="the current folder has been removed"):
        cluster.submit(tf_job("late", Worker=TRAIN))

    job.resume()
    eventually(lambda: f"{gone}, which no longer exists" in job.status().message)
    pod = cluster.call(lambda client: client.get(PODS, "default", "removed-worker-0"))
    assert pod["status"]["phase"] == "Pending"


def test_no_other_cluster_is_sent_a_local_path(cluster, plane, namespace):
    exported = cluster.submit(tf_job("exported", Worker=TRAIN, suspend=True)).read().body
    assert "second" in str(exported["spec"])
    del exported["metadata"]["namespace"]

    # This control plane listens on the loopback too, but has no local node.
    with muster.connect(plane.kubeconfig, namespace=namespace) as other:
        for job in other.submit_all(exported, tf_job("new", Worker=TRAIN)):
            assert "muster.dev/local" not in str(job.read().body)
