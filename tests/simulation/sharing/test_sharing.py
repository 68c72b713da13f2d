"""Jobs that yield or take turns, under crashes and stale views. See docs/simulator.md."""

from collections import Counter
from dataclasses import replace

import hypothesis
import pytest

from tests.simulation.sharing import examples
from tests.simulation.sharing.scheduler import Node
from tests.simulation.sharing.simulation import CrowdedStory, simulate_sharing
from tests.simulation.sharing.stories import concurrency_stories, crowded_stories, gang
from tests.simulation.test_simulation import SEED, STORIES
from tests.support.store import name_of


@pytest.mark.timeout(300 + 4 * STORIES)
@pytest.mark.parametrize(
    ("stories", "count"),
    [(crowded_stories, "yields"), (concurrency_stories, "waits")],
    ids=["yielding", "concurrency"],
)
def test_the_invariants_of_sharing_hold_in_generated_stories(stories, count):
    tally = Counter()

    @hypothesis.seed(SEED)
    @hypothesis.settings(
        max_examples=STORIES // 2, suppress_health_check=list(hypothesis.HealthCheck)
    )
    @hypothesis.given(stories())
    def check(story):
        sim = simulate_sharing(story)
        tally.update(stories=1, jobs=len(sim.auditor.jobs), pods=len(sim.auditor.pods))
        tally.update(sim.operators.tally, **{count: getattr(sim.auditor, count)})

    check()
    print(dict(tally))
    assert tally[count], "no story put the rule to the test"


@pytest.mark.parametrize("story", [examples.DEADLOCK, examples.TURNS], ids=["yielding", "turns"])
def test_jobs_share_the_cluster_with_a_crash_after_any_write(story):
    for writes in range(simulate_sharing(story).operators.tally["writes"]):
        sim = simulate_sharing(replace(story, faults=[(writes, "crash")]))
        results = {(job.result, job.counted) for job in sim.auditor.jobs.values()}
        assert results == {("Succeeded", 0)}


def test_a_wide_job_is_not_starved_by_a_stream_of_narrow_ones():
    narrow = [(6 * n, gang(f"narrow-{n:02}", 2, work_seconds=10)) for n in range(20)]
    arrivals = [(8, gang("wide", 5)), *narrow]
    sim = simulate_sharing(CrowdedStory([], nodes=[Node(5)], arrivals=arrivals))

    jobs = {name_of(job.latest): job for job in sim.auditor.jobs.values()}
    last_arrival = jobs["narrow-19"].latest["metadata"]["creationTimestamp"]
    assert jobs["wide"].status["completionTime"] < last_arrival
