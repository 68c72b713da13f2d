"""Jobs that each hold part of the cluster yield to one another. The tests play the scheduler."""

import msgspec
import pytest

from muster.api.objects import StoredJob
from muster.controller.reconciler import ObjectKey
from tests.support.jobs import batch_job, indexed_job, jax_job, mpi_job, pytorch_job, role, tf_job

FULL = "0/2 nodes are available: 2 Insufficient cpu."
AT_ONCE = {"scheduleTimeoutSeconds": 0}
YIELDED = "Created", "WaitingForCapacity"
UNSCHEDULABLE = "Created", "Unschedulable"


def group(name, worker=2, **policy):
    return jax_job(name, Worker=worker, restartScope="Group", **policy)


def place(world, job, count=1, start=True):
    """Give a node to that many of the job's pods that have none, and refuse the others."""
    pods = [pod for _, pod in sorted(job.owned("Pod").items()) if not pod["spec"].get("nodeName")]
    with world.one_step():
        for pod in pods[:count]:
            world.run(pod) if start else world.schedule(pod, "a")
        for pod in pods[count:]:
            world.leave_unscheduled(pod, FULL)
    return job


def short(world, manifest, count=1, start=True):
    return place(world, world.submit(manifest), count, start)


def in_line(job):
    return job.status.tracking.capacity_wait is not None


# Who yields


def test_jobs_that_each_hold_a_node_run_in_turn_and_use_no_retry(world):
    policy = {"schedulingPolicy": AT_ONCE, "backoffLimit": 0}
    a, b, c = (short(world, group(name, **policy)) for name in "abc")
    assert (a.state, b.state, c.state) == (UNSCHEDULABLE, YIELDED, YIELDED)
    assert (len(a.pods()), b.pods(), c.pods()) == (2, [], [])
    assert b.status.message == (
        "the job gave its pods back, and is waiting for JAXJob a to get its nodes"
    )
    assert not b.event("WaitingForCapacity")[0].warning

    world.run_all(a)
    assert a.state == ("Running", "Running")
    assert (len(b.pods()), c.pods()) == (2, [])

    world.restart_operator()
    place(world, b)
    assert (b.state, c.pods()) == (UNSCHEDULABLE, [])

    for job in (a, b, c):
        world.run_all(job)
        world.exit(*job.owned("Pod").values())
        assert job.state == ("Succeeded", "Completed")
        assert (job.status.retries, job.status.disruptions, job.status.failures) == (0, 0, [])


@pytest.mark.parametrize(("policy", "seconds"), [({}, 10), ({"scheduleTimeoutSeconds": 25}, 25)])
def test_a_job_yields_after_its_timeout(paper, policy, seconds):
    short(paper, group("a"))
    job = short(paper, jax_job("b", Worker=role(2, "OnFailure"), schedulingPolicy=policy))

    paper.pass_time(seconds - 1)
    assert job.state == UNSCHEDULABLE
    paper.pass_time(1)
    assert (job.state, job.pods()) == (YIELDED, [])


def test_the_higher_priority_is_ahead_and_then_the_older_job(paper):
    jobs = []
    for name, priority in (("low", -5), ("old", 0), ("new", 0), ("urgent", 2_000_000_000)):
        jobs.append(short(paper, group(name, role(2, pod={"priority": priority}))))
        paper.pass_time(1)
    paper.pass_time(10)

    order = []
    while waiting := [job for job in jobs if job.name not in order and job.pods()]:
        (first,) = waiting
        order.append(first.name)
        paper.run_all(first)
    assert order == ["urgent", "old", "new", "low"]


def test_a_job_that_waits_alone_keeps_its_pods(paper):
    job = short(paper, group("a"))
    pods = job.uids()
    paper.pass_time(24 * 3600)
    assert (job.state, job.uids()) == (UNSCHEDULABLE, pods)


def test_a_job_keeps_its_pending_pods_until_it_holds_a_node(paper):
    short(paper, group("a"))
    job = short(paper, group("b"), count=0)
    pods = job.uids()
    paper.pass_time(50)
    assert job.uids() == pods

    place(paper, job)
    assert (job.state, job.pods()) == (YIELDED, [])


NEVER_YIELD = {
    "without Group scope or a schedulingPolicy": jax_job("b", Worker=role(2, "OnFailure")),
    "elastic": pytorch_job("b", Worker=2, elasticPolicy={}, schedulingPolicy={}),
    "a pool": batch_job("b", parallelism=2, runPolicy={"schedulingPolicy": {}}),
    "with its own scheduler": group("b", role(2, pod={"schedulerName": "yunikorn"})),
    "with enough pods": group("b", schedulingPolicy={"minAvailable": 1}),
}


