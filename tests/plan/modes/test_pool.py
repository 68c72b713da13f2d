"""BatchJob: replicas that take turns."""

import json

import pytest

from muster.api import labels
from muster.api.indexes import Indexes
from tests.support.jobs import batch_job, env, indexed_job, role

IGNORE_DISRUPTIONS = {
    "rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]
}


def on_code(action, *values, **more):
    codes = {"operator": "In", "values": list(values), **more}
    return {"rules": [{"action": action, "onExitCodes": codes}]}


def started(world, manifest):
    job = world.submit(manifest)
    world.run_all(job)
    return job


def finish(world, job, *names, code=0):
    world.exit(*map(job.pod, names), code=code)
    world.run_all(job)


def counts(job):
    status = job.status
    return status.active, status.succeeded, status.failed


def test_completions_take_turns_and_their_pods_stay(world):
    job = started(world, batch_job(completions=3, parallelism=2))
    assert (job.pods(), job.services()) == (["0", "1"], [])
    assert "JOB_COMPLETION_INDEX" not in env(job.pod("0"))

    finish(world, job, "1")
    assert job.pods(phase="Running") == ["0", "2"]
    assert job.status.message == "1 of 3 succeeded, 2 running"

    finish(world, job, "0", "2")
    assert job.conditions[-2:] == [("Complete", "True"), ("Succeeded", "True")]
    assert counts(job) == (0, 3, 0)
    assert (job.pods(), world.tracked_pods()) == (["0", "1", "2"], [])
    assert job.event("BatchJobRunning")
    assert job.event("BatchJobSucceeded")


def test_with_neither_count_one_pod_runs_and_has_six_retries(paper):
    job = started(paper, batch_job())
    while not job.status.ending:
        finish(paper, job, *job.pods(phase="Running"), code=1)
        paper.pass_time(300)
        paper.run_all(job)
    assert job.pods(phase="Failed") == ["0", *(f"0-r{n}" for n in range(1, 7))]
    assert job.status.condition("Failed").reason == "BackoffLimitExceeded"
    assert counts(job) == (0, 0, 7)


def test_a_shard_keeps_its_index_and_host_name_when_it_is_retried(world):
    job = started(world, indexed_job(completions=3, parallelism=3))
    finish(world, job, "1", code=1)
    finish(world, job, "0", "2")

    assert job.pod("1")["status"]["phase"] == "Failed"
    assert env(job.pod("1-r1"))["JOB_COMPLETION_INDEX"] == "1"
    assert job.pod("1-r1")["spec"]["hostname"] == "j-1"
    assert (job.status.completed_indexes, counts(job)) == ("0,2", (1, 2, 1))


def test_a_work_queue_starts_no_pod_after_a_success_and_ends_with_its_last(world):
    job = started(world, batch_job(parallelism=3))
    finish(world, job, "0", code=1)
    finish(world, job, "1")
    finish(world, job, "2", code=1)
    assert (job.pods(phase="Running"), job.status.ending) == (["0-r1"], None)

    finish(world, job, "0-r1")
    assert (job.state, counts(job)) == (("Succeeded", "Completed"), (0, 2, 2))


def restart(world, job):
    world.patch(job.kind, job.name, {"metadata": {"annotations": {labels.RESTART: "1"}}})
    world.settle()


def suspend_and_resume(world, job):
    job.suspend()
    assert job.state == ("Suspended", "Suspended")
    job.resume()


def evict_the_rest(world, job):
    for name in job.pods(phase="Running"):
        world.evict(job.pod(name))


@pytest.mark.parametrize("interrupt", [restart, suspend_and_resume, evict_the_rest])
def test_a_work_queue_runs_the_workers_again_that_were_stopped_after_a_success(world, interrupt):
    job = started(world, batch_job(parallelism=3))
    finish(world, job, "1")

    interrupt(world, job)
    world.restart_operator()
    assert (job.pods(phase="Pending"), job.status.ending) == (["0-r1", "2-r1"], None)

    world.run_all(job)
    finish(world, job, "0-r1")
    assert job.status.ending is None
    finish(world, job, "2-r1")
    assert (job.state, job.status.succeeded) == (("Succeeded", "Completed"), 3)


