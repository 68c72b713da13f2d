"""The failure that is named is the one that came first for a reason of its own."""

from contextlib import closing

import pytest
from msgspec.structs import replace

from muster.api.labels import RESTART
from muster.api.supervision import Exit, Report
from muster.controller.reconciler import ObjectKey
from tests.plan.supervision.jobs import running, trains
from tests.support.jobs import indexed_job, pytorch_job, role
from tests.support.logs import BAD_SAMPLE, LOST_PEER, raised
from tests.support.paper import PaperWorld
from tests.support.supervised_world import SupervisedWorld

NEVER = {"Master": trains(1, "Never"), "Worker": trains(2, "Never"), "restartScope": "Replica"}


@pytest.fixture(params=[PaperWorld, SupervisedWorld])
def world(request):
    with closing(request.param()) as world:
        yield world


def fails(world, job, name, error, code=1, **details):
    world.prints(job.pod(name), raised(error) if error else "")
    world.exit(job.pod(name), code=code, **details)


def cause(job):
    latest = next(each for each in reversed(job.status.failures) if each.saved_log)
    return latest.pod.removeprefix("j-"), latest.error


def test_an_exception_is_quoted_at_once_and_no_other_log_is_read(world):
    job = running(world)

    fails(world, job, "worker-1", BAD_SAMPLE)
    assert job.status.retries == 1
    assert cause(job) == ("worker-1", BAD_SAMPLE)
    assert job.status.last_failure == f"worker-1: {BAD_SAMPLE}"
    assert f"worker-1 on c failed (exit 1): {BAD_SAMPLE}" in job.event("GroupRestarted")[0].message
    assert set(world.logs_searched) == {"j-worker-1"}

    world.run_all(job)
    world.exit(job.pod("master-0"))
    assert (job.state[0], job.status.last_failure) == ("Succeeded", "")


def test_a_culprit_that_is_slow_to_exit_is_named_and_its_log_is_saved(world):
    job = running(world)
    world.prints(job.pod("worker-1"), raised(BAD_SAMPLE, rank=2), ago=1)

    fails(world, job, "master-0", LOST_PEER)
    assert job.status.retries == 1
    (failure,) = job.status.failures
    assert (failure.pod, failure.rank, failure.error) == ("j-worker-1", 2, BAD_SAMPLE)
    assert failure.exit_code is None
    assert [each.pod for each in world.saved_logs] == ["j-worker-1"]


@pytest.mark.parametrize("policy", [{}, NEVER])
def test_a_culprit_that_prints_its_error_late_is_waited_for(world, policy):
    job = running(world, **policy)

    fails(world, job, "master-0", LOST_PEER)
    world.pass_time(3)
    assert not job.status.failures
    assert "looking for the cause" in job.status.message

    world.prints(job.pod("worker-0"), raised(BAD_SAMPLE))
    world.pass_time(2)
    assert cause(job) == ("worker-0", BAD_SAMPLE)
    assert (job.state[0] == "Failed") == bool(policy)


@pytest.mark.parametrize(("code", "reason"), [(139, None), (137, "OOMKilled"), (3, None)])
def test_a_silent_death_comes_before_its_victims_earlier_exits(world, code, reason):
    job = running(world)

    fails(world, job, "master-0", LOST_PEER)
    world.pass_time(1)
    fails(world, job, "worker-1", "", code, reason=reason)
    assert [(each.pod, each.exit_code) for each in job.status.failures] == [("j-worker-1", code)]


def test_a_signal_that_a_launcher_reports_is_named_in_brief(world):
    job = running(world)
    report = "mpirun noticed that process rank 5 with PID 9 on node c exited on signal 11"
    world.prints(job.pod("worker-1"), f"{'-' * 74}\n{report}\n{'-' * 74}\n")

    world.exit(job.pod("worker-1"), code=1)
    assert job.status.last_failure == "worker-1 (rank 5): its process got SIGSEGV"


def test_with_only_lost_peers_the_wait_ends_and_the_message_admits_it(world):
    job = running(world, **NEVER)

    fails(world, job, "worker-0", LOST_PEER)
    world.pass_time(9)
    assert job.state[0] != "Failed"
    world.pass_time(1)
    assert job.status.message.startswith("no replica shows the cause: worker-0 on b lost a peer")


def test_a_victim_that_may_not_be_retried_names_a_culprit_that_may(world):
    job = running(world, **NEVER | {"Worker": trains(2, "OnFailure")})
    world.prints(job.pod("worker-0"), raised(BAD_SAMPLE))

    fails(world, job, "master-0", LOST_PEER)
    world.pass_time(2)
    message = job.status.message
    assert message.startswith("master-0 on a lost a peer (exit 1) (worker-0 had failed first)")


