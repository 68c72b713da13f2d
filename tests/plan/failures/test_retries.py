"""Restart policies, the retry budget, and the delay between tries."""

from copy import copy
from datetime import timedelta

import pytest

from tests.support.jobs import ONE_OF_EACH, jax_job, pytorch_job, role, tf_job, xgboost_job


def fail_again(world, job, name, code):
    world.until(lambda: name in job.pods(phase="Pending"))
    world.run(job.pod(name))
    world.exit(job.pod(name), code=code)


def test_a_limit_of_two_gives_exactly_three_runs_across_an_operator_restart(world):
    job = world.submit(tf_job(Worker=role(1, "ExitCode"), backoffLimit=2))
    assert job.pod("worker-0")["spec"]["restartPolicy"] == "Never"

    fail_again(world, job, "worker-0", 137)
    assert (job.state, job.status.retries) == (("Restarting", "Restarting"), 1)
    world.restart_operator()
    fail_again(world, job, "worker-0", 137)
    world.restart_operator()
    fail_again(world, job, "worker-0", 137)

    assert job.state == ("Failed", "BackoffLimitExceeded")
    assert job.status.message.endswith("was killed by SIGKILL (exit 137); 2 of 2 retries used")
    assert job.conditions == [("Created", "True"), ("Running", "False"), ("Failed", "True")]
    assert (job.status.retries, len(job.status.failures)) == (2, 3)
    assert job.pods(phase="Failed") == ["worker-0"]


def test_an_exit_code_below_128_is_permanent(world):
    job = world.submit(tf_job(Worker=role(2, "ExitCode")))
    world.run_all(job)

    world.exit(job.pod("worker-1"), code=127)
    assert job.state == ("Failed", "ReplicaFailed")
    assert job.status.completion_time
    assert job.event("TFJobFailed")[0].warning


def test_only_the_failed_replica_is_replaced_and_the_job_runs_again(world):
    job = world.submit(xgboost_job(Master=role(1, "ExitCode"), Worker=role(2, "ExitCode")))
    world.run_all(job)
    before = job.uids()

    world.exit(job.pod("worker-1"), code=139)
    assert [name for name, uid in job.uids().items() if uid != before[name]] == ["worker-1"]
    assert job.conditions == [("Created", "True"), ("Restarting", "True")]
    assert "SIGSEGV" in job.event("XGBoostJobRestarting")[0].message

    world.run_all(job)
    assert job.conditions == [("Created", "True"), ("Running", "True")]


def test_each_failure_is_judged_by_its_own_roles_policy(world):
    job = world.submit(tf_job(PS=role(1, "Never"), Worker=role(1, "ExitCode")))
    world.run_all(job)
    world.exit(job.pod("worker-0"), code=137)

    world.exit(job.pod("ps-0"), code=137)
    assert job.state == ("Failed", "ReplicaFailed")


def test_restarts_in_place_are_counted_and_outlive_their_pod(world):
    job = world.submit(pytorch_job(Master=1, backoffLimit=2))
    world.run_all(job)
    world.exit(job.pod("master-0"), code=1, log="first")
    assert job.state == ("Running", "CrashLoopBackOff")
    world.restart_container(job.pod("master-0"))
    assert (job.state, job.status.retries) == (("Running", "Running"), 1)
    assert [failure.log_tail for failure in job.status.failures] == ["first"]

    world.evict(job.pod("master-0"))
    world.run_all(job)
    assert (job.status.retries, job.status.disruptions) == (1, 1)
    world.exit(job.pod("master-0"), code=1)
    world.restart_container(job.pod("master-0"))
    assert job.state == ("Running", "Running")

    world.exit(job.pod("master-0"), code=2)
    assert (job.state, job.status.retries) == (("Failed", "BackoffLimitExceeded"), 2)
    assert "exited with code 2" in job.status.message
    assert job.pods(phase="Failed") == ["master-0"]


