"""Generated stories of supervised jobs, and a crash after each write. See docs/simulator.md."""

from collections import Counter
from dataclasses import replace

import hypothesis
import pytest

from tests.simulation.examples import trainer
from tests.simulation.outcomes import simulate_and_compare
from tests.simulation.simulation import simulate
from tests.simulation.supervised.simulation import SupervisedSimulation, SupervisedStory
from tests.simulation.supervised.stories import supervised, supervised_stories
from tests.simulation.test_simulation import SEED, STORIES


@pytest.mark.timeout(300 + 2 * STORIES)
@pytest.mark.parametrize("wild", [False, True], ids=["scripted", "wild"])
def test_the_invariants_hold_in_generated_stories_with_supervisors(wild):
    """A scripted job must also end as it does with no faults and no supervisor."""
    tally, tell = Counter(), simulate if wild else simulate_and_compare

    @hypothesis.seed(SEED)
    @hypothesis.settings(
        max_examples=STORIES // 2, suppress_health_check=list(hypothesis.HealthCheck)
    )
    @hypothesis.given(supervised_stories(wild))
    def check(story):
        sim = tell(story, simulation=SupervisedSimulation)
        pods, runs = len(sim.nodes.containers), len(sim.auditor.runs)
        tally.update(stories=1, pods=pods, commands=runs, **{"in place": sim.nodes.starts_in_place})
        tally.update(sim.operators.tally + sim.channel.tally)

    check()
    print(dict(tally))
    assert tally["in place"]


def test_a_crash_after_any_write_of_a_restart_in_place_changes_no_outcome():
    job = supervised(trainer("exit 137", "evict", restartScope="Group"))
    story = SupervisedStory([job])
    without = simulate(story.undisturbed())
    calm = simulate_and_compare(story, without, SupervisedSimulation)
    assert len(calm.auditor.pods) == 3
    for writes in range(calm.operators.tally["writes"]):
        crashing = replace(story, faults=[(writes, "crash")])
        sim = simulate_and_compare(crashing, without, SupervisedSimulation)
        assert len(sim.auditor.pods) == 3
