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
from muster.plan.state.transitions import TRANSITIONS, Trigger
from tests.support.jobs import jax_job, read

NOW = datetime(2030, 1, 1, tzinfo=UTC)
CRASH = Failure(pod="j-worker-0", role="Worker", index=0, reason="Error", time=NOW)
FIRE = {
    Trigger.RUN: lambda state: state.run(),
    Trigger.RETRY: lambda state: state.retry("why"),
    Trigger.RESTART_ALL: lambda state: state.restart_all([], "why"),
    Trigger.STOP_GROUP: lambda state: state.stop_group(CRASH, "why"),
    Trigger.GROUP_STOPPED: lambda state: state.group_stopped([], "why"),
    Trigger.SUSPEND: lambda state: state.suspend(),
    Trigger.RESUME: lambda state: state.resume([]),
    Trigger.SUCCEED: lambda state: state.succeed(Reason.COMPLETED, "why"),
    Trigger.FAIL: lambda state: state.fail(Reason.DEADLINE_EXCEEDED, "why"),
}


def draft_after(triggers):
    draft = Draft(read(jax_job(Worker=1)), Observed(), NOW)
    draft.state.create()
    for trigger in triggers:
        draft.status.start_time = NOW
        FIRE[trigger](draft.state)
    return draft


def paths(longest):
    """Every sequence of triggers that the table allows, with the phase that it leads to."""
    found = [((), Phase.PENDING)]
    for triggers, phase in found:
        if len(triggers) < longest:
            found += [((*triggers, each), to) for each, to in TRANSITIONS[phase].items()]
    return found


def test_each_trigger_leads_to_the_phase_that_the_table_gives():
    assert {phase for _, phase in paths(4)} == set(Phase)
    for triggers, phase in paths(4):
        draft = draft_after(triggers)
        assert draft.phase is phase, triggers
        assert draft.status.conditions[-1].status == "True", triggers


def test_a_trigger_that_the_table_lacks_is_refused():
    for triggers, phase in paths(2):
        for trigger in set(Trigger) - TRANSITIONS[phase].keys():
            with pytest.raises(KeyError):
                draft_after([*triggers, trigger])


def test_the_diagram_in_the_manual_has_the_same_transitions():
    page = (Path(__file__).parents[3] / "docs/architecture.md").read_text()
    boxes = {"Active": ["Pending", "Running", "Restarting"]}
    boxes["Unfinished"] = [*boxes["Active"], "Stopping", "Suspended"]
    drawn = {
        (Phase(source), Trigger[trigger], Phase(target))
        for box, target, triggers in re.findall(r"(\w+) --> (\w+): (.+)", page)
        for source in boxes.get(box, [box])
        for trigger in triggers.split(", ")
    }
    table = {(phase, *move) for phase, row in TRANSITIONS.items() for move in row.items()}
    assert drawn == table