def test_an_init_container_that_keeps_crashing_uses_up_the_limit(paper):
    init = {"initContainers": [{"name": "fetch", "image": "helper:1"}]}
    job = paper.submit(pytorch_job(Master=role(1, pod=init), backoffLimit=2))
    crashed = {
        "name": "fetch",
        "state": {"waiting": {"reason": "CrashLoopBackOff"}},
        "lastState": {"terminated": {"exitCode": 3, "finishedAt": paper.timestamp()}},
    }
    for restarts, state in [(1, "Created"), (2, "Failed")]:
        statuses = [crashed | {"restartCount": restarts}]
        paper.patch("Pod", "j-master-0", {"status": {"initContainerStatuses": statuses}})
        paper.settle()
        assert job.state[0] == state
    assert job.status.message.startswith("container fetch of master-0 exited with code 3")


def test_under_always_even_clean_exits_count_towards_the_limit(paper):
    job = paper.submit(tf_job(Worker=role(1, "Always"), backoffLimit=1))
    paper.run_all(job)
    paper.exit(job.pod("worker-0"))
    paper.restart_container(job.pod("worker-0"))
    assert job.state == ("Running", "Running")

    paper.exit(job.pod("worker-0"))
    assert job.state == ("Failed", "BackoffLimitExceeded")


@pytest.mark.parametrize("kind", ONE_OF_EACH)
def test_every_kind_replaces_a_failed_pod_under_on_failure(paper, kind):
    manifest = ONE_OF_EACH[kind]()
    for roles in (each for field, each in manifest["spec"].items() if "ReplicaSpecs" in field):
        roles["Worker"]["restartPolicy"] = "OnFailure"
    job = paper.submit(manifest)
    paper.run_all(job)

    paper.fail_pod(job.pod("worker-0"), "DeadlineExceeded", "it took too long")
    assert job.pods(phase="Pending") == ["worker-0"]
    assert (job.state, job.status.retries) == (("Restarting", "Restarting"), 1)


def test_a_limit_of_zero_never_retries_even_for_free(world):
    job = world.submit(pytorch_job(Master=1, backoffLimit=0))
    world.run_all(job)

    world.evict(job.pod("master-0"))
    assert job.state == ("Failed", "BackoffLimitExceeded")
    assert (job.status.retries, job.status.disruptions) == (0, 0)


def test_failures_that_come_together_are_each_charged(paper):
    job = paper.submit(tf_job(Worker=role(3, "ExitCode"), backoffLimit=2))
    paper.run_all(job)

    with paper.operator_down():
        paper.exit(job.pod("worker-0"), job.pod("worker-1"), code=137)
        paper.exit(job.pod("worker-2"), code=137, ago=3)
    assert (job.state, job.status.retries) == (("Failed", "BackoffLimitExceeded"), 2)
    assert job.status.message.startswith("worker-2")


def test_the_delay_doubles_to_five_minutes_and_ten_minutes_of_running_resets_it(paper):
    job = paper.submit(tf_job(Worker=role(1, "ExitCode")))

    def delay_after_failure(running_for=0):
        paper.run_all(job)
        paper.pass_time(running_for)
        paper.exit(job.pod("worker-0"), code=137)
        failed = paper.now()
        paper.restart_operator()
        paper.until(job.pods)
        return (paper.now() - failed) / timedelta(seconds=1)

    assert [delay_after_failure() for _ in range(11)] == [
        0,
        2,
        4,
        8,
        16,
        32,
        64,
        128,
        256,
        300,
        300,
    ]
    assert delay_after_failure(running_for=600) == 0
    assert delay_after_failure() == 2


def test_draining_a_node_of_many_replicas_is_one_step_of_the_delay(paper):
    job = paper.submit(tf_job(Worker=role(8, "OnFailure")))
    paper.run_all(job)

    for name in job.pods():
        paper.evict(job.pod(name))
        assert name in job.pods(phase="Pending")
    assert job.status.disruptions == 8


def test_the_status_says_when_the_next_try_is(paper):
    job = paper.submit(tf_job(Worker=role(1, "ExitCode")))
    fail_again(paper, job, "worker-0", 137)
    fail_again(paper, job, "worker-0", 137)
    assert job.status.message.endswith("(exit 137); the next try is at 00:00:02 UTC")


