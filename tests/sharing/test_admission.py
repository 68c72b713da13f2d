"""A labelled job waits for its quota, and its pods get what the admission asks for."""

import pytest

from tests.sharing.steps import (
    gets_pods,
    live_pods,
    runs,
    succeeds,
    trainer,
    waits,
    waits_for_quota,
)
from tests.support.jobs import ONE_OF_EACH, batch_job, indexed_job, pytorch_job
from tests.support.kueue.administrator import HOSTNAME, RACK, cpus, queued
from tests.support.store import label, merge, name_of

TOLERATION = {"key": "spot", "operator": "Exists", "effect": "NoSchedule"}


def of_two_cpus(kind):
    if kind == "BatchJob":
        return batch_job(worker=cpus(), parallelism=2, completions=2)
    make = ONE_OF_EACH[kind]
    return make(**{name: cpus(n) for name, n in make.keywords.items() if name[0].isupper()})


@pytest.mark.parametrize("kind", [*ONE_OF_EACH, "BatchJob"])
def test_a_job_of_any_kind_waits_for_its_quota_and_gives_it_back(world, kueue, kind):
    kueue.add_queue(cpu=1)
    job = world.submit(queued(of_two_cpus(kind)))
    waits_for_quota(job)
    assert (job.pods(), job.services(), job.status.start_time) == ([], [], None)
    assert job.status.tracking.queued_by == ("Kueue" if kueue.handles(kind) else "Muster")
    assert sum(kueue.asks_for(job).values()) == 2
    assert not job.event("Queued")[0].warning

    kueue.set_quota(cpu=2)
    runs(job)
    assert len(live_pods(job)) == 2
    succeeds(job)


def test_the_message_is_kueues_own_reason(world, kueue):
    job = world.submit(trainer())
    waits(job, "Queued", "LocalQueue team")
    assert kueue.condition(job, "QuotaReserved")["message"] in job.status.message

    kueue.add_queue(cpu=2)
    runs(job, 2)


def test_the_next_job_starts_when_the_one_before_has_ended(world, kueue):
    kueue.add_queue(cpu=3)
    first = runs(world.submit(trainer("first")), 2)
    second = world.submit(trainer("second"))
    waits_for_quota(second)

    world.restart_operator()
    waits_for_quota(second)
    succeeds(first)
    runs(second, 2)


def test_kueue_gives_no_reason_to_a_job_behind_an_identical_one(world, kueue):
    kueue.add_queue(cpu=1)
    waits_for_quota(first := world.submit(trainer("first")))
    second = world.submit(trainer("second"))
    waits_for_quota(world.submit(trainer("third", workers=3)))
    waits(second, "Queued", "no reason")

    kueue.set_quota(cpu=2)
    runs(world.until(lambda: next(filter(live_pods, [first, second]), None)), 2)


def test_a_job_without_the_label_is_not_queued(world, kueue):
    kueue.add_queue(cpu=1)
    job = runs(world.submit(pytorch_job(Worker=cpus(2))), 2)
    assert (kueue.workload(job), job.status.tracking.queued_by) == (None, None)


def test_pods_get_the_selector_and_tolerations_of_their_flavor(world, kueue):
    reserved = kueue.add_flavor("reserved", nodeLabels={"pool": "reserved"})
    spot = kueue.add_flavor("spot", nodeLabels={"pool": "spot"}, tolerations=[TOLERATION])
    kueue.add_queue(flavors={reserved: {"cpu": 1}, spot: {"cpu": 2}})
    worker = cpus(2, pod={"nodeSelector": {"disk": "ssd"}})
    job = world.submit(queued(pytorch_job(Master=cpus(), Worker=worker)))

    master, worker, _ = gets_pods(job, 3)
    assert master["spec"]["nodeSelector"] == {"pool": "reserved"}
    assert worker["spec"]["nodeSelector"] == {"pool": "spot", "disk": "ssd"}
    assert [TOLERATION in each["spec"].get("tolerations", []) for each in (master, worker)] == [
        False,
        True,
    ]
    names = [
        f"kueue.x-k8s.io/{each}" for each in ("podset", "local-queue-name", "cluster-queue-name")
    ]
    assert [label(worker, each) for each in names] == ["worker", "team", kueue.named("team")]
    assert worker["metadata"]["annotations"]["kueue.x-k8s.io/workload"] == name_of(
        kueue.workload(job)
    )
    assert kueue.handles(job.kind) or job.stored["metadata"]["generation"] == 1


def test_a_role_that_selects_its_nodes_gets_only_their_flavor(world, kueue):
    reserved, spot = (kueue.add_flavor(each, nodeLabels={"pool": each}) for each in ("a", "b"))
    kueue.add_queue(flavors={reserved: {"cpu": 1}, spot: {"cpu": 1}})
    job = world.submit(queued(batch_job(worker=cpus(pod={"nodeSelector": {"pool": "b"}}))))

    gets_pods(job)
    (assignment,) = kueue.workload(job)["status"]["admission"]["podSetAssignments"]
    assert assignment["flavors"] == {"cpu": spot}


