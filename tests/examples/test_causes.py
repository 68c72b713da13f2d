"""Real PyTorch on the local node: the rank that raised is named, and not those that lost it."""

from contextlib import AsyncExitStack

import pytest

from muster import connect
from muster.embedded import cluster_setup
from muster.local.cluster import temporary_cluster
from tests.support.command import muster
from tests.support.culprits import assert_culprit_is_named, culprit_job
from tests.support.jobs import role

SCRIPT = "tests/support/programs/slow_culprit.py"


@pytest.fixture
def kubeconfig(background):
    stack, cluster = AsyncExitStack(), temporary_cluster(cluster_setup(["PyTorchJob"]))
    yield background(stack.enter_async_context(cluster)).kubeconfig
    background(stack.aclose())


def test_the_rank_that_raised_is_named_with_and_without_torchrun(kubeconfig):
    launched = culprit_job("launched", role(restart="Never", command=["torchrun", SCRIPT]), 2)

    with connect(kubeconfig) as cluster:
        example, job = cluster.submit_all("examples/pytorch-error", launched)
        error = "ValueError: row 12 of shard 7 has no label"
        assert example.wait(timeout=240).last_failure == f"worker-1 (rank 2): {error}"

        status = job.wait(timeout=240)
        why = muster("why", job.name, KUBECONFIG=kubeconfig)
        assert_culprit_is_named(job.name, status, why, rank=3)
