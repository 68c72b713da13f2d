"""The finer points of a job whose Workload Muster maintains. tests/sharing has the main stories."""

import pytest

from tests.sharing.steps import (
    charges,
    gets_pods,
    live_pods,
    runs,
    succeeds,
    trainer,
    waits,
    waits_for_quota,
)
from tests.support.jobs import batch_job, pytorch_job, role, tf_job
from tests.support.kueue.administrator import HOSTNAME, cpus, queued
from tests.support.kueue.audit import QuotaAuditor
from tests.support.store import merge, name_of, uid_of


@pytest.fixture
def world(paper_with_kueue):
    paper_with_kueue.kueue.add_queue(cpu=2)
    yield paper_with_kueue
    auditor = QuotaAuditor(0)
    auditor.go_through(paper_with_kueue.store.history)
    auditor.check_at_rest()


@pytest.fixture
def kueue(world):
    return world.kueue


def preempt(world):
    return world.submit(trainer("urgent", priority=world.kueue.add_priority("high", 9)))


def edit_container(job, **fields):
    (container,) = job.stored["spec"]["pytorchReplicaSpecs"]["Worker"]["template"]["spec"][
        "containers"
    ]
    template = {"spec": {"containers": [container | fields]}}
    job.edit(pytorchReplicaSpecs={"Worker": {"template": template}})


# Waiting


def test_a_job_that_waits_sets_no_timer_and_passes_no_deadline(world, kueue):
    job = world.submit(trainer(workers=3, activeDeadlineSeconds=60, startupDeadlineSeconds=60))
    waits_for_quota(job)
    assert not world.operator.wake_times

    world.pass_time(3600)
    kueue.set_quota(cpu=3)
    runs(job, 3)


def test_a_gang_is_not_announced_before_its_job_is_admitted(world, kueue):
    world.configure(gang_scheduler="scheduler-plugins")
    job = world.submit(trainer(workers=3))
    assert not job.owned("PodGroup")

    kueue.set_quota(cpu=3)
    assert job.owned("PodGroup")


def test_a_workload_has_what_decides_a_pods_place_and_none_of_its_secrets(world, kueue):
    secret = {"env": [{"name": "TOKEN", "value": "hunter2"}], "command": ["train", "hunter2"]}
    worker = role(2, resources={"limits": {"cpu": 0.5}}, pod={"nodeSelector": {"a": "b"}}, **secret)
    job = world.submit(queued(tf_job(Chief=cpus(), PS=cpus(0), Worker=worker)))

    workload = kueue.workload(job)
    assert kueue.asks_for(job) == {"chief": 1, "worker": 2}
    spec = workload["spec"]["podSets"][1]["template"]["spec"]
    assert spec["containers"][0]["resources"] == {"limits": {"cpu": "0.5"}}
    assert (spec["nodeSelector"], "hunter2" in str(workload)) == ({"a": "b"}, False)
    assert workload["metadata"]["labels"] == {"kueue.x-k8s.io/job-uid": job.uid}


def test_an_invalid_job_asks_for_nothing(world, kueue):
    job = world.submit(queued(pytorch_job(Master=cpus(2))))
    assert (job.state, kueue.workload(job)) == (("Failed", "InvalidSpec"), None)


def test_a_job_waits_for_its_priority_class_to_exist(world, kueue):
    job = world.submit(trainer(priority=kueue.named("high")))
    waits(job, "Queued", "WorkloadPriorityClass", kueue.named("high"))
    assert job.event("FailedToQueue")[0].warning

    kueue.add_priority("high", 7)
    runs(job, 2)


def test_a_job_with_no_priority_class_has_the_clusters_default(world, kueue):
    name = kueue.add_priority("usual", 3, "PriorityClass", globalDefault=True)
    spec = kueue.workload(world.submit(trainer()))["spec"]
    assert (spec["priority"], spec["priorityClassRef"]["name"]) == (3, name)


def test_a_waiting_job_whose_priority_is_raised_keeps_its_workload_and_preempts(world, kueue):
    first = runs(world.submit(trainer("first")), 2)
    waits_for_quota(job := world.submit(trainer()))
    before = uid_of(kueue.workload(job))

    world.patch(job.kind, job.name, queued({}, priority=kueue.add_priority("high", 9)))
    runs(job, 2)
    waits_for_quota(first)
    assert uid_of(kueue.workload(job)) == before


def test_a_waiting_job_that_loses_its_label_leaves_the_queue_and_runs(world, kueue):
    waits_for_quota(job := world.submit(trainer(workers=3)))

    world.patch(job.kind, job.name, {"metadata": {"labels": None}})
    runs(job, 3)
    assert not kueue.workload(job)


