"""The logs of chosen replicas in one attempt."""

import asyncio
from contextlib import closing

import pytest

import muster
from muster.client.jobs.lookup import ClusterObject
from muster.client.logs.attempts import of_attempt
from muster.client.logs.sources import ReplicaFilter
from tests.plan.supervision.jobs import running
from tests.support.command import script
from tests.support.in_process import cli
from tests.support.jobs import pytorch_job
from tests.support.supervised_world import SupervisedWorld


class Logs:
    """A client for which the pods of a world all have this log, and no ConfigMap exists."""

    def __init__(self, world, *lines):
        self._world, self._lines = world, lines

    async def list_all(self, *_):
        return self._world.list("Pod")

    async def get(self, *_):
        return None

    async def log(self, *_):
        for line in self._lines:
            yield f"2030-01-01T00:00:00.000000000Z {line}\n".encode()


@pytest.fixture
def world():
    with closing(SupervisedWorld()) as world:
        yield world


def restarted_twice(world, **changes):
    job = running(world, **changes)
    for attempt in range(2):
        world.pass_time(600)
        world.exit(job.pod("worker-1"), code=1, log=f"error {attempt}")
        world.run_all(job)
    return ClusterObject(job.stored).job


def texts(client, job, attempt, **choice):
    lines = asyncio.run(of_attempt(client, job, attempt, ReplicaFilter(**choice)))
    return [line.text for line in lines]


def test_a_rotated_log_is_never_taken_for_an_earlier_attempts(world):
    job = restarted_twice(world)
    client = Logs(world, "one", "unendedmuster: attempt 2 starts", "two")
    assert texts(client, job, 1, rank=0) == ["one", "unended"]
    assert texts(client, job, 2, role="worker") == ["two", "two"]
    assert texts(client, job, 0, rank=2) == ["error 0"]  # This one was saved.
    assert texts(Logs(world, "two"), job, 2, rank=0) == ["two"]
    for client_, attempt in ((client, 0), (Logs(world, "two"), 1)):
        with pytest.raises(muster.NotFoundError, match="master-0 has nothing of attempt"):
            texts(client_, job, attempt, rank=0)


def test_without_a_supervisor_an_earlier_attempt_has_only_its_causes_log(world):
    job, client = restarted_twice(world, supervise=False), Logs(world, "two")
    assert texts(client, job, 1, role="worker") == ["error 1"]
    assert texts(client, job, 2, rank=0) == ["two"]
    with pytest.raises(muster.NotFoundError) as raised:
        texts(client, job, 1, role="Master", rank=0)
    assert str(raised.value) == (
        "j has kept no log of rank 0 of the role Master for attempt 1; "
        "of that attempt it has only worker-1"
    )
    with pytest.raises(muster.NotFoundError, match=r"attempt 0 \(worker-1\), 1 \(worker-1\)$"):
        texts(client, job, 7, rank=0)


SCRIPT = """
echo "first $MUSTER_ATTEMPT"; echo "last $MUSTER_ATTEMPT"; touch ready-$RANK-$MUSTER_ATTEMPT
until [ -e ready-$((1 - RANK))-$MUSTER_ATTEMPT ]; do sleep 0.05; done
[ $MUSTER_ATTEMPT = 1 ] && exit
[ $RANK = 1 ] && exit 3
sleep 1000
"""


def test_a_kept_pod_has_each_of_its_attempts_on_the_local_node(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rank = script(SCRIPT, restart="OnFailure")
    with muster.local_cluster() as cluster:
        job = cluster.submit(
            pytorch_job(Master=rank, Worker=rank, supervise=True, restartScope="Group")
        )
        assert job.wait(timeout=120).ending == "Succeeded"
        assert job.logs(attempt=0, rank=0) == [("master-0", "first 0"), ("master-0", "last 0")]
        assert job.logs(attempt=1, role="Master", tail=1) == [("master-0", "last 1")]
        spent = job.time_spent()
        assert spent.recovering_seconds > 0
        assert 0 < spent.goodput < 1
        assert [node.finding for node in cluster.nodes().nodes] == ["OneJob"]


def test_an_attempt_cannot_be_followed():
    assert cli("logs", "j", "--attempt=0", "-f").status == 2