@pytest.mark.parametrize("manifest", NEVER_YIELD.values(), ids=NEVER_YIELD)
def test_other_jobs_do_not_yield(paper, manifest):
    short(paper, group("a"))
    job = short(paper, manifest)
    pods = job.uids()
    paper.pass_time(600)
    assert (job.status.reason, job.uids(), in_line(job)) == ("Unschedulable", pods, False)


def test_a_gang_scheduler_is_left_to_do_its_work(paper):
    paper.configure(gang_scheduler="scheduler-plugins")
    jobs = [short(paper, group(name)) for name in "ab"]
    paper.pass_time(600)
    assert [(len(job.pods()), in_line(job)) for job in jobs] == [(2, False)] * 2


def test_jobs_of_different_kinds_yield_to_each_other(paper):
    a = short(paper, mpi_job("a", Launcher=1, Worker=2, schedulingPolicy={}))
    b = short(
        paper, indexed_job("b", completions=2, parallelism=2, runPolicy={"restartScope": "Group"})
    )
    paper.pass_time(10)
    assert b.state == YIELDED

    paper.run(a.pod("worker-1"))
    assert b.pods() == [], "the launcher needs a node too"
    paper.run(a.pod("launcher"))
    assert len(b.pods()) == 2


@pytest.mark.parametrize(
    "theirs",
    [role(2, pod={"nodeSelector": {"pool": "b"}}), role(2, resources={"limits": {"x.io/tpu": 1}})],
    ids=["selector", "resource"],
)
def test_a_job_does_not_yield_to_one_that_cannot_use_its_nodes(paper, theirs):
    ours = role(2, pod={"nodeSelector": {"pool": "a"}}, resources={"limits": {"x.io/gpu": 1}})
    jobs = [short(paper, group(*each)) for each in (("a", theirs), ("b", ours), ("c", ours))]
    paper.pass_time(10)
    assert [job.state for job in jobs] == [UNSCHEDULABLE, UNSCHEDULABLE, YIELDED]


def test_a_selector_that_only_the_pods_were_given_counts_while_they_are_gone(paper):
    def add_flavor(pod):
        pod["spec"]["nodeSelector"] = {"flavor": pod["metadata"]["name"].partition("-")[0]}

    paper.admit_pod = add_flavor
    _, first, second = (short(paper, group(name)) for name in ("a-1", "b-1", "b-2"))
    paper.pass_time(10)
    assert (first.state, second.state) == (UNSCHEDULABLE, YIELDED)

    paper.run_all(first)
    assert len(second.pods()) == 2


# Yielding destroys no work


def test_a_job_that_has_had_all_its_pods_keeps_them_and_goes_ahead(paper):
    job = paper.submit(jax_job("b", Worker=role(2, "OnFailure"), schedulingPolicy={}))
    paper.run_all(job)
    urgent = short(paper, group("a", role(2, pod={"priority": 9})))

    paper.evict(job.pod("worker-1"))
    pods = place(paper, job, count=0).uids()
    paper.pass_time(10)
    assert (job.uids(), urgent.state) == (pods, YIELDED)


@pytest.mark.parametrize(("scope", "yields"), [("Group", True), ("Replica", False)])
def test_only_in_group_scope_may_a_later_attempt_yield(paper, scope, yields):
    short(paper, group("a"))
    policy = {"restartScope": scope, "schedulingPolicy": {}}
    job = paper.submit(jax_job("b", Worker=role(2, "OnFailure"), **policy))
    paper.run_all(job)
    job.suspend()
    job.resume()

    place(paper, job)
    paper.pass_time(10)
    assert (job.state == YIELDED) == yields


def test_a_job_that_was_suspended_before_it_ran_whole_may_still_yield(paper):
    short(paper, group("a"))
    job = short(paper, jax_job("b", Worker=role(2, "OnFailure"), schedulingPolicy=AT_ONCE))
    job.suspend()
    assert (job.state, in_line(job)) == (("Suspended", "Suspended"), False)

    job.resume()
    assert place(paper, job).state == YIELDED


@pytest.mark.parametrize("restarted", [False, True])
def test_a_job_that_ran_whole_under_an_earlier_release_does_not_yield(paper, restarted):
    job = paper.submit(jax_job("b", Worker=role(2, "OnFailure"), schedulingPolicy={}))
    paper.run_all(job)
    if restarted:
        job.suspend()
        job.resume()
    with paper.operator_down():
        paper.patch("JAXJob", "b", {"status": {"tracking": {"placed": None}}})
    if not restarted:
        paper.evict(job.pod("worker-1"))

    short(paper, group("a"))
    pods = place(paper, job, count=int(restarted)).uids()
    paper.pass_time(10)
    assert (len(pods), job.uids()) == (2, pods)


