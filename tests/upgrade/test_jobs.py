"""This version's operator carries on from the jobs and pods that release 0.1.0 stored.

`record_jobs.py` tells the first half of each story.
"""

from datetime import timedelta

import pytest

from tests.support.in_process import cli
from tests.support.jobs import env
from tests.support.world import name_of
from tests.upgrade.recording import handle, upgrade

GROUP = ["master-0", "worker-0", "worker-1"]
# For each kind, the pods that must all exit 0 for the job to succeed.
DECIDING_PODS = {
    "TFJob": ["chief-0"],
    "PyTorchJob": ["master-0"],
    "XGBoostJob": ["master-0"],
    "JAXJob": ["worker-0", "worker-1", "worker-2"],
    "PaddleJob": ["worker-0", "worker-1", "worker-2"],
    "MPIJob": ["launcher"],
    "MXJob": ["scheduler-0"],
}


def costs(job):
    """The retries that were charged, and those that were free."""
    return job.status.retries, job.status.disruptions


def created_or_deleted(real):
    return [path for method, path in real.writes if method in ("POST", "DELETE")]


def pass_time(real, **span):
    """The operator's timers follow the real clock, so a new operator must look at the new time."""
    with real.operator_down():
        real.frozen_time += timedelta(**span)


def end(real, job, *names, code=0):
    """Start the job's pending pods, and then have the named ones exit."""
    real.run_all(job)
    real.exit(*map(job.pod, names), code=code)


@pytest.mark.parametrize("kind", DECIDING_PODS)
def test_a_running_job_keeps_its_pods_and_succeeds(real, kind):
    upgrade(real, f"running_{kind.lower()}")
    job = handle(real, kind)
    assert job.state == ("Running", "Running")
    assert created_or_deleted(real) == []

    end(real, job, *DECIDING_PODS[kind])
    assert (job.state, costs(job)) == (("Succeeded", "Completed"), (0, 0))
    assert real.tracked_pods() == []


@pytest.mark.parametrize("kind", DECIDING_PODS)
def test_a_new_pod_is_set_up_to_join_the_old_ones(real, kind):
    upgrade(real, f"running_{kind.lower()}")
    job = handle(real, kind)
    old, uids = job.pod("worker-1"), job.uids()

    real.evict(old)
    new = job.pod("worker-1")
    assert [name for name, uid in job.uids().items() if uid != uids[name]] == ["worker-1"]
    assert env(new).items() >= env(old).items()
    assert new["metadata"]["labels"].items() >= old["metadata"]["labels"].items()
    assert costs(job) == (0, 1)


def assert_second_attempt_succeeds(real, job):
    assert job.pods() == job.pods(attempt=1) == GROUP
    assert {env(job.pod(name))["MUSTER_ATTEMPT"] for name in GROUP} == {"1"}
    end(real, job, "master-0")
    assert (job.state, costs(job)) == (("Succeeded", "Completed"), (1, 0))
    assert [(each.pod, each.exit_code) for each in job.status.failures] == [("j-worker-0", 1)]


def test_a_group_restart_that_was_only_decided_is_carried_out_once(real):
    upgrade(real, "group_before_stopping", keeps_pods=False)
    assert_second_attempt_succeeds(real, handle(real, "PyTorchJob"))


def test_a_group_restart_still_waits_for_its_last_old_pod(real):
    upgrade(real, "group_stopping")
    job = handle(real, "PyTorchJob")
    assert (job.pods(), job.state) == (["worker-1"], ("Restarting", "Restarting"))

    real.finish_termination(job.pod("worker-1"))
    assert_second_attempt_succeeds(real, job)


def test_a_group_sits_out_its_retry_delay_and_has_no_retry_to_spare(real):
    upgrade(real, "group_in_retry_delay")
    job = handle(real, "PyTorchJob")
    assert job.pods() == []

    pass_time(real, seconds=2)
    assert (job.pods(attempt=2), costs(job)) == (GROUP, (2, 0))
    end(real, job, "master-0", code=1)
    assert (job.state, costs(job)) == (("Failed", "BackoffLimitExceeded"), (2, 0))
    assert [each.pod for each in job.status.failures] == ["j-worker-0", "j-worker-1", "j-master-0"]


def test_a_failure_that_was_counted_is_not_counted_again(real):
    upgrade(real, "replica_counted")
    job = handle(real, "TFJob")
    assert (job.pods(phase="Pending"), costs(job)) == (["worker-1"], (1, 0))

    end(real, job, "worker-0", "worker-1")
    assert (job.state, costs(job)) == (("Succeeded", "Completed"), (1, 0))
    assert len(job.status.failures) == 1


def test_a_replica_sits_out_its_retry_delay_and_has_no_retry_to_spare(real):
    upgrade(real, "replica_in_retry_delay")
    job = handle(real, "TFJob")
    peers = job.uids()
    assert sorted(peers) == ["ps-0", "worker-0"]

    pass_time(real, seconds=2)
    assert (job.pods(phase="Pending"), costs(job)) == (["worker-1"], (2, 0))
    assert job.uids().items() > peers.items()
    end(real, job, "worker-1", code=137)
    assert (job.state, costs(job)) == (("Failed", "BackoffLimitExceeded"), (2, 0))


