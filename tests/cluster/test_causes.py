"""Real PyTorch on real kubelets: the rank that failed is named, and not those that lost it."""

from tests.cluster import images
from tests.cluster.harness import lend_pytorch, spread
from tests.cluster.supplies import REPOSITORY
from tests.support.command import muster
from tests.support.culprits import assert_culprit_is_named, culprit_job
from tests.support.jobs import role

SCRIPT = "/programs/slow_culprit.py"


def submit(cluster, name, *arguments, processes=1, **container):
    rank = role(restart="Never", image=images.BASE, command=["python", *arguments], **container)
    lend_pytorch(rank["template"]["spec"], programs=REPOSITORY / "tests/support/programs")
    spread(rank["template"]["spec"])
    return cluster.submit(culprit_job(name, rank, processes))


def test_the_rank_that_raised_or_ran_out_of_memory_is_named(cluster):
    plain = submit(cluster, "plain", SCRIPT)
    launched = submit(cluster, "launched", "-m", "torch.distributed.run", SCRIPT, processes=2)
    limit = {"limits": {"memory": "600Mi"}}
    glutton = submit(cluster, "glutton", SCRIPT, "--fill-memory", resources=limit)

    for job, rank in ((plain, 1), (launched, 3)):
        assert job.until_ended()[0] == "Failed"
        why = muster("why", job.name, "--namespace", cluster.namespace)
        assert_culprit_is_named(job.name, job.status, why, rank)
    assert glutton.until_ended()[0] == "Failed"
    assert glutton.status.last_failure == "worker-0 was killed for memory (exit 137)"