def test_a_rank_that_returned_early_is_named_when_its_peers_lose_it(world):
    job = running(world, **NEVER)
    world.exit(job.pod("worker-1"))

    fails(world, job, "worker-0", LOST_PEER)
    fails(world, job, "master-0", LOST_PEER)
    assert job.state == ("Failed", "ReplicaFailed")
    assert "lost a peer (exit 1) (worker-1 had exited with code 0)" in job.status.message


def test_a_leader_that_exits_0_during_the_wait_does_not_make_the_job_succeed(world):
    job = running(world, **NEVER)

    fails(world, job, "worker-0", LOST_PEER)
    world.pass_time(1)
    world.exit(job.pod("master-0"))
    world.pass_time(10)
    assert job.state == ("Failed", "ReplicaFailed")


@pytest.mark.parametrize("error", ["", LOST_PEER])
def test_a_leaders_later_exit_0_does_not_undo_a_groups_failure(world, error):
    job = running(world)
    world.pass_time(20)

    with world.operator_down():
        fails(world, job, "worker-0", error, ago=15)
        world.exit(job.pod("master-0"))
    assert (job.status.ending, job.status.retries) == (None, 1)


@pytest.mark.parametrize("is_reported_late", [False, True])
def test_a_leaders_exit_0_between_a_victims_exit_and_the_culprits_is_no_success(
    world, is_reported_late
):
    job = running(world)
    leader = job.pod("master-0")
    world.hold_termination(leader)

    fails(world, job, "worker-0", LOST_PEER)
    world.pass_time(1)
    if not is_reported_late:
        world.exit(leader)
    world.pass_time(1)
    fails(world, job, "worker-1", BAD_SAMPLE)
    if is_reported_late:
        world.exit(leader, ago=1)
    assert (job.status.ending, job.status.retries) == (None, 1)
    assert job.status.tracking.first_failure_time is None


def test_a_success_before_a_failure_that_ends_a_group_is_counted(world):
    job = running(world, **NEVER | {"restartScope": "Group"})
    world.pass_time(20)

    with world.operator_down():
        world.exit(job.pod("worker-1"), ago=10)
        fails(world, job, "worker-0", BAD_SAMPLE, ago=5)
    workers = job.status.replica_statuses["Worker"]
    assert (job.state[0], workers.succeeded, workers.failed) == ("Failed", 1, 1)


@pytest.mark.parametrize("limit", ["activeDeadlineSeconds", "stallTimeoutSeconds"])
def test_a_time_limit_that_passes_during_the_wait_does_not_hide_the_failure(world, limit):
    job = running(world, failureRules=[{"exitCodes": [1], "action": "Fail"}], **{limit: 30})
    world.pass_time(25)

    fails(world, job, "worker-0", LOST_PEER)
    world.pass_time(10)
    assert job.state[0] == "Failed"
    assert [(f.pod, f.rule) for f in job.status.failures] == [("j-worker-0", "failureRules[0]")]


def test_a_restart_that_is_asked_for_during_the_wait_does_not_hide_the_failure(world):
    job = running(world, **NEVER)

    fails(world, job, "worker-0", BAD_SAMPLE)
    world.patch(job.kind, "j", {"metadata": {"annotations": {RESTART: "1"}}})
    world.settle()
    world.pass_time(2)
    assert job.state == ("Failed", "ReplicaFailed")


def test_a_job_that_finished_in_time_succeeds_once_a_new_operator_has_waited_for_reports():
    with closing(SupervisedWorld()) as world:
        job = running(world, activeDeadlineSeconds=30)
        world.pass_time(20)

        with world.operator_down():
            world.exit(job.pod("master-0"))
            world.pass_time(15)
            world.cut_off(job.pod("worker-0"))
        world.pass_time(20)
        assert job.state == ("Succeeded", "Completed")


def test_an_exit_with_no_time_is_not_waited_on():
    with closing(PaperWorld()) as world:
        job = running(world, **NEVER)
        world.prints(job.pod("worker-0"), raised(BAD_SAMPLE))

        world.kubelet.exit(job.pod("worker-0"), 1, finishedAt=None)
        world.settle()
        assert (job.state[0], cause(job)) == ("Failed", ("worker-0", BAD_SAMPLE))


def test_a_suspension_waits_for_the_cause_and_the_failure_is_still_charged(world):
    job = running(world)
    fails(world, job, "master-0", LOST_PEER)

    job.suspend()
    world.pass_time(10)
    assert (job.state[0], job.status.retries, job.pods()) == ("Suspended", 1, [])


def test_a_node_whose_clock_is_ahead_does_not_lengthen_the_wait(world):
    job = running(world, **NEVER)

    fails(world, job, "worker-0", LOST_PEER, ago=-3600)
    assert job.state == ("Failed", "ReplicaFailed")


