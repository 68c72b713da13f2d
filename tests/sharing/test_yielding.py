"""Kueue can admit more than the nodes hold, so queued jobs may have to yield to each other too."""

import pytest

from tests.sharing.steps import charges, gets_pods, runs, succeeds, trainer, waits, waits_for_quota

YIELDS = {"restartScope": "Group", "schedulingPolicy": {"scheduleTimeoutSeconds": 0}}


def half_placed(world, name, **fields):
    job = world.submit(trainer(name, **YIELDS, **fields))
    placed, refused = gets_pods(job, 2)
    with world.one_step():
        world.run(placed)
        world.leave_unscheduled(refused, "no room")
    return job


@pytest.mark.parametrize("preempted", [False, True], ids=["kept", "preempted"])
def test_a_job_that_has_yielded_keeps_its_quota_until_kueue_takes_it(world, kueue, preempted):
    kueue.add_queue(cpu=4)
    high = kueue.add_priority("high", 9)
    first, job = half_placed(world, "a", priority=high), half_placed(world, "b")
    waits(job, "WaitingForCapacity")
    assert kueue.has_quota(job)

    if preempted:
        runs(world.submit(trainer("c", priority=high)), 2)
        waits_for_quota(job)
        assert job.status.tracking.capacity_wait is None

    succeeds(runs(first))
    succeeds(runs(job, 2))
    assert charges(job) == (0, 0, 0)