def test_a_worker_that_a_lower_parallelism_stopped_runs_again_in_its_turn(paper):
    job = started(paper, batch_job(parallelism=2))
    job.edit(parallelism=1)
    finish(paper, job, "0")
    assert (job.pods(phase="Running"), job.status.ending) == (["1-r1"], None)


def test_a_work_queue_runs_its_stalled_workers_again_after_a_success(paper):
    job = started(paper, batch_job(parallelism=3, runPolicy={"stallTimeoutSeconds": 60}))
    finish(paper, job, "1")

    paper.pass_time(61)
    assert (job.pods(phase="Pending"), job.status.retries) == (["0-r1", "2-r1"], 1)


def test_the_stopped_workers_of_a_work_queue_come_back_within_its_parallelism(paper):
    job = started(paper, batch_job(parallelism=3))
    finish(paper, job, "1")
    job.edit(parallelism=0)
    assert job.pods(phase="Running") == ["0", "2"]

    restart(paper, job)
    assert (job.pods(phase="Pending"), job.status.ending) == ([], None)
    job.edit(parallelism=1)
    assert job.pods(phase="Pending") == ["0-r1"]
    paper.run_all(job)
    finish(paper, job, "0-r1", code=1)
    assert job.pods(phase="Running") == ["2-r1"]


def test_when_every_pod_fails_it_gives_up_just_past_the_limit(world):
    job = started(world, batch_job(completions=100, parallelism=10, backoffLimit=10))
    with world.operator_down():
        world.exit(*map(job.pod, job.pods()), code=1)
    world.run_all(job)
    assert (job.status.ending, counts(job)) == (None, (10, 0, 10))

    finish(world, job, "3-r1", code=1)
    assert job.state == ("Failed", "BackoffLimitExceeded")
    assert len(job.pods()) == len(job.pods(phase="Failed")) == job.status.failed == 20


def test_a_success_counts_once_when_pod_events_lag_behind_the_jobs(paper):
    job = started(paper, batch_job(completions=2, parallelism=2))
    running = job.pod("0")
    with paper.one_step():
        paper.exit(running)
        ended_and_tracked = job.pod("0")
    for stale in (ended_and_tracked, running, ended_and_tracked):
        paper.show_again(stale)
        assert (job.status.succeeded, job.status.failed, job.pods()) == (1, 0, ["0", "1"])


def test_counts_outlive_pods_and_operators(world):
    job = started(world, batch_job(completions=3, parallelism=3))
    with world.operator_down():
        world.exit(job.pod("0"))
        world.exit(job.pod("1"), code=1)
        world.delete_pod(job.pod("0"))
        world.delete_pod(job.pod("1"))
    world.restart_operator()
    assert (job.pods(), counts(job)) == (["1-r1", "2"], (2, 1, 1))


def test_a_pod_that_someone_let_go_is_still_counted(world):
    job = started(world, batch_job(completions=2))
    with world.operator_down():
        world.patch("Pod", "j-0", {"metadata": {"finalizers": None}})
        world.exit(job.pod("0"))
    assert (job.pods(), job.status.succeeded) == (["0", "1"], 1)


def test_a_terminating_pod_is_replaced_at_once_and_charged(world):
    job = started(world, indexed_job(completions=1))
    world.hold_termination(job.pod("0"))
    world.evict(job.pod("0"))
    assert job.pods() == ["0", "0-r1"]
    assert (job.status.terminating, job.status.failed, job.status.retries) == (1, 1, 1)


@pytest.mark.parametrize("code", [143, 0])
def test_under_the_policy_failed_a_terminating_pod_is_replaced_once_it_has_ended(world, code):
    job = started(world, indexed_job(completions=1, podReplacementPolicy="Failed"))
    world.hold_termination(pod := job.pod("0"))
    world.evict(pod)
    assert (job.pods(), job.status.terminating, counts(job)) == (["0"], 1, (0, 0, 0))

    world.exit(pod, code=code)
    world.finish_termination(pod)
    assert (job.pods(), job.status.ending) == (["0-r1"], None)


