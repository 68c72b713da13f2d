"""stallTimeoutSeconds. Real logs are read in the tests of the local cluster."""

from datetime import timedelta

from tests.support.jobs import pytorch_job, role, tf_job

COLLECTOR = "metrics-logger-and-collector"


def running(world, **policy):
    job = world.submit(pytorch_job(Master=1, Worker=1, stallTimeoutSeconds=900, **policy))
    world.run_all(job)
    return job


def test_a_silent_job_restarts_as_a_group_even_in_replica_scope(paper):
    job = running(paper)
    paper.pass_time(500)
    paper.last_line = paper.now()

    paper.pass_time(899)
    assert job.state == ("Running", "Running")
    paper.pass_time(1)
    assert job.pods(attempt=1) == ["master-0", "worker-0"]
    assert ([f.reason for f in job.status.failures], job.status.retries) == (["Stalled"], 1)
    assert job.event("Stalled")[0].message == (
        "no replica has logged a line for 900 s "
        "(a progress bar that only redraws its line counts only with runPolicy.supervise)"
    )


def test_the_next_attempt_gets_the_whole_time_again(paper):
    job = running(paper)
    paper.pass_time(900)
    paper.run_all(job)

    paper.pass_time(899)
    assert job.status.retries == 1


def test_a_stall_fails_a_job_whose_policy_never_retries(paper):
    job = paper.submit(tf_job(Worker=2, stallTimeoutSeconds=60))
    paper.run_all(job)

    paper.pass_time(60)
    assert job.state == ("Failed", "ReplicaFailed")
    assert job.pods(phase="Failed") == ["worker-0", "worker-1"]


def test_a_log_that_cannot_be_read_is_not_a_stall_and_is_asked_for_again(paper):
    job = running(paper)
    long_ago, paper.last_line = paper.last_line, "unreadable"
    paper.pass_time(3600)
    assert job.state == ("Running", "Running")
    assert "a log cannot be read" in job.status.message

    paper.last_line = long_ago
    paper.pass_time(10)
    assert job.status.retries == 1


def test_waiting_for_a_peer_to_start_is_not_a_stall(paper):
    job = paper.submit(pytorch_job(Master=1, Worker=1, stallTimeoutSeconds=60))
    paper.run(job.pod("master-0"))
    paper.pass_time(3600)
    paper.run(job.pod("worker-0"))

    paper.pass_time(59)
    assert job.status.failures == []


def test_a_job_that_only_waits_for_a_sidecar_is_not_stalled(paper):
    chief = role(1, "OnFailure", sidecars=["upload"])
    job = paper.submit(
        tf_job(
            Chief=chief, PS=role(1, "OnFailure"), stallTimeoutSeconds=60, sidecarGraceSeconds=300
        )
    )
    paper.run_all(job)
    paper.exit(job.pod("chief-0"))
    paper.pass_time(400)
    assert job.state == ("Succeeded", "Completed")


def test_peers_that_wait_for_a_replica_with_no_pod_are_not_stalled(paper):
    job = paper.submit(tf_job(Worker=role(2, "ExitCode"), stallTimeoutSeconds=60, backoffLimit=1))
    paper.run_all(job)
    paper.set_quota(1)
    paper.evict(job.pod("worker-1"))
    assert job.status.reason == "WaitingForQuota"
    paper.pass_time(90)
    assert job.status.retries == 0


def test_a_log_that_was_rotated_just_before_it_was_read_is_not_a_stall(paper):
    job = running(paper)
    for _ in range(3):
        paper.last_lines["j-master-0", "pytorch"] = None
        paper.pass_time(900)
        paper.last_lines["j-master-0", "pytorch"] = paper.now() + timedelta(seconds=900)
        paper.pass_time(900)
    assert job.status.failures == []


def test_an_empty_log_is_silence_from_when_it_was_first_seen_empty(paper):
    job = running(paper)
    paper.last_line = None
    paper.pass_time(900 + 899)
    assert job.status.failures == []
    paper.pass_time(1)
    assert [each.reason for each in job.status.failures] == ["Stalled"]

    paper.run_all(job)
    paper.pass_time(900 + 899)  # The new pods have the same names, but new logs.
    assert job.status.retries == 1


def test_ranks_that_never_print_do_not_delay_the_verdict_on_a_large_job(paper):
    job = paper.submit(pytorch_job(Master=1, Worker=20, stallTimeoutSeconds=60))
    paper.run_all(job)
    paper.last_line = None
    paper.last_lines["j-master-0", "pytorch"] = paper.now() + timedelta(seconds=60)

    paper.pass_time(120)
    assert [each.reason for each in job.status.failures] == ["Stalled"]


def katib_trial(paper):
    master = role(1, "OnFailure", sidecars=["proxy", COLLECTOR])
    job = paper.submit(pytorch_job(Master=master, stallTimeoutSeconds=60))
    paper.run_all(job)
    paper.last_lines["j-master-0", "pytorch"] = None
    return job


def test_the_log_of_katibs_collector_counts_and_no_other_sidecars(paper):
    job = katib_trial(paper)
    for _ in range(5):
        paper.last_lines["j-master-0", COLLECTOR] = paper.now() + timedelta(seconds=60)
        paper.pass_time(60)
    assert job.status.failures == []

    paper.last_lines["j-master-0", "proxy"] = paper.now() + timedelta(seconds=60)
    paper.pass_time(60)
    assert [each.reason for each in job.status.failures] == ["Stalled"]
    [saved] = paper.get("ConfigMap", "j-pytorchjob-logs")["data"].values()
    assert saved == f"the last words of {COLLECTOR}\n"


def test_a_collector_that_has_stopped_is_not_a_stall(paper):
    job = katib_trial(paper)
    paper.exit(job.pod("master-0"), container=COLLECTOR)
    paper.pass_time(600)
    assert job.status.failures == []
    assert "a log cannot be read" in job.status.message
