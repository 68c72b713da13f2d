"""A supervised training survives four faults, and ends with the weights of an undisturbed run."""

import os
import re
from pathlib import Path

import pytest

from tests.cluster import images
from tests.cluster.harness import lend_pytorch, spread
from tests.cluster.installation import await_rollout, kill_leader, leader, operators
from tests.cluster.supplies import REPOSITORY
from tests.support.jobs import jax_job, pytorch_job, role, tf_job
from tests.support.waiting import eventually

POLICY = {
    "supervise": True,
    "restartScope": "Group",
    "inPlaceRestarts": 4,
    "backoffLimit": 2,
    "nodeLostSeconds": 5,
    "cleanPodPolicy": "None",
}
KINDS = {"pytorch": pytorch_job, "tensorflow": tf_job, "jax": jax_job}


def submit(cluster, framework, storage):
    storage.mkdir(exist_ok=True)
    command = ["python", f"/paced/with_{framework}.py"]
    rank = role(image=images.BASE, command=command, pod={"terminationGracePeriodSeconds": 120})
    folders = {"paced": Path(__file__).with_name("paced"), "examples": REPOSITORY / "examples"}
    lend_pytorch(rank["template"]["spec"], storage=storage, **folders)
    spread(rank["template"]["spec"])
    roles = {"Worker": rank | {"replicas": 2}}
    if framework == "pytorch":
        roles = {"Master": rank, "Worker": rank}
    return cluster.submit(KINDS[framework](storage.name, **roles, **POLICY))


def until_held(job, attempt):
    """Both ranks of that attempt have resumed from the last checkpoint, and saved the next."""
    eventually(
        lambda: job.status.tracking.attempt == attempt and len(job.pods(phase="Running")) == 2
    )
    for name in job.pods():
        job.world.until_printed(f"{job.name}-{name}", f"attempt {attempt} is held")
        assert re.findall(r"starts after step (\d+)", job.log(name))[-1] == str(50 * attempt)
    job.until_reason("Running")
    return job.uids()


def weights(job):
    assert job.until_ended() == ("Succeeded", "Completed"), job.status.message
    return re.search(r"SHA-256 of the weights: (\w+)", job.log(job.pods()[0]))[1]


def changed(before, after):
    return [name for name in after if before[name] != after[name]]


@pytest.mark.timeout(600)
@pytest.mark.parametrize("framework", KINDS)
def test_a_training_survives_four_faults(cluster, tmp_path, framework):
    if framework != "pytorch" and "MUSTER_ALL_FRAMEWORKS" not in os.environ:
        pytest.skip("it takes minutes; set MUSTER_ALL_FRAMEWORKS=1")
    storage = tmp_path / "faulty"
    job = submit(cluster, framework, storage)
    pods = until_held(job, 0)
    first, second = job.pods()

    # A rank is killed.
    (storage / f"kill-faulty-{second}").touch()
    assert until_held(job, 1) == pods
    assert [(each.pod, each.exit_code) for each in job.status.failures] == [
        (f"faulty-{second}", 137)
    ]

    # The operator is killed while the other rank is stopping.
    (storage / "linger").touch()
    (storage / f"kill-faulty-{second}").touch()
    cluster.until_printed(f"faulty-{first}", "attempt 1 is leaving")
    kill_leader()
    (storage / "linger").unlink()
    # The undisturbed run uses the time that the next leader has to wait.
    (tmp_path / "calm").mkdir()
    (tmp_path / "calm/go").touch()
    calm = submit(cluster, framework, tmp_path / "calm")
    assert until_held(job, 2) == pods
    assert (job.status.retries, job.status.disruptions) == (2, 0)
    undisturbed = weights(calm)

    # The pod whose name the other rank looks up is deleted.
    cluster.delete("Pod", f"faulty-{first}")
    assert changed(pods, pods := until_held(job, 3)) == [first]

    # A node is lost. Losing the leader's too would only take longer.
    leaders_node = operators()[eventually(leader)]["spec"]["nodeName"]
    lost = next(name for name in (second, first) if job.node_of(name).name != leaders_node)
    node = job.node_of(lost)
    assert job.node_of(first) != job.node_of(second)
    node.power_off()
    try:
        assert changed(pods, until_held(job, 4)) == [lost]
    finally:
        node.power_on()
    (storage / "go").touch()

    assert weights(job) == undisturbed
    assert (job.status.retries, job.status.disruptions) == (2, 2)
    cluster.until_usable(node)
    await_rollout()