def test_an_ignored_disruption_is_retried_even_with_no_retries(world):
    job = started(world, batch_job(backoffLimit=0, podFailurePolicy=IGNORE_DISRUPTIONS))
    world.evict(job.pod("0"))
    assert (job.pods(), job.status.failed, job.status.disruptions) == (["0-r1"], 0, 1)


def test_a_lost_node_is_a_disruption_to_a_pod_failure_policy(paper):
    policy = {"nodeLostSeconds": 60}
    job = started(paper, batch_job(podFailurePolicy=IGNORE_DISRUPTIONS, runPolicy=policy))
    paper.silence_node("a")
    paper.pass_time(61)
    assert (job.pods(), job.status.failed) == (["0-r1"], 0)


def test_a_rule_can_fail_the_job_and_is_named(world):
    job = started(world, batch_job(parallelism=2, podFailurePolicy=on_code("FailJob", 42)))
    finish(world, job, "1", code=42)
    assert job.state == ("Failed", "FailureRule")
    assert job.status.condition("Failed").reason == "PodFailurePolicy"
    assert job.status.message.endswith("podFailurePolicy.rules[0] says Fail")
    assert job.pods(phase="Failed") == ["0", "1"]


def test_a_rule_looks_only_at_the_container_that_it_names(paper):
    policy = on_code("FailJob", 42, containerName="proxy")
    job = started(paper, batch_job(worker=role(sidecars=["proxy"]), podFailurePolicy=policy))
    finish(paper, job, "0", code=42)
    assert job.pods(phase="Running") == ["0-r1"]

    paper.exit(job.pod("0-r1"), code=42, container="proxy")
    finish(paper, job, "0-r1")
    assert job.state == ("Failed", "FailureRule")


def test_an_index_that_uses_up_its_retries_fails_alone(world):
    job = started(world, indexed_job(completions=3, parallelism=2, backoffLimitPerIndex=1))
    finish(world, job, "0", code=1)
    annotations = job.pod("0-r1")["metadata"]["annotations"]
    assert annotations["batch.kubernetes.io/job-index-failure-count"] == "1"
    finish(world, job, "0-r1", code=1)
    world.delete_pod(job.pod("0-r1"))
    assert (job.pods(phase="Running"), job.status.failed_indexes) == (["1", "2"], "0")

    finish(world, job, "1", "2")
    assert job.state == ("Failed", "ReplicaFailed")
    assert job.status.condition("Failed").reason == "FailedIndexes"
    assert job.status.message.startswith("index 0 failed, and the rest have ended")


def test_too_many_failed_indexes_end_the_job_at_once(paper):
    limits = {"backoffLimitPerIndex": 5, "maxFailedIndexes": 1}
    policy = on_code("FailIndex", 3)
    job = started(
        paper, indexed_job(completions=9, parallelism=2, podFailurePolicy=policy, **limits)
    )
    finish(paper, job, "0", code=3)
    finish(paper, job, "2", code=3)
    assert job.status.condition("Failed").reason == "MaxFailedIndexesExceeded"
    assert (job.status.failed_indexes, job.pods(phase="Running")) == ("0,2", [])


def test_a_success_policy_stops_what_it_does_not_need(world):
    policy = {"rules": [{"succeededIndexes": "0,2-3", "succeededCount": 2}]}
    job = started(world, indexed_job(completions=4, parallelism=4, successPolicy=policy))
    finish(world, job, "0", "1")
    assert job.status.ending is None

    finish(world, job, "3")
    assert job.status.condition("Complete").reason == "SuccessPolicy"
    assert (job.pods(phase="Running"), counts(job)) == ([], (0, 3, 0))


def test_lowering_parallelism_costs_the_least_work_and_no_retry(world):
    job = world.submit(indexed_job(completions=9, parallelism=3))
    world.run(job.pod("1"))
    job.edit(parallelism=1)
    assert (job.pods(), counts(job)) == (["1"], (1, 0, 0))

    job.edit(parallelism=0)
    assert job.status.message == "0 of 9 succeeded, 0 running; parallelism is 0"
    job.edit(parallelism=2)
    assert (job.pods(), job.status.retries) == (["0-r1", "1-r1"], 0)


