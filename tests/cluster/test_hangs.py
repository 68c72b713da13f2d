"""Bars, hung ranks and JAX's exit, in real containers and with real kubelets' logs."""

import os

import pytest

from muster import connect
from tests.cluster import images
from tests.cluster.harness import lend_pytorch
from tests.cluster.test_supervisor import RESTRICTED
from tests.support import hangs
from tests.support.jobs import pytorch_job, role
from tests.support.waiting import eventually

HANGS = """
import os, threading, time
def monitor():
    while not print("the monitor runs", flush=True): time.sleep(0.5)
def load_batch(): time.sleep(1000)
def wait_for_peers(): time.sleep(1000)
threading.Thread(target=monitor, daemon=True).start()
print("step 1", flush=True)
load_batch() if os.environ["RANK"] == "1" else wait_for_peers()
"""


def test_a_bar_is_no_stall_and_a_hung_rank_is_one_although_a_monitor_prints(cluster):
    rank = role(image=images.BASE, command=["python", "-c", HANGS], securityContext=RESTRICTED)
    policy = hangs.GROUP | {"progressPattern": r"step (?P<step>\d+)", "backoffLimit": 0}
    hung = cluster.submit(pytorch_job("hung", Master=rank, Worker=rank | {"replicas": 2}, **policy))
    bar = cluster.submit(hangs.job_with_a_bar(image=images.BASE))
    hung.until_reason("Running")
    with connect(namespace=cluster.namespace) as client:
        eventually(client.job("hung").stacks, lambda found: "in load_batch" in found.summary)
    cluster.patch("PyTorchJob", "hung", {"spec": {"runPolicy": {"stallTimeoutSeconds": 3}}})

    assert hung.until_ended() == ("Failed", "BackoffLimitExceeded")
    assert hung.status.failures[0].detail == (
        "worker-0 (rank 1) stands at <string>:5 in load_batch, "
        "while 2 other ranks stand at <string>:6 in wait_for_peers; "
        "no replica has reported a new step for 3 s"
    )
    assert bar.until_ended() == ("Succeeded", "Completed")
    assert "% done\n\r" in bar.log("worker-0")


@pytest.mark.skipif("MUSTER_ALL_FRAMEWORKS" not in os.environ, reason="set MUSTER_ALL_FRAMEWORKS=1")
def test_a_jax_rank_that_raises_restarts_its_group_without_waiting_for_jax(cluster):
    manifest = hangs.jax_job_that_raises(image=images.BASE)
    lend_pytorch(manifest["spec"]["jaxReplicaSpecs"]["Worker"]["template"]["spec"])
    job = cluster.submit(manifest)
    job.until_ended()
    hangs.assert_jax_restarted_for_its_error(job.status)
