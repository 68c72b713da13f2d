"""Two operators as real processes, one of which goes through a proxy that shows all it sends."""

import json
import signal
from functools import partial

import pytest

from muster.controller.options import LEASE_NAME
from muster.kube.resources import LEASES
from tests.support.jobs import scheduled_job, tf_job
from tests.support.operators import far_from_a_tick, make_a_tick_due
from tests.support.proxy import ALWAYS, Gate
from tests.support.world import name_of

LEADING = "leader_election_master_status"
SCHEDULES = ("--enable-scheme=scheduledjob", "--enable-scheme=batchjob")
# No lease runs out and nobody polls within a test, so only the watch can explain a hand-over.
PATIENT = (
    "--leader-elect-lease-duration=1h",
    "--leader-elect-renew-deadline=50m",
    "--leader-elect-retry-period=40m",
)
# A loaded machine may hold a process up for seconds, and that must not cost it the lease.
BRIEF = (
    "--leader-elect-lease-duration=6s",
    "--leader-elect-renew-deadline=5s",
    "--leader-elect-retry-period=200ms",
)


@pytest.fixture
def direct(start, namespace):
    flags = ["--enable-scheme=tfjob", "--leader-elect", f"--leader-election-namespace={namespace}"]
    return partial(start, *flags, *PATIENT)


@pytest.fixture
def proxied(start_proxied):
    return partial(start_proxied, "--leader-elect", *PATIENT)


def names(api, kind):
    return sorted(map(name_of, api.list(kind)))


def holder(api):
    return api.call(api.client.get(LEASES, api.namespace, LEASE_NAME))["spec"]["holderIdentity"]


def writes(proxy):
    return [each for each in proxy.exchanges if each.verb not in ("get", "list", "watch")]


async def let_through(gate):
    gate.open()


def test_only_the_leader_writes_and_a_stop_hands_over(direct, proxied, proxy, api):
    with direct() as leader:
        leader.logged("leading")
        first = holder(api)
        with proxied() as standby:
            standby.until_ready()
            api.create(tf_job("a", Worker=1))
            leader.until(lambda: api.list("Pod"))
            standby.until(lambda: standby.metric("workqueue_depth", name="tfjob-controller"))
            assert [each.metric(LEADING, name=LEASE_NAME) for each in (leader, standby)] == [1, 0]
            assert [each.metric("muster_leader") for each in (leader, standby)] == [1, 0]
            assert writes(proxy) == []

            assert leader.stop() == 0
            api.create(tf_job("b", Worker=1))
            standby.until(lambda: names(api, "Pod") == ["a-worker-0", "b-worker-0"])
            assert holder(api) not in ("", first)
            assert standby.stop() == 0
    assert holder(api) == ""


def test_a_standby_forgets_jobs_that_have_come_and_gone(direct, proxied, api):
    with direct() as leader:
        leader.logged("leading")
        with proxied("--resync-period=100ms") as standby:
            api.create(tf_job(Worker=1, suspend=True))
            standby.until(lambda: standby.metric("workqueue_depth") == 1)
            api.delete("TFJob", "j")
            standby.until(lambda: standby.metric("workqueue_depth") == 0)


def test_a_leader_that_loses_its_lease_exits_with_1(proxied, proxy, api):
    async def taken_by_another(exchange):
        response = await exchange.answer()
        lease = json.loads(response.body)
        lease["spec"]["holderIdentity"] = "another"
        response.body = json.dumps(lease).encode()
        return response

    with proxied("--leader-elect-retry-period=50ms") as operator:
        operator.logged("leading")
        proxy.inject("get", taken_by_another, ALWAYS, when=lambda each: "/leases/" in each.path)
        assert operator.exit_status() == 1
        assert operator.lines[-1] == f"muster: lost the lease {api.namespace}/{LEASE_NAME}"


def test_a_leader_that_was_frozen_at_a_tick_writes_nothing_when_it_wakes(
    direct, proxied, proxy, api, background
):
    """It has recorded the run, and would create the job next."""
    api.create(scheduled_job(schedule=far_from_a_tick()))
    gate = Gate()
    proxy.inject("put", gate.after, when=lambda each: b'"runs"' in each.body)
    with proxied(*SCHEDULES, *BRIEF) as leader:
        leader.logged("leading")
        make_a_tick_due(api)
        leader.until(gate.reached.is_set)
        leader.process.send_signal(signal.SIGSTOP)
        with direct(*SCHEDULES) as standby:
            standby.until(lambda: api.list("Pod"))
            before, successor = len(writes(proxy)), holder(api)

            background(let_through(gate))
            assert leader.stop(signal.SIGCONT) == 1
            # A renewal that was half sent may go on, only to be refused as out of date.
            assert all("/leases/" in each.path for each in writes(proxy)[before:])
            assert holder(api) == successor
    assert len(api.list("BatchJob")) == len(api.list("Pod")) == 1


def test_a_leader_that_is_cut_off_from_its_lease_abandons_its_reconcile(
    proxied, proxy, api, background
):
    gate = Gate()
    proxy.inject("put", gate.after, when=lambda each: each.path.endswith("/status"))
    with proxied(*BRIEF) as leader:
        api.create(tf_job(Worker=1))
        leader.until(gate.reached.is_set)
        proxy.inject("*", (cut := Gate()).before, ALWAYS, when=lambda each: "/leases" in each.path)
        leader.logged("stopping")

        background(let_through(gate))
        background(let_through(cut))
        assert leader.exit_status() == 1
    assert api.list("Pod") == []


def test_a_tick_runs_once_when_the_leader_stops_just_then(direct, proxied, proxy, api):
    api.create(scheduled_job(schedule=far_from_a_tick()))
    with direct(*SCHEDULES) as leader:
        leader.logged("leading")
        with proxied(*SCHEDULES) as standby:
            standby.until_ready()
            leader.process.send_signal(signal.SIGSTOP)  # So that both reach it together.
            make_a_tick_due(api)
            leader.process.terminate()
            assert writes(proxy) == []
            assert leader.stop(signal.SIGCONT) == 0

            standby.logged("leading")
            standby.until(lambda: api.get("ScheduledJob", "s")["status"].get("active"))
            standby.until(lambda: api.list("Pod"))
            assert standby.stop() == 0
    assert "/leases/" in writes(proxy)[0].path
    assert len(api.list("BatchJob")) == len(api.list("Pod")) == 1
