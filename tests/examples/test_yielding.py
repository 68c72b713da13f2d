"""Jobs that each fit alone but not together, with the real scheduler and real processes."""

import os

from tests.support.command import muster, write
from tests.support.ranks import meeting, ran_in_turn


def test_muster_run_lets_three_jobs_that_arrive_together_run_in_turn(tmp_path):
    millicores = 300 * len(os.sched_getaffinity(0))
    jobs = [meeting(name, millicores, 1) for name in "abc"]
    run = muster("run", write(tmp_path / "jobs.yaml", *jobs), cwd=tmp_path)

    assert run.status == 0
    assert ran_in_turn(run.lines_of(f"{name}-worker-0") for name in "abc")
    assert "retries" not in run.summary
