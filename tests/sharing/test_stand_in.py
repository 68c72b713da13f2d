"""What Muster relies on Kueue to do with a Workload. The test plays the Workload's owner.

With `MUSTER_KUEUE` set, these tests show that the stand-in and the real program agree.
"""

import pytest

from muster.kube.errors import ApiError
from tests.support.kueue.stand_in.workloads import condition, holds

pytestmark = pytest.mark.parametrize("kueue_setup", ["as-shipped"], indirect=True)


def pod_set(count, cpu="1"):
    container = {"name": "main", "image": "train:1", "resources": {"requests": {"cpu": cpu}}}
    return {"name": "worker", "count": count, "template": {"spec": {"containers": [container]}}}


def ask(world, name, count, **spec):
    header = {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "Workload"}
    spec = {"queueName": "team", "podSets": [pod_set(count)], **spec}
    world.create(header | {"metadata": {"name": name}, "spec": spec})
    world.settle()


def wait_for(world, name, wanted):
    world.until(lambda: holds(world.get("Workload", name), wanted))


def wait_until_refused(world, name):
    def message():
        return condition(world.get("Workload", name), "QuotaReserved").get("message", "")

    world.until(lambda: "insufficient" in message())


def write_status(world, name, conditions=None, **status):
    """Each condition is given as its type, with its status and reason."""
    stored = {each["type"]: each for each in world.get("Workload", name)["status"]["conditions"]}
    for type_, (value, reason) in (conditions or {}).items():
        stored[type_] = {"type": type_, "status": str(value), "reason": reason, "message": ""}
        stored[type_]["lastTransitionTime"] = world.timestamp()
    status["conditions"] = list(stored.values())
    world.patch("Workload", name, {"status": status}, "status")
    world.settle()


def release(world, name, requeued):
    unset = dict.fromkeys(["QuotaReserved", "Admitted"], (False, "Pending"))
    write_status(world, name, unset | {"Requeued": requeued}, admission=None)


def test_an_evicted_workload_keeps_its_quota_until_its_owner_gives_it_up(world):
    world.kueue.add_queue(cpu=2)
    ask(world, "low", 2)
    wait_for(world, "low", "Admitted")

    ask(world, "high", 2, priority=9)
    wait_for(world, "low", "Evicted")
    wait_until_refused(world, "high")
    assert holds(world.get("Workload", "low"), "Admitted")

    release(world, "low", (True, "Preempted"))
    wait_for(world, "high", "Admitted")
    write_status(world, "high", {"Finished": (True, "Succeeded")})
    wait_for(world, "low", "Admitted")
    assert not holds(world.get("Workload", "low"), "Evicted")


def test_a_deactivated_workload_loses_its_quota_before_its_owner_has_stopped(world):
    world.kueue.add_queue(cpu=2)
    ask(world, "first", 2)
    wait_for(world, "first", "Admitted")
    ask(world, "second", 2)
    wait_until_refused(world, "second")

    world.patch("Workload", "first", {"spec": {"active": False}})
    wait_for(world, "second", "Admitted")
    wait_for(world, "first", "Evicted")
    assert holds(world.get("Workload", "first"), "QuotaReserved")


def test_reclaimed_pods_and_a_smaller_count_free_quota(world):
    world.kueue.add_queue(cpu=3)
    ask(world, "wide", 3)
    wait_for(world, "wide", "Admitted")

    ask(world, "a", 1)
    wait_until_refused(world, "a")
    write_status(world, "wide", reclaimablePods=[{"name": "worker", "count": 1}])
    wait_for(world, "a", "Admitted")

    ask(world, "b", 1)
    wait_until_refused(world, "b")
    world.patch("Workload", "wide", {"spec": {"podSets": [pod_set(2)]}})
    wait_for(world, "b", "Admitted")


def test_most_of_a_workload_is_fixed_while_it_has_quota(world):
    world.kueue.add_queue(cpu=3)
    ask(world, "w", 2)
    wait_for(world, "w", "Admitted")
    write_status(world, "w", reclaimablePods=[{"name": "worker", "count": 1}])

    high = {"group": "kueue.x-k8s.io", "kind": "WorkloadPriorityClass", "name": "high"}
    for spec in (
        {"podSets": [pod_set(3)]},
        {"podSets": [pod_set(2, cpu="500m")]},
        {"queueName": "other"},
        {"priorityClassRef": high, "priority": 1},
        {"maximumExecutionTimeSeconds": 5},
    ):
        with pytest.raises(ApiError, match="immutable"):
            world.patch("Workload", "w", {"spec": spec})
    for count in (0, 3):
        with pytest.raises(ApiError, match="reclaimablePods"):
            write_status(world, "w", reclaimablePods=[{"name": "worker", "count": count}])
    with pytest.raises(ApiError, match=r"status\.admission"):
        write_status(world, "w", admission=None)
    gates = {"kueue.x-k8s.io/admission-gated-by": "example.com/late"}
    with pytest.raises(ApiError, match="admission gate"):
        world.patch("Workload", "w", {"metadata": {"annotations": gates}})


def test_no_workload_can_be_written_while_kueue_is_down(world):
    world.kueue.add_queue(cpu=1)
    with world.kueue.down(), pytest.raises(ApiError, match="webhook"):
        ask(world, "w", 1)

    ask(world, "w", 1)
    wait_for(world, "w", "Admitted")