def test_a_job_that_is_active_again_is_not_said_to_be_deactivated(world, kueue):
    job = runs(world.submit(trainer()), 2)
    kueue.set_active(job, False)
    kueue.set_quota(cpu=1)
    waits_for_quota(world.submit(trainer("ahead")))

    kueue.set_active(job, True)
    waits(job, "Queued", "no reason")


def test_no_pod_is_created_for_a_flavor_that_cannot_be_read(world, kueue):
    job = runs(world.submit(trainer(restart="ExitCode")), 2)
    flavor = world.get("ResourceFlavor", kueue.named("team"))
    world.delete("ResourceFlavor", name_of(flavor))

    world.evict(job.pod("worker-1"))
    assert (live_pods(job), job.status.reason) == (["worker-0"], "Queued")
    assert name_of(flavor) in job.status.message
    world.create(flavor)
    gets_pods(job)


# Edits of a running job


def test_a_new_image_keeps_the_admission_and_larger_requests_lose_it(world, kueue):
    job = runs(world.submit(trainer()), 2)
    pods = job.uids()

    edit_container(job, image="train:2")
    assert job.uids() == pods
    edit_container(job, resources={"requests": {"cpu": "2"}})
    waits_for_quota(job)
    assert charges(job) == (0, 0, 0)


def test_quota_that_a_job_has_given_back_is_not_used_again(world, kueue):
    job = runs(world.submit(queued(batch_job(worker=cpus(), parallelism=2, completions=9))), 2)
    job.edit(parallelism=1)
    other = runs(world.submit(trainer("other", workers=1)))

    job.edit(parallelism=2)
    waits_for_quota(job)
    succeeds(other)
    runs(job, 2)


def test_the_quota_of_a_surplus_pod_is_kept_until_it_has_stopped(world, kueue):
    job = runs(world.submit(trainer(elasticPolicy={"minReplicas": 1, "maxReplicas": 2})), 2)
    world.hold_termination(surplus := job.pod("worker-1"))

    job.scale(Worker=1)
    assert kueue.asks_for(job) == {"worker": 2}
    world.finish_termination(surplus)
    assert kueue.asks_for(job) == {"worker": 1}


def test_a_batch_job_with_no_parallelism_holds_nothing_until_it_gets_some(world, kueue):
    job = world.submit(queued(batch_job(worker=cpus(), parallelism=0, completions=2)))
    other = runs(world.submit(trainer("other")), 2)

    job.edit(parallelism=2)
    waits_for_quota(job)
    succeeds(other)
    runs(job, 2)


def test_a_batch_job_replaces_a_pod_only_when_it_has_stopped(world, kueue):
    job = runs(world.submit(queued(batch_job(worker=cpus()))))
    world.hold_termination(pod := job.pod(live_pods(job)[0]))

    world.evict(pod)
    assert len(live_pods(job)) == 1
    world.finish_termination(pod)
    gets_pods(job)


def test_a_rank_that_has_succeeded_keeps_its_quota_for_a_restart(world, kueue):
    job = runs(world.submit(trainer(restart="ExitCode", restartScope="Group")), 2)
    before = uid_of(kueue.workload(job))

    world.exit(job.pod("worker-1"))
    world.exit(job.pod("worker-0"), code=137)
    gets_pods(job, 2)
    assert uid_of(kueue.workload(job)) == before


# Evictions


def test_a_failure_that_came_before_an_eviction_is_still_charged(world, kueue):
    job = runs(world.submit(trainer(restart="ExitCode", restartScope="Group")), 2)
    world.hold_termination(slow := job.pod("worker-0"))
    world.exit(job.pod("worker-1"), code=137)

    preemptor = preempt(world)
    world.finish_termination(slow)
    runs(preemptor, 2)
    waits_for_quota(job)
    assert job.status.retries == 1


def test_a_job_that_has_finished_its_work_is_not_queued_again(world, kueue):
    job = runs(world.submit(trainer()), 2)
    with world.operator_down():
        world.exit(job.pod("worker-0"), job.pod("worker-1"))
        kueue.set_active(job, False)
    assert (job.state[0], kueue.holds(job, "Finished")) == ("Succeeded", True)


def test_a_pod_that_exits_0_when_it_is_preempted_has_not_succeeded(world, kueue):
    job = runs(world.submit(queued(batch_job(worker=cpus()))))
    world.hold_termination(pod := job.pod(live_pods(job)[0]))

    preemptor = preempt(world)
    world.exit(pod)
    world.finish_termination(pod)
    succeeds(runs(preemptor, 2))
    runs(job)
    assert job.status.succeeded == 0


