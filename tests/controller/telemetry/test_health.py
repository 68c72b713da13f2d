"""When the liveness check fails, and when it does not."""

import asyncio
from contextvars import Context
from types import SimpleNamespace

import pytest

from muster.controller.dependencies.watches import WatchScope, find_dead_watch
from muster.controller.options import KindName
from muster.controller.reconciler import ObjectKey
from muster.controller.telemetry.health import STUCK_SECONDS, Health
from muster.kube.queue import WorkQueue
from tests.support.jobs import tf_job

KEY = ObjectKey("TFJob", "team", "j")
TOO_LONG = range(STUCK_SECONDS // 60 + 1)

HANGING = """
import asyncio
from muster.cli.main import main
from muster.controller.reconcilers import job
from muster.controller.telemetry import health

health.STUCK_SECONDS = 0
job.JobReconciler.reconcile = lambda *_: asyncio.Event().wait()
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
    return Health(queue)


def answer_another_task(health):
    Context().run(health.request_answered)


def test_a_reconcile_is_stuck_if_the_server_answers_only_others(health, clock):
    with health.reconciling(KEY):
        for _ in TOO_LONG:
            assert health.problem() is None
            clock.now += 60
            answer_another_task(health)
        assert health.problem() == "the pass over TFJob team/j makes no progress"
    assert health.problem() is None


def test_a_long_reconcile_that_gets_responses_is_healthy_and_so_is_the_queue(health, queue, clock):
    health.expect_reconciles()
    queue.add(KEY._replace(name="next"))
    with health.reconciling(KEY):
        for _ in TOO_LONG:
            clock.now += 60
            health.request_answered()
        assert health.problem() is None
    assert health.problem() is None


def test_a_server_that_is_unreachable_or_just_back_makes_no_reconcile_stuck(health, clock):
    with health.reconciling(KEY):
        clock.now += 10 * STUCK_SECONDS
        assert health.problem() is None
        answer_another_task(health)
        assert health.problem() is None


def test_a_queue_that_stands_still_is_stuck_only_on_a_leader_with_work(health, queue, clock):
    queue.add(KEY)
    clock.now += 10 * STUCK_SECONDS
    assert health.problem() is None
    health.expect_reconciles()
    assert health.problem() is None

    clock.now += STUCK_SECONDS + 1
    assert health.problem() == "jobs are due, and no pass begins"
    queue.keep_only([])
    assert health.problem() is None


async def test_a_watch_on_dependencies_must_not_die(queue):
    scope = WatchScope("", "team", KindName("batch", "Job"))
    watch = SimpleNamespace(task=asyncio.Future())
    health = Health(queue, lambda: find_dead_watch({scope: watch}))
    assert health.problem() is None
    watch.task.set_result(None)
    assert health.problem() == "the watch on Job dependencies has died"


def test_the_probe_of_a_stuck_process_fails_and_says_why(start_proxied, proxy, api, background):
    async def renew_watches():
        proxy.cut_watches()

    with start_proxied(start=("-c", HANGING)) as operator:
        operator.until_ready()
        assert operator.get("/healthz") == (200, "ok")
        api.create(tf_job(Worker=1))
        operator.until(lambda: operator.metric("workqueue_queue_duration_seconds_count"))
        background(renew_watches())
        problem = f"the pass over TFJob {api.namespace}/j makes no progress"
        operator.until(lambda: operator.get("/healthz") == (503, problem))
        operator.logged(f"wedged: {problem}")
