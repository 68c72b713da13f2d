"""What counts as wedged, and what does not."""

import asyncio
from contextvars import Context
from types import SimpleNamespace

import pytest

from muster.controller.dependencies.watches import Place
from muster.controller.keys import JobKey
from muster.controller.options import KindName
from muster.controller.telemetry.health import WEDGED_SECONDS, Health
from muster.kube.queue import WorkQueue
from tests.support.jobs import tf_job

KEY = JobKey("TFJob", "team", "j")
TOO_LONG = range(WEDGED_SECONDS // 60 + 1)

HANGING = """
import asyncio
from muster.cli.main import main
from muster.controller.reconcilers import job
from muster.controller.telemetry import health

health.WEDGED_SECONDS = 0
job.Passes.run = lambda *_: asyncio.Event().wait()
main()
"""


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0, monotonic=lambda: clock.now)
    monkeypatch.setattr("muster.controller.telemetry.health.time", clock)
    monkeypatch.setattr("muster.kube.queue.time", clock)
    return clock


@pytest.fixture
def queue():
    return WorkQueue()


@pytest.fixture
def health(clock, queue):
    return Health(queue, {})


def answer_another_task(health):
    Context().run(health.request_answered)


def test_a_pass_is_wedged_if_the_server_answers_only_others(health, clock):
    with health.passing(KEY):
        for _ in TOO_LONG:
            assert health.complaint() is None
            clock.now += 60
            answer_another_task(health)
        assert health.complaint() == "the pass over TFJob team/j makes no progress"
    assert health.complaint() is None


def test_a_long_pass_that_gets_answers_is_not_and_nor_is_the_queue_behind_it(health, queue, clock):
    health.expect_passes()
    queue.add(KEY._replace(name="next"))
    with health.passing(KEY):
        for _ in TOO_LONG:
            clock.now += 60
            health.request_answered()
        assert health.complaint() is None
    assert health.complaint() is None


def test_a_server_that_is_away_or_just_back_wedges_no_pass(health, clock):
    with health.passing(KEY):
        clock.now += 10 * WEDGED_SECONDS
        assert health.complaint() is None
        answer_another_task(health)
        assert health.complaint() is None


def test_a_queue_that_stands_still_is_wedged_only_on_a_leader_with_work(health, queue, clock):
    queue.add(KEY)
    clock.now += 10 * WEDGED_SECONDS
    assert health.complaint() is None
    health.expect_passes()
    assert health.complaint() is None

    clock.now += WEDGED_SECONDS + 1
    assert health.complaint() == "jobs are due, and no pass begins"
    queue.keep_only([])
    assert health.complaint() is None


async def test_a_watch_on_dependencies_must_not_die(queue):
    lookout = SimpleNamespace(task=asyncio.Future())
    health = Health(queue, {Place("", "team", KindName("batch", "Job")): lookout})
    assert health.complaint() is None
    lookout.task.set_result(None)
    assert health.complaint() == "the watch on Job dependencies has died"


def test_the_probe_of_a_wedged_process_fails_and_says_why(start_proxied, proxy, api, background):
    async def renew_watches():
        proxy.cut_watches()

    with start_proxied(start=("-c", HANGING)) as operator:
        operator.until_ready()
        assert operator.get("/healthz") == (200, "ok")
        api.create(tf_job(Worker=1))
        operator.until(lambda: operator.metric("workqueue_queue_duration_seconds_count"))
        background(renew_watches())
        complaint = f"the pass over TFJob {api.namespace}/j makes no progress"
        operator.until(lambda: operator.get("/healthz") == (503, complaint))
        operator.logged(f"wedged: {complaint}")
