"""The simulator must notice when a safeguard of restarts in place is taken away."""

import pytest

from muster.plan import supervisors
from muster.plan.failures import in_place, retries
from muster.plan.state.members import Member
from tests.simulation.invariants import BrokenInvariantError
from tests.simulation.kubelet import Program
from tests.simulation.simulation import simulate
from tests.simulation.stories import running
from tests.simulation.supervised.simulation import SupervisedSimulation, SupervisedStory
from tests.simulation.supervised.stories import supervised
from tests.support.jobs import pytorch_job, role


def take_any_report_for_a_stop(patch):
    patch.setattr(in_place, "has_stopped", lambda member: member.report is not None)


def take_an_ordered_exit_for_the_commands_own(patch):
    patch.setattr(Member, "exit_was_ordered", False)


def charge_twice(patch):
    charge = retries.charge
    patch.setattr(retries, "charge", lambda *given: (charge(*given), charge(*given)))


def charge_nothing(patch):
    patch.setattr(retries, "charge", lambda *_: None)


def never_start_a_kept_pod(patch):
    patch.setattr(supervisors, "start_kept_pods", lambda *_: None)


def wait_for_ever_for_a_stop(patch):
    patch.setattr(in_place, "delete_pods_that_cannot_stop", lambda _: None)


def story(*steps, **program):
    marks = running(Program(2, ((1, "exit 137"),), together=True, **program))
    rank = role(1, "ExitCode", metadata=marks)
    job = pytorch_job(Master=rank, Worker=rank, restartScope="Group")
    return SupervisedStory([supervised(job)], steps)


CASES = {
    take_any_report_for_a_stop: ("attempts overlap", story(stop_seconds=8)),
    charge_twice: ("counted twice", story()),
    charge_nothing: ("retry not counted", story()),
    never_start_a_kept_pod: ("never ends", story()),
    wait_for_ever_for_a_stop: ("never ends", story((0, "cut_off", None, 10**6))),
    take_an_ordered_exit_for_the_commands_own: (
        "success from nothing",
        story(saves_work=True, stop_seconds=0.05),
    ),
}


@pytest.mark.parametrize("sabotage", CASES, ids=lambda each: each.__name__)
def test_a_supervised_story_that_passes_fails_without_its_safeguard(sabotage, monkeypatch):
    invariant, told = CASES[sabotage]
    simulate(told, SupervisedSimulation)

    sabotage(monkeypatch)
    with pytest.raises(BrokenInvariantError, match=f"^{invariant}: "):
        simulate(told, SupervisedSimulation)
