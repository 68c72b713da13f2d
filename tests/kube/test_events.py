"""Events are best effort, combined, and never in the way."""

import pytest

from muster.kube import events
from muster.kube.events import Recorder, Subject
from muster.kube.resources import PODS
from tests.support.proxy import Gate, refuse
from tests.support.waiting import until


@pytest.fixture
def recorder(proxied):
    return Recorder(proxied)


@pytest.fixture
def subject(namespace):
    return Subject(PODS, namespace, "a." * 126 + "a", "uid-1", "test-controller")


def told(api):
    return sorted((e["reason"], e["type"], e["count"], e["message"]) for e in api.list("Event"))


async def test_a_burst_becomes_one_event_for_each_reason(recorder, subject, api, proxy, spawn):
    for number in range(100):
        recorder.record(subject, "Created", f"pod {number}")
    recorder.record(subject, "Refused", "x" * 5000, warning=True)
    spawn(recorder.run())
    await until(lambda: len(told(api)) == 2)
    assert told(api) == [
        ("Created", "Normal", 100, "pod 0; pod 1; pod 2; pod 3; pod 4; and 95 more"),
        ("Refused", "Warning", 1, "x" * events.LONGEST_MESSAGE),
    ]
    assert len(proxy.exchanges) == 2
    event = api.list("Event")[0]
    assert (event["involvedObject"]["uid"], event["source"]["component"]) == (
        subject.uid,
        subject.source,
    )


async def test_a_repeat_raises_the_count(recorder, subject, api):
    for message in ("first", "second"):
        recorder.record(subject, "Tried", message)
        recorder.record(subject, "Tried", message)
        await recorder.flush()
    assert told(api) == [("Tried", "Normal", 4, "second")]


async def test_a_repeat_of_an_event_that_has_expired_is_a_new_one(recorder, subject, api):
    recorder.record(subject, "Tried", "first")
    await recorder.flush()
    api.delete("Event", api.list("Event")[0]["metadata"]["name"])
    recorder.record(subject, "Tried", "second")
    await recorder.flush()
    assert told(api) == [("Tried", "Normal", 1, "second")]


async def test_one_that_is_refused_is_dropped_and_the_next_is_sent(recorder, subject, api, proxy):
    proxy.inject("post", refuse(500))
    recorder.record(subject, "Lost", "m")
    recorder.record(subject, "Kept", "m")
    await recorder.flush()
    await recorder.flush()
    assert told(api) == [("Kept", "Normal", 1, "m")]


async def test_a_slow_server_costs_a_bounded_backlog(
    recorder, subject, api, proxy, spawn, monkeypatch
):
    monkeypatch.setattr(events, "MOST_PENDING", 2)
    proxy.inject("post", (gate := Gate()).before)
    recorder.record(subject, "A", "m")
    flushing = spawn(recorder.flush())
    await gate.reached.wait()
    for reason in "BCDB":
        recorder.record(subject, reason, "m")
    gate.open()
    await flushing
    await recorder.flush()
    assert [(reason, count) for reason, _, count, _ in told(api)] == [("A", 1), ("B", 2), ("C", 1)]
