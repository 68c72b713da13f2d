"""Real frameworks that hang, on one whole local cluster."""

import json
from contextlib import AsyncExitStack

import pytest
import yaml

from muster import connect
from muster.embedded import cluster_setup
from muster.kube.client import Client
from muster.kube.errors import KubeError
from muster.local.cluster import temporary_cluster
from tests.support import hangs
from tests.support.command import ROOT, muster, script
from tests.support.jobs import pytorch_job
from tests.support.waiting import PATIENCE_SECONDS, eventually


@pytest.fixture(scope="module")
def plane(background):
    stack = AsyncExitStack()
    starting = temporary_cluster(cluster_setup({"PyTorchJob", "JAXJob"}))
    yield background(stack.enter_async_context(starting))
    background(stack.aclose())


@pytest.fixture
def cluster(plane):
    with connect(plane.kubeconfig) as cluster:
        yield cluster


def test_a_hung_pytorch_rank_is_shown_and_then_named_by_the_stall(plane, cluster):
    def command(*words):
        return muster(*words, KUBECONFIG=plane.kubeconfig).output

    manifest = yaml.safe_load((ROOT / "examples/pytorch-hang/job.yaml").read_text())
    del manifest["spec"]["runPolicy"]["stallTimeoutSeconds"]  # Imports can be slow.
    job, bar = cluster.submit(manifest), cluster.submit(hangs.job_with_a_bar())
    plain = cluster.submit(pytorch_job("plain", Worker=script("true")))
    eventually(lambda: any("step 19/" in line.text for line in job.logs()))
    eventually(job.stacks, lambda found: [each.count for each in found.groups] == [1, 2])

    odd = "worker-1 (rank 2) stands at pytorch-hang/train.py:22 in load_batch (threading.py:"
    page = command("stacks", "hang")
    assert odd in page
    assert "\n2 ranks, waiting for peers (ranks 0,1 in master 0, worker 0)\n" in page
    assert "\n  > pytorch-hang/train.py:39 in <module>" in page

    changes = {"spec": {"runPolicy": {"stallTimeoutSeconds": 6}}}
    cluster.call(Client.patch, *job.read().place, changes)
    [failure] = job.wait(PATIENCE_SECONDS).failures
    assert (failure.reason, failure.pod, failure.rank) == ("Stalled", "hang-worker-1", 2)
    assert failure.detail.startswith(odd)
    assert failure.detail.endswith("no replica has reported a new step for 6 s")
    assert "muster stacks hang" in command("why", "hang")
    saved = json.loads(command("stacks", "hang", "-o", "json"))
    assert (saved["request"], saved["groups"][0]["location"]["line"]) == ("", 22)

    assert bar.wait(PATIENCE_SECONDS).ending == "Succeeded"
    with pytest.raises(KubeError, match=r"set runPolicy\.supervise"):
        plain.stacks()


def test_a_jax_rank_that_raises_restarts_its_group_without_waiting_for_jax(cluster):
    job = cluster.submit(hangs.jax_job_that_raises())
    hangs.assert_jax_restarted_for_its_error(job.wait(PATIENCE_SECONDS))
    assert any("SIGTERM caught" in line.text for line in job.logs(rank=0))