def test_the_first_matching_rule_wins(world):
    rules = [
        {"exitCodes": [42], "action": "Fail"},
        {"reasons": ["OOMKilled"], "roles": ["PS"], "action": "Fail"},
        {"reasons": ["OOMKilled"], "action": "RetryFree"},
    ]
    job = world.submit(tf_job(PS=1, Worker=role(2, "OnFailure"), failureRules=rules))
    assert job.pod("worker-0")["spec"]["restartPolicy"] == "Never"
    world.run_all(job)

    world.exit(job.pod("worker-0"), code=137, reason="OOMKilled")
    assert (job.status.retries, job.status.disruptions) == (0, 1)
    world.exit(job.pod("worker-1"), code=1)
    assert (job.status.retries, job.status.disruptions) == (1, 1)

    fail_again(world, job, "worker-0", 42)
    assert job.state == ("Failed", "FailureRule")
    assert job.status.message.endswith("exited with code 42; failureRules[0] says Fail")


def test_a_rule_on_exit_codes_does_not_match_a_disruption(paper):
    rules = [{"exitCodes": [143], "action": "Fail"}]
    job = paper.submit(pytorch_job(Master=1, failureRules=rules))
    paper.run_all(job)

    paper.shut_node_down(job.pod("master-0"), code=143)
    assert (job.state[0], job.status.disruptions) == ("Restarting", 1)


def excluded_nodes(pod):
    affinity = pod["spec"]["affinity"]["nodeAffinity"]
    terms = affinity["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
    return [[node for field in term["matchFields"] for node in field["values"]] for term in terms]


def test_a_rule_can_keep_later_pods_off_a_node_whatever_else_they_ask_for(world):
    zones = [{"matchExpressions": [{"key": zone, "operator": "Exists"}]} for zone in ("x", "y")]
    required = {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": zones}}
    worker = role(1, pod={"affinity": {"nodeAffinity": required}})
    rules = [{"exitCodes": [1], "action": "Retry", "avoidNode": True}]
    job = world.submit(tf_job(Worker=worker, failureRules=rules))
    world.run(job.pod("worker-0"), node="bad")

    world.exit(job.pod("worker-0"), code=1)
    assert excluded_nodes(job.pod("worker-0")) == [[world.node_name("bad")]] * 2


def test_only_the_latest_sixteen_nodes_are_avoided(paper):
    job = paper.submit(tf_job(Worker=1, failureRules=[{"action": "Retry", "avoidNode": True}]))
    for number in range(20):
        paper.run(job.pod("worker-0"), node=f"n{number}")
        paper.exit(job.pod("worker-0"), code=1)
        paper.until(job.pods)
    assert excluded_nodes(job.pod("worker-0")) == [[f"n{number}" for number in range(4, 20)]]


def test_a_native_sidecar_killed_at_the_pods_end_is_no_crash(paper):
    proxy = {"name": "proxy", "image": "p", "restartPolicy": "Always"}
    job = paper.submit(
        jax_job(Worker=role(2, "OnFailure", pod={"initContainers": [proxy]}), backoffLimit=0)
    )
    paper.run_all(job)
    pod = job.pod("worker-1")
    with paper.one_step():
        end = {"exitCode": 143, "reason": "Error", "finishedAt": paper.timestamp()}
        killed = {"name": "proxy", "restartCount": 0, "state": {"terminated": end}}
        paper.kubelet.report(pod, initContainerStatuses=[killed])
        paper.exit(pod)
    assert job.pod("worker-1")["status"]["phase"] == "Succeeded"
    assert (job.status.ending, job.status.failures) == (None, [])


def test_an_eviction_does_not_hide_restarts_past_the_limit(paper):
    job = paper.submit(tf_job(Worker=role(1, "OnFailure"), backoffLimit=1))
    paper.run_all(job)
    with paper.operator_down():
        for _ in range(3):
            paper.exit(job.pod("worker-0"), code=1)
            paper.restart_container(job.pod("worker-0"))
            paper.pass_time(10)
        paper.evict(job.pod("worker-0"))
    assert job.state == ("Failed", "BackoffLimitExceeded"), job.status.retries


def test_a_rule_is_matched_against_the_whole_failure(paper, monkeypatch):
    shown = []
    monkeypatch.setattr(
        "muster.model.failure_rules._matches", lambda _, failure, __: shown.append(copy(failure))
    )
    job = paper.submit(tf_job(Worker=1, failureRules=[{"exitCodes": [9], "action": "Fail"}]))
    paper.run_all(job)
    paper.exit(job.pod("worker-0"), code=1, log="last words")
    assert {(each.container, each.log_tail) for each in shown} == {("tensorflow", "last words")}