def test_a_never_job_yields_only_until_a_command_has_started(paper):
    first = short(paper, group("a"))
    waiting = short(paper, group("b", role(2, "Never")), start=False)
    started = short(paper, group("c", role(2, "Never")))
    paper.pass_time(10)
    assert (first.state, waiting.state, started.state) == (YIELDED, YIELDED, UNSCHEDULABLE)
    assert "block" not in started.status.message


def test_a_job_with_a_replica_that_has_succeeded_does_not_yield(paper):
    short(paper, group("a"))
    job = short(paper, group("b", 3), count=2)
    paper.exit(job.pod("worker-0"))
    paper.pass_time(10)
    assert job.pods(phase="Running") == ["worker-1"]


@pytest.mark.parametrize("policy", [{"restartScope": "Group"}, {"schedulingPolicy": {}}])
def test_a_job_that_trains_without_its_evaluator_does_not_yield(paper, policy):
    one = role(1, "OnFailure")
    job = paper.submit(tf_job("b", Chief=one, Worker=one, Evaluator=one, **policy))
    paper.run(job.pod("chief-0"), job.pod("worker-0"))
    pods = place(paper, job, count=0).uids()

    short(paper, group("a", role(2, pod={"priority": 9})))
    paper.pass_time(10)
    assert (job.state, job.uids()) == (("Running", "Unschedulable"), pods)


def test_two_jobs_that_keep_their_nodes_say_that_they_block_each_other(world):
    a, b = (short(world, group(name, role(2, "Never"), schedulingPolicy=AT_ONCE)) for name in "ab")
    assert a.state == b.state == UNSCHEDULABLE
    assert "this job and JAXJob b may block each other" in a.status.message
    assert "this job and JAXJob a may block each other" in b.status.message

    b.suspend()
    assert a.status.message == f"worker-1: {FULL}"


def test_a_job_that_gets_its_last_node_as_it_yields_runs_on(real):
    short(real, group("a"))
    job = real.submit(group("b", schedulingPolicy=AT_ONCE))
    pods, raced = job.uids(), []

    async def bind_first(method, path, send):
        if method == "DELETE":
            raced.append(path.rpartition("/")[2])
            binding = {"metadata": {"name": raced[-1]}, "target": {"name": real.node_name("a")}}
            await real.client._call("POST", f"{path}/binding", binding)
        return await send()

    real.intercept = bind_first
    place(real, job)
    real.run_all(job)
    assert raced == ["b-worker-1"]
    assert (job.state, job.uids(), in_line(job)) == (("Running", "Running"), pods, False)


@pytest.mark.parametrize("writes", range(7))
def test_a_crash_while_yielding_costs_nothing(paper, writes):
    first = short(paper, group("a"))
    job = short(paper, group("b", 4, backoffLimit=0), count=2)
    paper.crash_after = writes
    paper.pass_time(10)
    assert (paper.crash_after, job.state, job.pods()) == (None, YIELDED, [])

    paper.run_all(first)
    paper.run_all(job)
    assert (job.state, job.status.disruptions) == (("Running", "Running"), 0)


def test_a_pod_that_is_marked_as_failed_after_it_was_given_back_costs_nothing(paper):
    short(paper, group("a"))
    job = short(paper, group("b", backoffLimit=0))
    waiting = job.pod("worker-1")
    with paper.operator_down():
        # The operator has recorded the yield and deleted the pod, and then it has died.
        wait = {"capacityWait": {"yieldTime": paper.timestamp()}}
        paper.patch("JAXJob", "b", {"status": {"tracking": wait}})
        paper.delete("Pod", "b-worker-1")
        # Kubernetes does this to every terminating pod that has no node.
        paper.kubelet.report(waiting, phase="Failed")
    assert (job.state, job.pods(), job.status.failures) == (YIELDED, [], [])


def test_a_job_comes_back_only_when_its_old_pods_have_gone(paper):
    first, job = (short(paper, group(name)) for name in "ab")
    paper.hold_termination(old := job.pod("worker-0"))
    paper.pass_time(10)
    paper.delete("JAXJob", first.name)
    paper.settle()
    assert job.pods() == ["worker-0"]
    assert job.status.message == "the job gave its pods back, and is waiting for them to go"

    paper.finish_termination(old)
    assert job.pods(phase="Pending") == ["worker-0", "worker-1"]


