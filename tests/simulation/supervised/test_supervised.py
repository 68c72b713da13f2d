"""Generated stories of supervised jobs, and a crash after each write. See docs/simulator.md."""

from collections import Counter
from dataclasses import replace

import hypothesis
import pytest

from tests.simulation.examples import trainer
from tests.simulation.kubelet import Program
from tests.simulation.simulation import simulate
from tests.simulation.stories import running
from tests.simulation.supervised.simulation import (
    SupervisedSimulation,
    SupervisedStory,
    simulate_and_compare,
)
from tests.simulation.supervised.stories import supervised, supervised_stories
from tests.simulation.test_simulation import SEED, STORIES
from tests.support.jobs import mpi_job, role


@pytest.mark.timeout(300 + 2 * STORIES)
@pytest.mark.parametrize("wild", [False, True], ids=["scripted", "wild"])
def test_the_invariants_hold_in_generated_stories_with_supervisors(wild):
    tally = Counter()

    @hypothesis.seed(SEED)
    @hypothesis.settings(
        max_examples=STORIES // 2, suppress_health_check=list(hypothesis.HealthCheck)
    )
    @hypothesis.given(supervised_stories(wild))
    def check(story):
        sim = simulate(story, SupervisedSimulation) if wild else simulate_and_compare(story)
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
    calm = simulate_and_compare(story, without)
    assert len(calm.auditor.pods) == 3
    for writes in range(calm.operators.tally["writes"]):
        crashing = replace(story, faults=[(writes, "crash")])
        sim = simulate_and_compare(crashing, without)
        assert len(sim.auditor.pods) == 3


def test_a_pod_that_muster_deletes_before_it_is_seen_to_run_is_not_taken_for_the_cause():
    """The cache shows worker-1 without a node when worker-0 reports its crash."""
    job = supervised(trainer("exit 137", restartScope="Group"))
    story = SupervisedStory([job], [(0.25, "cut_off", 1, 20)], delays=[(10,)])
    [record] = simulate(story, SupervisedSimulation).auditor.jobs.values()
    assert (record.status.get("retries"), record.status.get("disruptions", 0)) == (1, 0)


def test_a_crash_that_is_reported_before_a_peer_is_seen_to_run_is_charged():
    """The launcher's new pod is running, but the cache does not show that yet."""
    program = Program(2, ((0, "evict"), (1, "exit 137")), together=True)
    rank = role(1, "ExitCode", metadata=running(program))
    job = supervised(mpi_job(Launcher=rank, Worker=rank, restartScope="Group"))
    sim = simulate_and_compare(SupervisedStory([job], delays=[(10,)]))
    [record] = sim.auditor.jobs.values()
    assert (record.status["retries"], record.status["disruptions"]) == (1, 1)