def test_restarts_in_place_count_once_towards_the_limit(real):
    upgrade(real, "replica_restarted_in_place")
    job = handle(real, "TFJob")
    assert costs(job) == (2, 1)

    end(real, job, "worker-1", code=1)
    real.restart_container(job.pod("worker-1"))
    assert (job.state, costs(job)) == (("Running", "Running"), (3, 1))
    end(real, job, "worker-1", code=1)
    assert (job.state, costs(job)) == (("Failed", "BackoffLimitExceeded"), (3, 1))


def test_a_job_keeps_its_default_policy_and_avoided_node_and_is_not_restarted_again(real):
    upgrade(real, "remembered_policy")
    job = handle(real, "TFJob")

    real.evict(job.pod("worker-0"))
    assert real.node_name("a") in str(job.pod("worker-0")["spec"]["affinity"]["nodeAffinity"])
    end(real, job, "worker-0", code=1)
    assert (job.state, costs(job)) == (("Failed", "BackoffLimitExceeded"), (1, 1))


def test_a_suspended_job_resumes_in_its_next_attempt(real):
    upgrade(real, "suspended")
    job = handle(real, "PyTorchJob")
    assert (job.state, job.pods(), job.services()) == (("Suspended", "Suspended"), [], [])

    job.resume()
    assert job.pods(attempt=2) == job.services() == GROUP
    end(real, job, "master-0")
    assert (job.state, costs(job)) == (("Succeeded", "Completed"), (1, 0))


def batch_results(job):
    status = job.stored["status"]
    return [status.get(key) for key in ("succeeded", "failed", "completedIndexes", "failedIndexes")]


def test_an_indexed_job_keeps_the_result_and_charges_of_each_index(real):
    upgrade(real, "indexed")
    job = handle(real, "BatchJob")
    assert (batch_results(job), job.pods(phase="Pending")) == ([2, 3, "0,3", "1"], ["5"])

    end(real, job, "2-r1", "4", code=1)
    pass_time(real, minutes=1)
    assert job.pods(phase="Pending") == ["4-r1"]
    end(real, job, "4-r1", "5")
    assert job.state == ("Failed", "ReplicaFailed")
    assert batch_results(job) == [4, 5, "0,3-5", "1,2"]


def test_an_indexed_job_with_packed_sets_runs_only_the_indexes_that_are_left(real):
    upgrade(real, "indexed_packed")
    job = handle(real, "BatchJob")

    end(real, job, "596", "597")
    # The first pods of the last two indexes were stopped when `parallelism` was lowered.
    assert job.pods() == ["596", "597", "598-r1", "599-r1"]
    end(real, job, "598-r1", "599-r1")
    even, odd = (",".join(map(str, range(first, 596, 2))) for first in (0, 1))
    assert job.state == ("Failed", "ReplicaFailed")
    assert batch_results(job) == [302, 298, f"{even},596-599", odd]


def test_a_work_queue_starts_no_more_workers_and_waits_for_the_rest(real):
    upgrade(real, "work_queue")
    job = handle(real, "BatchJob")
    uids = job.uids()

    end(real, job, "2")
    assert job.state == ("Running", "Running")
    end(real, job, "1-r1")
    assert (job.state, job.uids()) == (("Succeeded", "Completed"), uids)
    assert batch_results(job)[:2] == [3, 1]


def test_a_chain_remembers_a_deleted_dependency_and_waits_for_the_other(real):
    upgrade(real, "chain")
    clean, train, alarm = (handle(real, "BatchJob", name) for name in ("clean", "train", "alarm"))
    assert (train.status.reason, train.pods()) == ("WaitingForDependency", [])

    end(real, clean, "0")
    end(real, train, "0")
    assert train.state == ("Succeeded", "Completed")
    assert (alarm.state, alarm.pods()) == (("Succeeded", "Skipped"), [])


def test_a_schedule_completes_its_half_made_run_and_runs_no_tick_twice(real):
    # A run's name holds the time of its tick, so the clock goes back to the recording instead.
    upgrade(real, "schedule", move_times=False)
    schedule = handle(real, "ScheduledJob", "s")
    tick = int(real.now().timestamp()) // 60

    def jobs_of(*ticks):
        return [f"s-{each}-{step}" for each in ticks for step in "ab"]

    for name in jobs_of(tick - 1, tick):
        end(real, handle(real, "BatchJob", name), "0")
    status = schedule.stored["status"]
    assert (status["message"], status.get("active")) == (f"s-{tick} succeeded", None)
    assert not any("finalizers" in each["metadata"] for each in real.list("BatchJob"))
    assert sum("/batchjobs" in path for path in created_or_deleted(real)) == 1

    pass_time(real, minutes=1)
    assert sorted(map(name_of, real.list("BatchJob"))) == jobs_of(tick - 1, tick, tick + 1)


def test_a_finished_job_stays_as_it_is_and_shows_its_saved_logs(real, plane):
    upgrade(real, "finished")
    job = handle(real, "PyTorchJob")
    assert (job.state, costs(job)) == (("Failed", "BackoffLimitExceeded"), (2, 0))
    assert created_or_deleted(real) == []

    place = f"--kubeconfig={plane.kubeconfig}", f"--namespace={real.namespace}"
    for attempt in range(3):
        said = cli("logs", "j", f"--attempt={attempt}", *place)
        assert f"log {attempt + 1}, of j-worker-0" in said.text
    assert "the loss is NaN" in cli("why", "j", *place).text
