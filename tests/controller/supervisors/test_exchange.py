"""Which reports cause a reconcile, and how soon."""

import asyncio
from types import SimpleNamespace

import pytest

from muster.api.supervision import Exit, Order, Report
from muster.controller.cache.job_cache import JobCache
from muster.controller.reconciler import ObjectKey
from muster.controller.supervisors.exchange import Exchange

KEY = ObjectKey("TFJob", "n", "j")
PODS = [f"pod-{n}" for n in range(1000)]
STOPPED = Report(0, "stopped", 1, Exit(1, 2))


@pytest.fixture
def delays():
    return []


@pytest.fixture
def exchange(delays):
    job_cache = JobCache()
    cache = SimpleNamespace(job_cache=lambda _: job_cache)
    return Exchange(cache, lambda _: delays.append("usual"), lambda _, after: delays.append(after))


@pytest.mark.parametrize(
    ("order", "report"), [(Order(0, "stop"), STOPPED), (Order(1, "run"), Report(1, "running"))]
)
def test_confirmations_are_gathered_until_the_last_one(exchange, delays, order, report):
    exchange.report(KEY, PODS[0], report)
    exchange.give(KEY, dict.fromkeys(PODS, order))
    for uid in PODS + PODS:
        exchange.report(KEY, uid, report)
    assert delays == ["usual", *[1] * 998, 0]


def test_a_failure_does_not_wait_for_the_others_and_an_older_report_is_ignored(exchange, delays):
    exchange.give(KEY, dict.fromkeys(PODS, Order(0, "run")))
    exchange.report(KEY, PODS[0], STOPPED)
    exchange.report(KEY, PODS[0], Report(0, "running"))
    assert delays == ["usual"]
    assert exchange.observe(KEY).reports == {PODS[0]: STOPPED}


def test_a_supervisor_whose_command_has_exited_is_not_asked_for_stacks_again(exchange):
    """It sends none, so each poll would end at once, until the pod is over its rate limit."""

    async def story():
        asking = asyncio.create_task(exchange.questions.ask(PODS[:1], lambda *_: None, 1, "id"))
        await asyncio.sleep(0)
        exchange.report(KEY, PODS[0], STOPPED)
        return exchange.questions.stacks_to_request(PODS[0], STOPPED), await asking

    assert asyncio.run(story()) == ("", set())
