"""Generated stories in which Kueue queues every job. See docs/simulator.md."""

import os
from collections import Counter
from dataclasses import replace

import hypothesis
import pytest
from hypothesis import strategies as st

from muster.model.kueue_gates import gated
from tests.simulation import stories
from tests.simulation.examples import step, trainer
from tests.simulation.queueing import QueuedSimulation, QueuedStory, size_of
from tests.simulation.simulation import simulate
from tests.simulation.stories import one_of, which
from tests.support.kueue.administrator import queued
from tests.support.kueue.setups import AS_SHIPPED, INTEGRATIONS_ON
from tests.support.kueue.stand_in.workloads import holds

STORIES = int(os.environ.get("MUSTER_SIMULATION_STORIES", "40"))
SEED = int(os.environ.get("MUSTER_SIMULATION_SEED", "0"))
each_setup = pytest.mark.parametrize(
    "setup", [AS_SHIPPED, INTEGRATIONS_ON], ids=["as-shipped", "integrations-on"]
)

seconds = one_of(10, 0.1, 3, 30)
KUEUE_STEPS = [
    *[stories.step("preempt", one_of(1, 2, 3), seconds)] * 3,
    *[stories.step("lag_workloads", one_of(3, 10, 35), st.booleans())] * 2,
    stories.step("delay_workloads", one_of(0.5, 3, 10, 30)),
    stories.step("deactivate", which, seconds),
    stories.step("delete_workload", which),
    stories.step("drain", seconds),
    stories.step("stop_kueue", seconds),
    stories.step("switch_integrations"),
]


@st.composite
def queued_stories(draw, setup):
    """A wild story, in a queue that holds its largest job and little more."""
    story, manifests, sizes = draw(stories.stories(wild=True)), [], []
    for manifest in story.manifests:
        spec = manifest["spec"]
        sizes += map(size_of, spec.get("jobTemplates") or [spec.get("jobTemplate", manifest)])
        manifest = queued(manifest, priority=draw(one_of(None, None, "high")))
        manifests.append(gated(manifest, has_kueue=True) if draw(st.booleans()) else manifest)
    steps = list(story.steps)
    for added in draw(st.lists(st.sampled_from(KUEUE_STEPS).flatmap(lambda s: s), max_size=8)):
        steps.insert(draw(st.integers(0, min(len(steps), 6))), added)
    quota, has_check = max(sizes) + draw(one_of(0, 1)), draw(one_of(False, False, True))
    disturbances = story.faults, story.delays, story.seed
    return QueuedStory(manifests, steps, *disturbances, setup, quota, has_check)


@pytest.mark.timeout(300 + 2 * STORIES)
@each_setup
def test_the_invariants_hold_in_generated_stories(setup):
    tally = Counter()

    @hypothesis.seed(SEED)
    @hypothesis.settings(max_examples=STORIES, suppress_health_check=list(hypothesis.HealthCheck))
    @hypothesis.given(queued_stories(setup))
    def check(story):
        sim = simulate(story, QueuedSimulation)
        tally.update(stories=1, jobs=len(sim.auditor.jobs), pods=len(sim.auditor.pods))
        tally.update(sim.operators.tally, evictions=evictions(sim))

    check()
    print(dict(tally))
    assert tally["evictions"]


def evictions(sim):
    changes = (each for each in sim.store.history if each.kind == "Workload" and each.old)
    return sum(holds(each.latest, "Evicted") and not holds(each.old, "Evicted") for each in changes)


@each_setup
def test_a_crash_after_any_write_leaves_a_preempted_chain_to_succeed_at_no_charge(setup):
    jobs = [queued(step("next", "j")), queued(trainer(backoffLimit=0))]
    story = QueuedStory(jobs, [(2, "preempt", 2, 5)], setup=setup)
    calm = simulate(story, QueuedSimulation)
    assert evictions(calm) == 1

    for writes in range(calm.operators.tally["writes"]):
        sim = simulate(replace(story, faults=[(writes, "crash")]), QueuedSimulation)
        outcomes = [(job.result, job.counted) for job in sim.auditor.jobs.values()]
        assert outcomes == [("Succeeded", 0)] * 2