def test_ranks_that_fail_alike_are_reported_as_that(world):
    job = running(world, **NEVER)
    world.prints(job.pod("master-0"), raised("KeyError: 'lr'"))

    fails(world, job, "worker-0", "KeyError: 'lr'")
    fails(world, job, "worker-1", "KeyError: 'lr'")
    world.pass_time(2)
    assert "failed in the same way as 2 more of the job's ranks" in job.status.message
    assert job.status.last_failure == "several ranks: KeyError: 'lr'"


@pytest.mark.parametrize(("code", "alike"), [(2, 1), (3, 0)])
def test_exits_with_no_exception_are_alike_if_their_codes_and_last_lines_are(world, code, alike):
    job = running(world, **NEVER)
    for name, each in [("worker-0", 2), ("worker-1", code)]:
        world.exit(job.pod(name), code=each, log="no data in /shards")
    world.pass_time(2)
    assert (job.state[0], job.status.failures[0].alike) == ("Failed", alike)


def test_an_abort_after_a_traceback_is_that_error_and_the_earlier_error_wins(world):
    job = running(world, **NEVER)
    world.prints(job.pod("worker-1"), raised(BAD_SAMPLE), ago=5)

    with world.operator_down():
        fails(world, job, "master-0", "OSError: no space left on device", ago=3)
        fails(world, job, "worker-1", "", code=134)
        fails(world, job, "worker-0", LOST_PEER, code=134)
    assert job.status.message == f"worker-1 on c failed (exit 134): {BAD_SAMPLE}"


def test_a_caught_traceback_does_not_come_before_another_ranks_error(world):
    job = running(world, **NEVER)
    world.prints(job.pod("master-0"), raised("OSError: no cache") + "going on\n")
    world.pass_time(5)

    fails(world, job, "worker-0", BAD_SAMPLE)
    world.pass_time(1)
    fails(world, job, "master-0", "")
    world.pass_time(2)
    assert cause(job) == ("worker-0", BAD_SAMPLE)


BROKEN_PIPE = "BrokenPipeError: [Errno 32] Broken pipe"


@pytest.mark.parametrize(
    ("error", "exits", "named"),
    [
        (BAD_SAMPLE, True, ("worker-0", BAD_SAMPLE)),
        (BAD_SAMPLE, False, ("worker-0", BAD_SAMPLE)),
        (LOST_PEER, True, ("master-0", BROKEN_PIPE)),
    ],
)
@pytest.mark.parametrize("scope", ["Replica", "Group"])
def test_a_broken_pipe_is_the_cause_unless_another_rank_raised(world, scope, error, exits, named):
    job = running(world, **NEVER | {"restartScope": scope})

    fails(world, job, "master-0", BROKEN_PIPE)
    world.pass_time(1)
    world.prints(job.pod("worker-0"), raised(error))
    if exits:
        world.exit(job.pod("worker-0"), code=1)
    world.pass_time(2)
    assert (job.state[0], cause(job)) == ("Failed", named)


def test_an_eviction_ends_the_wait_and_makes_the_restart_free(world):
    job = running(world)

    fails(world, job, "master-0", LOST_PEER)
    world.evict(job.pod("worker-0"))
    assert (job.status.retries, job.status.disruptions) == (0, 1)


def test_a_rule_on_exit_code_1_matches_a_culprit_that_has_yet_to_exit(world):
    job = running(world, failureRules=[{"exitCodes": [1], "action": "Fail"}])
    world.prints(job.pod("worker-1"), raised(BAD_SAMPLE))

    fails(world, job, "master-0", LOST_PEER)
    world.pass_time(2)
    assert job.state == ("Failed", "FailureRule")
    assert cause(job) == ("worker-1", BAD_SAMPLE)


def test_crashes_that_the_kubelet_restarts_end_with_the_culprit_named():
    with closing(PaperWorld()) as world:
        roles = {"Master": role(1, "OnFailure"), "Worker": role(1, "OnFailure")}
        job = world.submit(pytorch_job(**roles, backoffLimit=1))
        world.run_all(job)

        fails(world, job, "worker-0", BAD_SAMPLE)
        world.pass_time(1)
        fails(world, job, "master-0", LOST_PEER)
        assert job.state == ("Failed", "BackoffLimitExceeded")
        assert job.status.message.startswith(f"worker-0 on a failed (exit 1): {BAD_SAMPLE}")
        assert len(job.status.failures) == 2


def test_last_failure_stays_with_the_culprit_when_its_peers_crash_after_it():
    with closing(PaperWorld()) as world:
        job = world.submit(pytorch_job(Master=role(1, "OnFailure"), Worker=role(1, "OnFailure")))
        world.run_all(job)

        fails(world, job, "worker-0", BAD_SAMPLE)
        world.pass_time(1)
        fails(world, job, "master-0", LOST_PEER)
        assert len(job.status.failures) == 2
        assert job.status.last_failure == f"worker-0: {BAD_SAMPLE}"


