"""A replica is not charged for waiting on a peer that is not there, or for crashing without it."""

import pytest

from tests.support.jobs import batch_job, jax_job, mpi_job, pytorch_job, role, tf_job, xgboost_job

ELASTIC = {"command": ["horovodrun", "--host-discovery-script", "/etc/mpi/discover_hosts.sh"]}


def costs(job):
    return job.status.retries, job.status.disruptions


def report_init_container(world, pod, state, phase="Pending", **fields):
    world.schedule(pod, "a")
    name = pod["spec"]["initContainers"][-1]["name"]
    step = {"name": name, "state": state, "image": "", "imageID": "", "ready": False, **fields}
    world.kubelet.report(pod, phase=phase, initContainerStatuses=[step])
    world.settle()


def time_out(world, pod, restarts=0):
    """Muster's init container gives up after 200 s, and the pod's restartPolicy is applied."""
    times = {"startedAt": world.timestamp(ago=200), "finishedAt": world.timestamp()}
    end = {"terminated": {"exitCode": 1, "reason": "Error", **times}}
    if pod["spec"]["restartPolicy"] == "Never":
        report_init_container(world, pod, end, phase="Failed")
    else:
        waiting = {"waiting": {"reason": "CrashLoopBackOff"}}
        report_init_container(world, pod, waiting, lastState=end, restartCount=restarts)


def crash(world, job, name, times=1, **how):
    for _ in range(times):
        world.exit(job.pod(name), **{"code": 1} | how)
        if not job.status.ending:
            world.run(world.until(lambda: job.owned("Pod").get(name)))


@pytest.mark.parametrize(
    ("policy", "scope"),
    [("OnFailure", "Replica"), ("ExitCode", "Replica"), ("Never", "Replica"), (None, "Group")],
)
def test_workers_that_time_out_on_a_slow_master_are_not_charged(paper, policy, scope):
    roles = {"Master": role(1, policy), "Worker": role(2, policy)}
    job = paper.submit(pytorch_job(**roles, backoffLimit=0, restartScope=scope))
    paper.hold_in(master := job.pod("master-0"), "ContainerCreating")

    for restarts in range(3):
        paper.pass_time(200)
        time_out(paper, job.pod("worker-0"), restarts)
        time_out(paper, job.pod("worker-1"), restarts)
        assert (job.status.reason, job.status.message) == (
            "Starting",
            "waiting for master-0 to start",
        )

    paper.run_all(job)
    paper.exit(master)
    assert (job.state, costs(job), job.status.failures) == (("Succeeded", "Completed"), (0, 0), [])


def test_the_waits_stay_free_if_the_operator_sees_them_only_afterwards(world):
    job = world.submit(pytorch_job(Master=1, Worker=1, backoffLimit=1))

    with world.operator_down():
        done = {"terminated": {"exitCode": 0, "reason": "Completed"}}
        report_init_container(world, job.pod("worker-0"), done, restartCount=5)
        world.run_all(job)
    assert (job.state, costs(job)) == (("Running", "Running"), (0, 0))

    crash(world, job, "worker-0")
    assert costs(job) == (1, 0)


def test_the_startup_deadline_ends_the_wait_and_names_the_master(paper):
    job = paper.submit(pytorch_job(Master=1, Worker=1, startupDeadlineSeconds=500))
    while not job.status.ending:
        time_out(paper, job.pod("worker-0"))
        paper.pass_time(200)
    assert job.status.reason == "StartupDeadlineExceeded"
    assert job.status.message.endswith("waiting for master-0 to start")


def test_a_master_that_runs_but_is_not_ready_is_waited_for_and_named(paper):
    job = paper.submit(xgboost_job(Master=1, Worker=1, backoffLimit=0))
    paper.run(master := job.pod("master-0"))
    paper.kubelet.report(master, conditions=[{"type": "Ready", "status": "False"}])
    paper.pass_time(1000)

    time_out(paper, job.pod("worker-0"))
    assert (job.status.ending, job.status.message) == (None, "waiting for master-0 to be ready")


def test_a_name_that_does_not_resolve_while_the_master_runs_is_a_failure(paper):
    job = paper.submit(pytorch_job(Master=1, Worker=1, backoffLimit=0))
    paper.run(job.pod("master-0"))
    paper.pass_time(100)
    time_out(paper, job.pod("worker-0"))
    assert job.status.ending is None

    paper.pass_time(200)
    time_out(paper, job.pod("worker-0"), restarts=1)
    assert job.state == ("Failed", "BackoffLimitExceeded")


@pytest.mark.parametrize(("seconds", "retries"), [(300, 0), (5, 1)])
def test_a_program_that_gave_up_on_a_peer_is_told_from_one_that_crashed(paper, seconds, retries):
    job = paper.submit(jax_job(Worker=role(2, "OnFailure")))
    paper.run(job.pod("worker-1"))
    paper.pass_time(seconds)

    crash(paper, job, "worker-1")
    assert job.status.retries == retries
    assert job.status.message.endswith("waiting for worker-0 to start")


def mpi(policy="OnFailure", **launcher):
    return mpi_job(
        Launcher=role(1, policy, **launcher), Worker=role(2, "OnFailure"), backoffLimit=2
    )


def with_servers(policy="OnFailure", **fields):
    return tf_job(PS=role(1, "OnFailure"), Worker=role(2, policy), backoffLimit=2, **fields)


def test_an_mpi_launcher_is_not_charged_while_an_evicted_worker_is_away(world):
    job = world.submit(mpi())
    world.run_all(job)

    world.evict(job.pod("worker-1"))
    world.exit(job.pod("launcher"), code=1)
    assert "launcher" not in job.pods()
    world.run_all(job)
    assert (job.state, costs(job)) == (("Running", "Running"), (0, 1))