def test_a_suspension_keeps_results_and_finished_pods(world):
    job = started(world, indexed_job(completions=3, parallelism=2))
    finish(world, job, "0")
    job.edit(suspend=True)
    assert (job.state, job.pods(), counts(job)) == (("Suspended", "Suspended"), ["0"], (0, 1, 0))

    job.edit(suspend=False)
    assert (job.pods(), job.status.completed_indexes) == (["0", "1-r1", "2-r1"], "0")


def test_restarts_in_place_count_only_while_their_pod_lives(paper):
    job = started(paper, batch_job(restart="OnFailure", completions=4, backoffLimit=1))
    for name in "012":
        paper.exit(job.pod(name), code=1)
        paper.restart_container(job.pod(name))
        finish(paper, job, name)
    paper.exit(job.pod("3"), code=1)
    paper.restart_container(job.pod("3"))
    assert job.status.ending is None

    paper.exit(job.pod("3"), code=1)
    assert job.state == ("Failed", "BackoffLimitExceeded")


def test_rare_failures_among_successes_delay_nothing(paper):
    job = started(paper, batch_job(completions=20, backoffLimit=20))
    for index in range(20):
        finish(paper, job, f"{index}", code=1)
        finish(paper, job, f"{index}-r1")
    assert counts(job) == (0, 20, 20)


def test_a_stall_costs_one_retry_and_no_finished_work(paper):
    policy = {"stallTimeoutSeconds": 60}
    job = started(paper, indexed_job(completions=3, parallelism=3, runPolicy=policy))
    finish(paper, job, "0")
    paper.pass_time(61)
    assert (job.pods(), job.status.retries) == (["0", "1-r1", "2-r1"], 1)
    assert [each.reason for each in job.status.failures] == ["Stalled"]


def test_a_start_up_deadline_spares_pods_that_take_turns(paper):
    job = paper.submit(
        batch_job(completions=9, parallelism=2, runPolicy={"startupDeadlineSeconds": 9})
    )
    paper.run(job.pod("0"))
    paper.exit(job.pod("0"))
    paper.pass_time(60)
    assert job.status.ending is None


def test_indexes_that_all_run_at_once_can_restart_as_a_group(world):
    policy = {"restartScope": "Group", "serviceScope": "Group"}
    job = started(world, indexed_job(completions=2, parallelism=2, runPolicy=policy))
    assert (job.services(), job.pod("1")["spec"]["subdomain"]) == (["j"], "j")

    finish(world, job, "0")
    finish(world, job, "1", code=1)
    assert (job.pods(attempt=1), counts(job)) == (["0", "1"], (2, 0, 1))


def test_a_quota_slows_a_pool_down_and_takes_nothing_back(paper):
    paper.set_quota(1)
    job = started(paper, batch_job(completions=2, parallelism=2))
    assert (job.pods(), job.status.reason) == (["0"], "WaitingForQuota")
    finish(paper, job, "0")
    paper.until(lambda: job.pods() == ["0", "1"])


def test_clean_up_reaches_pods_that_ended_long_ago(world):
    job = started(world, batch_job(completions=2, runPolicy={"cleanPodPolicy": "All"}))
    finish(world, job, "0")
    finish(world, job, "1")
    assert (job.pods(), job.status.succeeded) == ([], 2)


def test_no_completions_is_done_at_once(paper):
    job = paper.submit(batch_job(completions=0))
    assert (job.status.ending, job.pods()) == ("Succeeded", [])


def test_the_status_stays_small_at_the_most_scattered_100_000_completions(paper):
    with paper.operator_down():
        job = paper.submit(indexed_job(completions=100_000, parallelism=2, backoffLimitPerIndex=0))
        even = int("01" * 49_990, 2)
        record = {"succeeded": str(Indexes(even)), "failed": str(Indexes(even << 1))}
        paper.patch(job.kind, job.name, {"status": {"tracking": {"roles": {"worker": record}}}})
    assert (job.pods(), job.status.succeeded) == (["99980", "99981"], 49_990)
    assert job.status.completed_indexes.endswith(",...")
    assert len(json.dumps(job.stored["status"])) < 128 * 1024


