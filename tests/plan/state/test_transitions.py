"""The table of transitions is what really happens to a job's status."""

import re
from datetime import UTC, datetime
from pathlib import Path

import pytest

from muster.api.reasons import Reason
from muster.api.status import Failure
from muster.plan.draft import Draft
from muster.plan.observed import Observed
from muster.plan.state.phase import Phase
from muster.plan.state.transitions import TRANSITIONS, Transition
from tests.support.jobs import jax_job, read

NOW = datetime(2030, 1, 1, tzinfo=UTC)
CRASH = Failure(pod="j-worker-0", role="Worker", index=0, reason="Error", time=NOW)
FIRE = {
    Transition.RUN: lambda state: state.run(),
    Transition.WAIT_FOR_NODES: lambda state: state.wait_for_nodes(),
    Transition.RETRY: lambda state: state.retry("why"),
    Transition.RESTART_ALL: lambda state: state.restart_all([], "why"),
    Transition.STOP_GROUP: lambda state: state.stop_group(CRASH, "why"),
    Transition.GROUP_STOPPED: lambda state: state.group_stopped([], "why"),
    Transition.REQUEUE: lambda state: state.requeue([], "why"),
    Transition.SUSPEND: lambda state: state.suspend(),
    Transition.RESUME: lambda state: state.resume([]),
    Transition.SUCCEED: lambda state: state.succeed(Reason.COMPLETED, "why"),
    Transition.FAIL: lambda state: state.fail(Reason.DEADLINE_EXCEEDED, "why"),
}


def draft_after(transitions):
    draft = Draft(read(jax_job(Worker=1)), Observed(), NOW)
    draft.state.create()
    for transition in transitions:
        draft.status.start_time = NOW
        FIRE[transition](draft.state)
    return draft


def paths(longest):
    """Every sequence of transitions that the table allows, with the phase that it leads to."""
    found = [((), Phase.PENDING)]
    for transitions, phase in found:
        if len(transitions) < longest:
            found += [((*transitions, each), to) for each, to in TRANSITIONS[phase].items()]
    return found


def test_each_transition_leads_to_the_phase_that_the_table_gives():
    assert {phase for _, phase in paths(4)} == set(Phase)
    for transitions, phase in paths(4):
        draft = draft_after(transitions)
        assert draft.phase is phase, transitions
        assert draft.status.conditions[-1].status == "True", transitions


def test_a_transition_that_the_table_lacks_is_refused():
    for transitions, phase in paths(2):
        for transition in set(Transition) - TRANSITIONS[phase].keys():
            with pytest.raises(KeyError):
                draft_after([*transitions, transition])


def test_the_diagram_in_the_manual_has_the_same_transitions():
    page = (Path(__file__).parents[3] / "docs/architecture.md").read_text()
    boxes = {"Active": ["Pending", "Running", "Restarting"]}
    boxes["Unfinished"] = [*boxes["Active"], "Stopping", "Suspended"]
    drawn = {
        (Phase(source), Transition[transition], Phase(target))
        for box, target, transitions in re.findall(r"(\w+) --> (\w+): (.+)", page)
        for source in boxes.get(box, [box])
        for transition in transitions.split(", ")
    }
    table = {(phase, *move) for phase, row in TRANSITIONS.items() for move in row.items()}
    assert drawn == table