@pytest.mark.parametrize("source", ["label", "schedulingPolicy", "pod"])
def test_a_job_of_higher_priority_goes_first(world, kueue, source):
    kueue.add_queue(cpu=0)
    high = kueue.add_priority(
        "high", 7, "WorkloadPriorityClass" if source == "label" else "PriorityClass"
    )
    manifest = {
        "label": trainer("high", priority=high),
        "schedulingPolicy": trainer("high", schedulingPolicy={"priorityClass": high}),
        "pod": queued(pytorch_job("high", Worker=cpus(2, pod={"priorityClassName": high}))),
    }[source]
    low, high = world.submit(trainer("early")), world.submit(manifest)
    waits_for_quota(low)
    waits_for_quota(high)
    assert [kueue.workload(job)["spec"]["priority"] for job in (low, high)] == [0, 7]

    kueue.set_quota(cpu=2)
    runs(high, 2)
    waits_for_quota(low)


def test_a_waiting_job_follows_edits_of_its_size_and_its_queue(world, kueue):
    kueue.add_queue(cpu=1)
    kueue.add_queue("large", cpu=3)
    job = world.submit(trainer(workers=4))
    waits_for_quota(job)

    job.scale(Worker=3)
    world.until(lambda: kueue.asks_for(job) == {"worker": 3})
    world.patch(job.kind, job.name, queued({}, "large"))
    assert label(gets_pods(job, 3)[0], "kueue.x-k8s.io/local-queue-name") == "large"


def test_no_pod_is_created_until_the_admission_check_is_ready(world, kueue):
    kueue.add_queue(cpu=2, checks=[check := kueue.add_check("nodes")])
    job = world.submit(trainer())
    kueue.answer_check(job, "Pending", "two nodes are booting")
    waits(job, "Queued", check, "two nodes are booting")

    update = {
        "labels": {"order": "7"},
        "annotations": {"note": "x"},
        "nodeSelector": {"order": "7"},
    }
    update |= {"name": "worker", "tolerations": [TOLERATION]}
    kueue.answer_check(job, "Ready", podSetUpdates=[update])
    for pod in gets_pods(job, 2):
        assert (label(pod, "order"), pod["metadata"]["annotations"]["note"]) == ("7", "x")
        assert pod["spec"]["nodeSelector"] == {"order": "7"}
        assert TOLERATION in pod["spec"]["tolerations"]


def placed_by_kueue(job, count):
    def hosts():
        pods = [job.pod(name)["spec"] for name in live_pods(job)]
        return [each["nodeSelector"][HOSTNAME] for each in pods if not each.get("schedulingGates")]

    job.world.until(lambda: len(hosts()) == count)
    return hosts()


IN_ONE_RACK = {"annotations": {"kueue.x-k8s.io/podset-required-topology": RACK}}


@pytest.mark.parametrize("kind", ["PyTorchJob", "BatchJob"])
def test_kueue_pins_each_pod_to_a_host_of_one_rack(world, kueue, kind):
    kueue.add_queue(flavors={kueue.add_racks(a=1, b=2): {"cpu": 9}})
    worker = cpus(2, "ExitCode", metadata=IN_ONE_RACK)
    pool = indexed_job(worker=worker, parallelism=2, completions=2)
    job = world.submit(queued(pool if kind == "BatchJob" else pytorch_job(Worker=worker)))
    hosts = placed_by_kueue(job, 2)
    assert sorted(hosts) == [world.node_name("b0"), world.node_name("b1")]

    world.run_all(job)
    world.evict(job.pod(live_pods(job)[1]))
    gets_pods(job)
    assert placed_by_kueue(job, 2) == hosts


def test_a_job_that_no_rack_holds_waits_and_one_that_asks_for_none_spreads(world, kueue):
    kueue.add_queue(flavors={kueue.add_racks(a=1, b=2): {"cpu": 9}})
    together = world.submit(queued(pytorch_job("together", Worker=cpus(3, metadata=IN_ONE_RACK))))
    waits(together, "Queued", "topology")

    assert len(set(placed_by_kueue(world.submit(trainer(workers=3)), 3))) == 3


def test_a_job_is_held_by_another_controllers_admission_gate(world, kueue):
    kueue.add_queue(cpu=2)
    gates = "kueue.x-k8s.io/admission-gated-by"
    job = world.submit(
        merge(trainer(), {"metadata": {"annotations": {gates: "example.com/budget"}}})
    )
    waits(job, "Queued", "example.com/budget")

    world.patch(job.kind, job.name, {"metadata": {"annotations": {gates: None}}})
    runs(job, 2)
