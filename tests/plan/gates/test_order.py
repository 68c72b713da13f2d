"""A new gate needs nothing but its function and its line in the list."""

import pytest

from muster.api.reasons import Reason
from muster.plan.gates import order
from muster.plan.gates.gate import Stage, Wait
from tests.support.jobs import after, pytorch_job


@pytest.fixture
def add_gate(monkeypatch):
    def add(stage, check):
        monkeypatch.setattr(order, "GATES", [*order.GATES, (stage, check)])

    return add


def closed_while_annotated(draft):
    closed = "closed" in draft.job.metadata.annotations
    return Wait(Reason.WAITING_FOR_QUOTA, "the gate is closed") if closed else None


def annotated(manifest):
    manifest["metadata"]["annotations"] = {"closed": "yes"}
    return manifest


@pytest.mark.parametrize(
    ("stage", "services", "clock_runs"),
    [
        (Stage.ANY_CHANGE, [], False),
        (Stage.EXTRA_OBJECTS, [], False),
        (Stage.SERVICES, [], False),
        (Stage.PODS, ["master-0", "worker-0"], False),
        (Stage.CREATE_CALLS, [], True),
    ],
)
def test_a_gate_holds_back_its_stage_and_says_why(paper, add_gate, stage, services, clock_runs):
    add_gate(stage, closed_while_annotated)
    job = paper.submit(annotated(pytorch_job(Master=1, Worker=1)))
    assert (job.pods(), job.services()) == ([], services)
    assert (job.status.reason, job.status.message) == ("WaitingForQuota", "the gate is closed")
    assert bool(job.status.start_time) == clock_runs

    paper.patch(job.kind, job.name, {"metadata": {"annotations": {"closed": None}}})
    paper.settle()
    assert job.pods() == ["master-0", "worker-0"]
    assert job.status.reason == "Starting"


def test_a_gate_can_hold_back_one_role(paper, add_gate):
    add_gate(Stage.PODS, lambda _: Wait(Reason.STARTING, "not yet", only_roles=["Worker"]))
    job = paper.submit(pytorch_job(Master=1, Worker=1))
    assert job.pods() == ["master-0"]
    assert (job.status.reason, job.status.message) == ("Starting", "not yet")


def test_the_first_closed_gate_gives_the_reason(paper, add_gate):
    add_gate(Stage.ANY_CHANGE, closed_while_annotated)
    job = paper.submit(annotated(after("b", "a")))
    assert job.status.reason == "WaitingForDependency"


@pytest.mark.parametrize("stage", Stage)
def test_a_wait_that_is_part_of_a_normal_start_is_explained_too(paper, add_gate, stage):
    add_gate(stage, lambda _: Wait(Reason.STARTING, "not yet"))
    job = paper.submit(pytorch_job(Master=1))
    assert (job.pods(), job.status.reason, job.status.message) == ([], "Starting", "not yet")
