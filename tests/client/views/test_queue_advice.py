"""What `muster why` makes of each thing that Kueue can say of a waiting Workload."""

import msgspec
import pytest

from muster.api import kueue
from muster.client.views.queue_advice import queue_steps
from muster.client.views.queueing import Queueing
from tests.support.jobs import read, tf_job

JOB = read(tf_job(Worker=1, metadata={"namespace": "lab"}))
QUEUES = {"team": "shared"}


def too_small(flavor, resource="cpu"):
    return f"insufficient quota for {resource} in flavor {flavor}, request > maximum capacity (2)"


def busy(flavor):
    return f"insufficient unused quota for cpu in flavor {flavor}, 1 more needed"


def advice(message="", reason="Pending", status="False", queues=QUEUES, **fields):
    condition = {"type": "QuotaReserved", "status": status, "reason": reason, "message": message}
    body = {"metadata": {"name": "w"}, "status": {"conditions": [condition]}} | fields
    queueing = Queueing("team", msgspec.convert(body, kueue.Workload), queues)
    return "\n".join(queue_steps(JOB, queueing))


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        (busy("a"), "wait for quota"),
        (too_small("a"), "waiting will not help"),
        (f"{too_small('a')}, {too_small('b')}", "waiting will not help"),
        (f"{too_small('a', 'memory')}, {busy('a')}", "waiting will not help"),
        (f"{too_small('a')}, {busy('b')}", "wait for quota"),
        ("flavor a doesn't match node affinity", "fit a flavor"),
        (f"flavor a doesn't match node affinity, {busy('b')}", "wait for quota"),
        ("resource nvidia.com/gpu unavailable in ClusterQueue", "drop the request"),
        ("ClusterQueue shared is inactive", "admits nothing at present"),
        ("workload namespace doesn't match ClusterQueue selector", "let this namespace use"),
        ("something {new}", "wait for quota"),
    ],
)
def test_the_advice_fits_kueues_message_and_names_the_cluster_queue(message, expected):
    assert expected in advice(message)
    assert "`kubectl describe clusterqueue shared`" in advice(message)


def test_kueues_reason_counts_where_its_message_says_nothing():
    assert "waiting will not help" in advice("not evaluated", reason="ExceedsMaxQuota")


def test_a_missing_queue_is_told_from_one_that_may_not_be_read():
    assert "the namespace lab has none" in advice(queues={})
    assert "has other and teams; did you mean teams?" in advice(queues={"other": "", "teams": ""})
    assert advice(busy("a"), queues=None).endswith("`kubectl describe clusterqueue`")


def test_only_a_workload_that_muster_does_not_hold_can_be_resumed():
    off = {"active": False}
    assert advice(spec=off) == "muster resume j"
    assert "resume" not in advice(spec=off, metadata={"annotations": {kueue.HELD: "true"}})


def test_a_workload_with_quota_waits_for_its_checks():
    assert advice(status="True") == "see its admission checks: `kubectl describe workload w`"