def test_an_eviction_during_the_delay_before_a_retry_gives_the_quota_back(world, kueue):
    job = runs(world.submit(queued(batch_job(worker=cpus()))))
    while live_pods(job):  # The first retry comes at once.
        world.run_all(job)
        world.exit(job.pod(live_pods(job)[0]), code=1)
    assert (job.state[0] != "Failed", kueue.has_quota(job)) == (True, True)

    assert live_pods(preempt(world)) == ["worker-0", "worker-1"]


def test_the_deadline_starts_again_after_an_eviction(world, kueue):
    job = runs(world.submit(trainer(activeDeadlineSeconds=100)), 2)
    world.pass_time(90)
    preemptor = runs(preempt(world), 2)
    world.pass_time(500)
    succeeds(preemptor)

    runs(job, 2)
    world.pass_time(90)
    assert job.state[0] == "Running"
    world.pass_time(11)
    assert (job.status.reason, kueue.has_quota(job)) == ("DeadlineExceeded", False)


@pytest.mark.parametrize("seconds", ["1h", "0", "", "9999999999"])
def test_an_execution_time_that_is_no_number_of_seconds_is_refused(world, seconds):
    label = "kueue.x-k8s.io/max-exec-time-seconds"
    job = world.submit(merge(trainer(), {"metadata": {"labels": {label: seconds}}}))
    assert job.state == ("Failed", "InvalidSpec")
    assert label in job.status.message


def test_the_status_remembers_the_latest_eviction(world):
    job = runs(world.submit(trainer()), 2)
    succeeds(runs(preempt(world), 2))
    runs(job, 2)
    assert "Preempted" in job.status.tracking.last_eviction.message


def test_execution_time_adds_up_across_evictions(world, kueue):
    limit = {"metadata": {"labels": {"kueue.x-k8s.io/max-exec-time-seconds": "100"}}}
    job = runs(world.submit(merge(trainer(), limit)), 2)
    world.pass_time(70)
    succeeds(runs(preempt(world), 2))

    runs(job, 2)
    world.pass_time(31)
    assert (live_pods(job), kueue.workload(job)["spec"]["active"]) == ([], False)


def test_a_pod_on_a_lost_node_holds_the_quota_until_it_is_written_off(world, kueue):
    job = runs(world.submit(trainer(nodeLostSeconds=60)), 2)
    world.silence_node("a")

    waits_for_quota(preemptor := preempt(world))
    assert kueue.has_quota(job)
    gets_pods(preemptor, 2)


def test_an_evicted_job_keeps_its_turn(world, kueue):
    turns = {"group": "sweep", "limit": 1}
    job = runs(world.submit(trainer("first", concurrency=turns)), 2)
    second = world.submit(trainer("second", concurrency=turns))

    succeeds(runs(preempt(world), 2))
    runs(job, 2)
    assert (second.status.reason, kueue.workload(second)) == ("WaitingForTurn", None)


def test_a_workload_that_is_finished_by_someone_else_is_replaced(world, kueue):
    job = runs(world.submit(trainer()), 2)
    workload = kueue.workload(job)
    conditions = workload["status"]["conditions"]
    conditions.append(conditions[0] | {"type": "Finished"})

    world.patch("Workload", name_of(workload), {"status": {"conditions": conditions}})
    runs(job, 2)
    assert (job.pods(attempt=1), charges(job)) == (["worker-0", "worker-1"], (0, 0, 0))


def test_a_job_that_is_ready_is_not_evicted_for_the_pods_ready_timeout(world, kueue):
    pool = runs(world.submit(queued(batch_job(worker=cpus(), completions=2))))
    job = runs(world.submit(trainer("other", workers=1)))
    world.exit(pool.pod(live_pods(pool)[0]))

    world.pass_time(4000)
    assert [each.status.tracking.attempt for each in (pool, job)] == [0, 0]


def test_an_avoided_node_is_allowed_again_if_kueue_pins_the_pod_to_it(world, kueue):
    kueue.add_queue("racks", flavors={kueue.add_racks(a=2): {"cpu": 2}})
    rules = [{"exitCodes": [42], "action": "Retry", "avoidNode": True}]
    job = world.submit(queued(trainer(workers=1, failureRules=rules), "racks"))
    (pod,) = gets_pods(job)
    world.run(pod, node=(host := pod["spec"]["nodeSelector"][HOSTNAME]))

    world.exit(pod, code=42)
    world.leave_unscheduled(gets_pods(job)[0], "no node matches both its selector and its affinity")
    job.event("NodeAllowedAgain")
    (pod,) = gets_pods(job)
    assert pod["spec"]["nodeSelector"][HOSTNAME] == host
    assert (
        "requiredDuringSchedulingIgnoredDuringExecution"
        not in pod["spec"]["affinity"]["nodeAffinity"]
    )