@pytest.mark.parametrize(
    ("body", "evicted", "crashing"),
    [
        (mpi(**ELASTIC), "worker-1", "launcher"),
        (with_servers(), "ps-0", "worker-1"),
        (with_servers("ExitCode"), "ps-0", "worker-1"),
        (jax_job(Worker=role(2, "OnFailure"), backoffLimit=2), "worker-0", "worker-1"),
        (jax_job(Worker=2, backoffLimit=2, restartScope="Group"), "worker-0", "worker-1"),
        (
            pytorch_job(
                Worker=3, backoffLimit=2, elasticPolicy={"minReplicas": 1, "maxReplicas": 3}
            ),
            "worker-0",
            "worker-1",
        ),
    ],
    ids=["elastic MPI", "servers", "new pods", "ranks", "group", "rendezvous host"],
)
def test_crashes_are_free_until_a_disrupted_peer_is_back(paper, body, evicted, crashing):
    job = paper.submit(body)
    paper.run_all(job)
    paper.pass_time(60)
    paper.evict(job.pod(evicted))

    crash(paper, job, crashing, times=5)
    paper.restart_operator()
    assert (job.status.ending, job.status.retries) == (None, 0)
    assert f"waiting for {evicted} to start" in job.status.message

    paper.pass_time(5)
    paper.run_all(job)
    paper.pass_time(5)
    crash(paper, job, crashing, code=139)
    assert job.status.retries == 1


def test_the_status_names_the_absent_peer_and_not_the_replica_that_crashes(paper):
    job = paper.submit(with_servers())
    paper.run_all(job)
    paper.evict(job.pod("ps-0"))

    paper.exit(job.pod("worker-0"), code=1)
    assert job.status.reason == "Restarting"
    assert job.status.message.endswith("waiting for ps-0 to start")


def test_earlier_crashes_stay_charged_and_later_ones_reach_the_limit(paper):
    job = paper.submit(with_servers())
    paper.run_all(job)
    crash(paper, job, "worker-0")
    paper.evict(job.pod("ps-0"))
    crash(paper, job, "worker-0", times=3)
    paper.run_all(job)

    crash(paper, job, "worker-0")
    assert (job.status.ending, costs(job)) == (None, (2, 1))
    crash(paper, job, "worker-0")
    assert job.state == ("Failed", "BackoffLimitExceeded")


@pytest.mark.parametrize(("seconds", "retries"), [(5, 0), (3600, 1)])
def test_a_survivor_may_notice_the_loss_only_when_the_peer_is_back(paper, seconds, retries):
    job = paper.submit(with_servers())
    paper.run_all(job)
    paper.pass_time(60)
    paper.evict(job.pod("ps-0"))
    paper.run_all(job)
    paper.pass_time(seconds)

    crash(paper, job, "worker-0")
    assert job.status.retries == retries


@pytest.mark.parametrize(
    ("evicted", "how"),
    [("worker-0", {}), ("evaluator-0", {}), ("ps-0", {"code": 137, "reason": "OOMKilled"})],
)
def test_a_peer_that_is_not_needed_excuses_nothing_and_nor_is_a_memory_kill_excused(
    paper, evicted, how
):
    roles = {name: role(2, "OnFailure") for name in ("PS", "Worker")}
    job = paper.submit(tf_job(Chief=1, Evaluator=role(1, "OnFailure"), **roles))
    paper.run_all(job)
    paper.evict(job.pod(evicted))

    crash(paper, job, "worker-1", **how)
    assert job.status.retries == 1


def test_two_replicas_that_keep_crashing_do_not_excuse_each_other(paper):
    job = paper.submit(tf_job(PS=role(1, "ExitCode"), Worker=role(1, "ExitCode"), backoffLimit=2))
    paper.run_all(job)
    with paper.one_step():
        paper.evict(job.pod("ps-0"))
        paper.evict(job.pod("worker-0"))

    for name in ["ps-0", "worker-0"] * 2:
        paper.run(pod := paper.until(lambda name=name: job.owned("Pod").get(name)))
        paper.exit(pod, code=139)
    assert job.state == ("Failed", "BackoffLimitExceeded")


def test_a_reboot_that_ends_in_restarts_in_place_is_one_disruption(paper):
    job = paper.submit(pytorch_job(Master=1, Worker=1, backoffLimit=1))
    paper.run(job.pod("master-0"), node="b")
    paper.run(worker := job.pod("worker-0"))
    paper.pass_time(60)
    paper.silence_node("a")
    crash(paper, job, "master-0", times=3)

    paper.pass_time(60)
    paper.set_node_ready("a", True, paper.timestamp())
    paper.exit(worker, code=255, reason="Unknown")
    report_init_container(paper, worker, {"terminated": {"exitCode": 0}}, restartCount=1)
    paper.restart_container(worker)
    assert (job.state, costs(job)) == (("Running", "Running"), (0, 1))
    assert [(each.pod, each.reason) for each in job.status.failures] == [
        ("j-worker-0", "Disrupted")
    ]

    paper.pass_time(60)
    crash(paper, job, "worker-0")
    assert costs(job) == (1, 1)


def test_a_batch_job_is_charged_for_a_reboot_as_a_job_is(paper):
    job = paper.submit(batch_job(restart="OnFailure"))
    paper.run_all(job)

    crash(paper, job, "0", code=255, reason="Unknown")
    assert costs(job) == (1, 0)