OUT_OF_MEMORY = [{"logContains": ["no such text", "CUDA out of memory"], "action": "Fail"}]


def test_a_rule_matches_plain_text_anywhere_in_the_end_of_the_log(world):
    job = running(world, failureRules=OUT_OF_MEMORY)
    world.prints(
        job.pod("worker-0"), "\x1b[31mCUDA\x1b[0m out of memory\n" + "a line of a footer\n" * 300
    )

    fails(world, job, "worker-0", "")
    world.pass_time(2)
    assert job.state == ("Failed", "FailureRule")


def test_a_rule_matches_text_at_the_end_of_a_very_long_line(world):
    job = running(world, failureRules=OUT_OF_MEMORY)
    world.prints(job.pod("worker-0"), "a bar " * 20_000 + "CUDA out of memory")

    fails(world, job, "worker-0", "")
    world.pass_time(2)
    assert job.state == ("Failed", "FailureRule")


def test_an_earlier_attempts_output_matches_no_rule():
    with closing(SupervisedWorld()) as world:
        job = running(world, failureRules=OUT_OF_MEMORY)
        world.prints(job.pod("worker-0"), "CUDA out of memory")
        fails(world, job, "worker-1", "")

        fails(world, job, "worker-0", BAD_SAMPLE)
        assert (job.state[0], job.status.retries) == ("Restarting", 2)


def test_an_unreadable_log_matches_no_rule_but_the_termination_message_is_quoted(world):
    job, world.last_line = running(world, failureRules=OUT_OF_MEMORY), "unreadable"

    world.exit(job.pod("worker-0"), code=1, log=raised("RuntimeError: CUDA out of memory"))
    assert job.status.retries == 1
    assert cause(job) == ("worker-0", "RuntimeError: CUDA out of memory")


def test_with_no_capture_logs_the_culprit_is_named_and_nothing_is_quoted(world):
    world.configure(capture_logs=False)
    job = running(world)
    world.prints(job.pod("worker-1"), raised(BAD_SAMPLE))

    fails(world, job, "master-0", LOST_PEER)
    assert job.status.failures[0].pod == "j-worker-1"
    assert "sample" not in str(job.stored) + str(world.events(job))


@pytest.mark.parametrize(("rules", "logs"), [([], 4), (OUT_OF_MEMORY, 20)])
def test_a_pool_reads_only_a_few_logs_unless_a_rule_needs_them_all(rules, logs):
    with closing(PaperWorld()) as world:
        sizes = {"completions": 20, "parallelism": 20, "backoffLimit": 50}
        job = world.submit(indexed_job(**sizes, runPolicy={"failureRules": rules}))
        world.run_all(job)

        with world.one_step():
            for name in job.pods():
                fails(world, job, name, LOST_PEER, code=134)
        assert (job.status.retries, len(world.logs_searched)) == (20, logs)


def test_a_supervisors_log_spares_the_read_from_its_kubelet():
    with closing(SupervisedWorld()) as world:
        job = running(world)
        pod = job.pod("worker-0")
        with world.one_step():
            world.cut_off(pod)
            world.exit(pod, code=1)
            supervisor, log = world.supervisor(pod), ((0.0, raised(BAD_SAMPLE)),)
            end = replace(supervisor.report.exit, log=log)
            supervisor.report = replace(supervisor.report, exit=end)
        world.reconnect()
        assert (cause(job), world.logs_searched) == (("worker-0", BAD_SAMPLE), [])

        (job_cache,) = map(world.operator.cache.job_cache, world.operator.cache.keys(job.kind))
        assert (job_cache.reported_logs, job_cache.log_answers) == ({}, {})


def test_a_supervisors_log_of_an_earlier_crash_does_not_blame_a_restarted_container():
    with closing(SupervisedWorld()) as world:
        roles = {"Master": trains(1, "Never"), "Worker": trains(2, "OnFailure")}
        job = running(world, **NEVER | roles)
        pod = job.pod("worker-0")
        end = Exit(1, world.now().timestamp(), log=((0.0, raised(BAD_SAMPLE)),))
        key = ObjectKey(job.kind, world.namespace, "j")
        world.operator.supervisors.report(key, pod["metadata"]["uid"], Report(0, "stopped", 0, end))
        main = pod["status"]["containerStatuses"][0] | {"restartCount": 1}
        world.patch("Pod", "j-worker-0", {"status": {"containerStatuses": [main]}})

        fails(world, job, "master-0", LOST_PEER)
        world.pass_time(10)
        assert [each.pod for each in job.status.failures] == ["j-master-0"]
