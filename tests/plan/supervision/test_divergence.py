"""A loss that turns NaN is a warning, and a failure only if a rule names `Diverged`."""

import msgspec
import pytest

from muster.api.progress_sample import Divergence, Sample
from muster.api.supervision import Exit
from tests.plan.supervision.jobs import charges, running, trains
from tests.plan.supervision.progress import reports
from tests.support.jobs import batch_job
from tests.support.supervisors import farewell

WARNING = "master-0 diverged at step 7: its loss was nan"
SCOPES = pytest.mark.parametrize("scope", ["Group", "Replica"])


def rule(action, **fields):
    return [{"reasons": ["Diverged"], "action": action, **fields}]


@SCOPES
def test_without_a_rule_that_names_it_the_job_succeeds_with_a_warning(world, scope):
    job = running(world, restartScope=scope, failureRules=[{"roles": ["Master"], "action": "Fail"}])
    reports(world, job.pod("master-0"), 1)
    for name in ("master-0", "worker-0"):
        reports(world, job.pod(name), 7, diverged=True)
    world.restart_operator()
    assert (job.state, job.status.message.endswith(WARNING)) == (("Running", "Running"), True)
    assert job.event("Diverged")

    world.exit(job.pod("master-0"))
    assert (job.status.ending, job.status.message.endswith(WARNING)) == ("Succeeded", True)
    assert job.status.failures == []


@SCOPES
@pytest.mark.parametrize("code", [None, 0, 1])
def test_a_rule_fails_the_job_however_the_command_goes_on(world, scope, code):
    job = running(world, restartScope=scope, failureRules=rule("Fail"))
    reports(world, job.pod("master-0"), 7, diverged=True, settle=code is None)
    if code is not None:
        world.exit(job.pod("master-0"), code=code)
    assert job.state == ("Failed", "FailureRule")
    assert job.status.message == f"{WARNING}; failureRules[0] says Fail"
    assert (job.status.failures[0].reason, job.status.last_failure) == ("Diverged", WARNING)
    assert (world.commands(job), job.status.progress.step) == ({}, 7)


@SCOPES
def test_the_leaders_success_in_the_same_second_does_not_hide_a_workers_divergence(world, scope):
    job = running(world, restartScope=scope, failureRules=rule("Fail"))
    reports(world, job.pod("worker-1"), 7, diverged=True, settle=False)
    world.exit(job.pod("master-0"), job.pod("worker-1"))
    assert job.state == ("Failed", "FailureRule")


@SCOPES
def test_the_termination_message_tells_an_operator_that_was_down(world, scope):
    job = running(world, restartScope=scope, failureRules=rule("Fail"))
    pod, now = job.pod("master-0"), world.now().timestamp()
    sample = Sample(0, now, 9, now, 9, divergence=Divergence(now, "nan", 7))
    ended = {"state": "stopping", "exit": Exit(0, now, "Completed"), "progress": sample}
    report = msgspec.structs.replace(world.supervisor(pod).report, **ended)
    with world.operator_down():
        world.kubelet.exit(pod, 0, message=farewell(report=report))
    assert (job.state, job.status.progress.step) == (("Failed", "FailureRule"), 9)


@SCOPES
def test_a_retry_is_charged_once_and_a_healthy_run_ends_the_warning(world, scope):
    job = running(world, restartScope=scope, failureRules=rule("Retry"))
    before = world.supervisor(job.pod("master-0"))
    world.pass_time(5)
    reports(world, job.pod("master-0"), 7, diverged=True)
    if scope == "Replica":
        world.run(job.pod("master-0"))
    assert (world.supervisor(job.pod("master-0")) is before) == (scope == "Group")
    assert (job.state, charges(job)) == (("Running", "Running"), (1, 0))

    reports(world, job.pod("master-0"), 3)
    world.exit(job.pod("master-0"))
    assert (job.status.ending, "diverged" in job.status.message) == ("Succeeded", False)


def test_an_index_that_has_no_retries_left_is_stopped_and_the_others_go_on(world):
    policy = {"supervise": True, "failureRules": rule("Retry")}
    spec = {"completions": 2, "parallelism": 2, "backoffLimitPerIndex": 0}
    job = world.submit(
        batch_job(runPolicy=policy, worker=trains(), completionMode="Indexed", **spec)
    )
    world.run_all(job)
    first, second = job.pods()
    reports(world, job.pod(first), 7, diverged=True)
    assert (job.status.ending, list(world.commands(job))) == (None, [second])


def test_the_ranks_that_are_stopped_do_not_take_the_blame_from_a_node_whose_clock_is_ahead(world):
    job = running(world, failureRules=rule("Fail"))
    ahead = Divergence(world.now().timestamp() + 5, "nan")
    reports(world, job.pod("worker-1"), 7, divergence=ahead)
    assert (job.state, job.status.failures[0].reason) == (("Failed", "FailureRule"), "Diverged")