@pytest.mark.parametrize("field", ["activeDeadlineSeconds", "startupDeadlineSeconds"])
def test_the_deadlines_pause_while_a_job_has_yielded(paper, field):
    first = short(paper, group("a"))
    job = short(paper, group("b", **{field: 30}))
    paper.pass_time(55)
    assert job.state == YIELDED

    paper.run_all(first)
    paper.pass_time(19)
    assert job.state == ("Created", "Starting")
    paper.pass_time(1)
    assert job.state[0] == "Failed"


# Giving way


def test_a_first_job_that_gains_nothing_gives_way_for_longer_each_time(paper):
    huge, job = (short(paper, group(name)) for name in "ab")
    paper.pass_time(10)
    for delay in (60, 120, 240):
        paper.pass_time(59)
        assert (huge.state, job.state) == (UNSCHEDULABLE, YIELDED)
        paper.pass_time(1)
        assert huge.event("GaveWay")[-1].message.endswith(f"others go first for {delay} s")

        place(paper, job)
        paper.pass_time(delay - 1)
        assert (huge.state, job.state) == (YIELDED, UNSCHEDULABLE)
        paper.pass_time(1)
        place(paper, huge)


def test_each_node_that_the_first_job_gains_gives_it_another_minute(paper):
    first, job = short(paper, group("a", 3)), short(paper, group("b"))
    paper.pass_time(50)
    place(paper, first)
    paper.pass_time(59)
    assert job.state == YIELDED
    paper.pass_time(1)
    assert (first.state, len(job.pods())) == (YIELDED, 2)


@pytest.mark.parametrize("slow_to_stop", [25, 1000])
def test_the_minute_begins_when_the_yielded_pods_have_gone_or_are_overdue(paper, slow_to_stop):
    first, job = (short(paper, group(name)) for name in "ab")
    paper.hold_termination(old := job.pod("worker-0"))
    paper.pass_time(10 + min(slow_to_stop, 30))
    if slow_to_stop < 30:
        paper.finish_termination(old)

    paper.pass_time(59)
    assert first.state == UNSCHEDULABLE
    paper.pass_time(1)
    assert first.state == YIELDED


def test_a_stream_of_new_jobs_does_not_keep_the_first_from_giving_way(paper):
    first = short(paper, group("a"))
    for number in range(4):
        short(paper, group(f"b{number}"))
        paper.pass_time(20)
    assert first.state == YIELDED


def test_a_first_job_that_holds_no_node_gives_way_and_keeps_its_pods(paper):
    first, job = short(paper, group("a"), count=0), short(paper, group("b"))
    pods = first.uids()
    paper.pass_time(70)
    assert (first.uids(), len(job.pods())) == (pods, 2)


# What the status says


def test_a_job_that_is_short_of_nodes_is_not_running(world):
    job = world.submit(pytorch_job(Master=1, Worker=1))
    world.run(job.pod("master-0"))
    assert job.state == ("Running", "Starting")

    world.leave_unscheduled(job.pod("worker-0"), FULL)
    assert job.state == UNSCHEDULABLE
    assert job.conditions == [("Running", "False"), ("Created", "True")]
    assert job.status.message == f"worker-0: {FULL}"

    world.run_all(job)
    assert job.state == ("Running", "Running")


@pytest.mark.parametrize("name", ["elastic", "a pool", "with enough pods"])
def test_a_job_that_can_work_with_fewer_pods_runs_and_says_what_it_lacks(paper, name):
    assert short(paper, NEVER_YIELD[name]).state == ("Running", "Unschedulable")


def test_a_job_in_another_namespace_is_not_named(paper):
    secret = short(paper, group("secret")).stored
    with paper.operator_down():
        paper.delete("JAXJob", "secret")
    # The store has one namespace, so the other job is only shown to the operator's index.
    secret["metadata"]["namespace"] = "another"
    stored = msgspec.json.decode(msgspec.json.encode(secret), type=StoredJob)
    paper.operator._jobs.contenders.job_changed("JAXJob", None, stored)

    job = short(paper, group("b", schedulingPolicy=AT_ONCE))
    assert job.status.message.endswith("waiting for a job in another namespace to get its nodes")


# Cost


def test_a_job_that_leaves_the_line_wakes_only_the_next(paper, monkeypatch):
    jobs = [short(paper, group(f"j{n:02}", schedulingPolicy=AT_ONCE)) for n in range(12)]
    reconciled, reconcile = set(), paper.operator._reconcile
    monkeypatch.setattr(paper.operator, "_reconcile", lambda k: reconciled.add(k) or reconcile(k))

    paper.run_all(jobs[0])
    assert reconciled == {ObjectKey("JAXJob", "paper", name) for name in ("j00", "j01")}