def test_a_pass_does_not_go_through_the_pods_that_have_been_counted(real):
    job = started(real, batch_job(completions=3))
    finish(real, job, "0")
    finish(real, job, "1")
    [job_cache] = real.operator.cache._job_caches.values()
    assert (list(job_cache.objects), sorted(job_cache.finalized)) == (
        [("Pod", "j-2")],
        ["j-0", "j-1"],
    )


def test_an_eviction_that_kills_the_second_container_is_no_success(paper):
    job = started(paper, batch_job(worker=role(sidecars=["upload"])))
    paper.exit(job.pod("0"))
    paper.pass_time(60)
    paper.evict(job.pod("0"))
    assert (job.status.ending, counts(job)) == (None, (1, 0, 1))


def test_a_failed_pod_does_not_become_a_success_by_being_deleted(paper):
    job = started(paper, batch_job(worker=role(sidecars=["upload"]), backoffLimit=0))
    with paper.operator_down():
        paper.exit(job.pod("0"))
        paper.exit(job.pod("0"), container="upload", code=1)
        assert job.pod("0")["status"]["phase"] == "Failed"
        paper.pass_time(60)
        paper.delete_pod(job.pod("0"))
    assert job.status.ending == "Failed"


def test_the_gang_shrinks_to_the_pods_that_are_left(paper):
    paper.configure(gang_scheduler="scheduler-plugins")
    policy = {"schedulingPolicy": {"scheduleTimeoutSeconds": 60}}
    job = started(paper, batch_job(completions=3, parallelism=2, runPolicy=policy))
    paper.exit(job.pod("0"), job.pod("1"))
    assert job.pods(phase="Pending") == ["2"]
    assert [each["spec"]["minMember"] for each in paper.list("PodGroup")] == [1]


def test_ttl_runs_for_a_finished_job_that_is_suspended(paper):
    job = started(paper, batch_job(ttlSecondsAfterFinished=60))
    finish(paper, job, "0")
    job.edit(suspend=True)
    paper.pass_time(120)
    assert job.stored is None


def test_a_run_policy_rule_is_not_blamed_on_the_pod_failure_policy(paper):
    rules = {"failureRules": [{"exitCodes": [7], "action": "Fail"}]}
    job = started(paper, batch_job(podFailurePolicy=on_code("Ignore", 42), runPolicy=rules))
    finish(paper, job, "0", code=7)
    assert job.status.condition("Failed").reason != "PodFailurePolicy"


def test_it_names_the_old_pod_that_holds_the_only_place(paper):
    job = started(
        paper, indexed_job(completions=2, backoffLimitPerIndex=0, worker=role(sidecars=["upload"]))
    )
    paper.hold_termination(job.pod("0"))
    paper.exit(job.pod("0"), code=1)
    paper.pass_time(3600)
    assert job.pods() == ["0"]
    assert "old pod" in job.status.message, job.status.message


def test_the_budget_in_the_message_is_the_one_that_counts(paper):
    job = started(paper, batch_job(restart="OnFailure", backoffLimit=2))
    for _ in range(2):
        paper.exit(job.pod("0"), code=1)
        paper.restart_container(job.pod("0"))
    paper.evict(job.pod("0"))
    assert "3 of 2" not in job.event("BatchJobRestarting")[-1].message


def test_a_bad_edit_does_not_end_a_half_done_job_for_good(paper):
    job = started(paper, indexed_job(completions=100))
    finish(paper, job, "0")
    job.edit(suspend=True)
    job.edit(successPolicy={"rules": [{"succeededIndexes": "500"}]})
    job.edit(suspend=False)
    assert (job.status.reason, job.status.ending) == ("InvalidSpec", None)


def test_a_pool_goes_on_while_the_deciding_pod_has_a_second_container_at_work(paper):
    policy = {"rules": [{"succeededIndexes": "0"}]}
    body = indexed_job(
        completions=2, parallelism=2, successPolicy=policy, worker=role(sidecars=["upload"])
    )
    job = started(paper, body)
    paper.exit(job.pod("0"))
    paper.pass_time(5)
    paper.exit(job.pod("1"), code=1)
    paper.pass_time(600)
    assert (job.status.failed, job.pods(phase="Pending")) == (1, ["1-r1"])
