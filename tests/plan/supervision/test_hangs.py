"""Stalls of supervised jobs, and requests for their stacks."""

import asyncio
from datetime import timedelta

import msgspec
import pytest

from muster.api import labels
from muster.api.stacks import ASKED_KEY, STALL_KEY, Frame, ProcessStack, Stacks
from muster.api.supervision import Order
from muster.cli.output.stacks_page import render
from tests.plan.supervision.jobs import all_at, charges, running, trainer, trains
from tests.support.paper import OperatorCrashError

C10D = "/usr/lib/python3/dist-packages/torch/distributed/distributed_c10d.py"
WAITS = (Frame(C10D, 2900, "all_reduce"), Frame("/app/train.py", 40, "main"))
LOADS = (Frame("/usr/lib/python3.11/queue.py", 171, "get"), Frame("/app/train.py", 31, "load"))
AVOID = [{"reasons": ["Stalled"], "action": "Retry", "avoidNode": True}]


def stand(world, job, stacks, **answers):
    """Each pod has one rank, and has just shown its last sign of life."""
    for rank, (name, frames) in enumerate(zip(job.pods(), stacks, strict=True)):
        process = ProcessStack(ranks=(rank,), frames=frames)
        world.answers(job.pod(name), alive_at=world.now(), processes=[process], **answers)


def saved(world, key):
    stored = world.get("ConfigMap", "j-pytorchjob-stacks") or {"data": {}}
    return key in stored["data"] and msgspec.json.decode(stored["data"][key], type=Stacks)


def ask(world, job, request):
    world.patch(job.kind, job.name, {"metadata": {"annotations": {labels.STACKS: request}}})
    world.settle()


def test_output_that_the_log_does_not_show_keeps_a_job_alive(world):
    job = running(world, stallTimeoutSeconds=60)
    stand(world, job, [WAITS] * 3)
    world.answers(job.pod("worker-1"), alive_at=world.now() + timedelta(seconds=600))
    world.pass_time(659)
    assert (job.status.failures, saved(world, STALL_KEY)) == ([], False)
    world.pass_time(1)
    assert job.status.failures[0].detail.endswith("no replica has printed anything for 60 s")


@pytest.mark.parametrize("one_has_matched", [False, True])
def test_a_stall_says_if_the_pattern_has_matched_in_no_pod(world, one_has_matched):
    job = running(world, stallTimeoutSeconds=60)
    stand(world, job, [WAITS] * 3, counts_steps=True, never_matched=True)
    if one_has_matched:
        world.answers(job.pod("master-0"), alive_at=world.now(), counts_steps=True)
    world.pass_time(60)
    assert ("has not matched any line" in job.status.failures[0].detail) != one_has_matched


def test_a_stall_names_the_odd_rank_although_the_logs_go_on(world):
    job = running(world, stallTimeoutSeconds=60, failureRules=AVOID)
    world.last_line = world.now() + timedelta(days=1)
    stand(world, job, [WAITS, WAITS, LOADS], counts_steps=True)
    world.pass_time(60)

    [failure] = job.status.failures
    assert (failure.pod, failure.rank, failure.alike) == ("j-worker-1", 2, 0)
    assert failure.detail == (
        "worker-1 (rank 2) stands at app/train.py:31 in load (queue.py:171 in get), "
        "while 2 other ranks wait at app/train.py:40 in main; "
        "no replica has reported a new step for 60 s"
    )
    assert job.status.tracking.avoided_nodes == ["c"]
    odd, others = saved(world, STALL_KEY).groups
    assert (odd.stands_out, odd.frames, others.ranks) == (True, LOADS, "0-1")


def test_if_all_stand_on_one_line_no_node_is_blamed(world):
    job = running(world, stallTimeoutSeconds=60, failureRules=AVOID)
    stand(world, job, [WAITS] * 3)
    world.pass_time(60)

    [failure] = job.status.failures
    assert failure.detail.endswith("; all 3 ranks wait at app/train.py:40 in main")
    assert (failure.alike, failure.rank, job.status.tracking.avoided_nodes) == (2, None, [])
    assert world.commands(job) == all_at(1)


@pytest.mark.parametrize(
    ("changes", "ending"),
    [
        ({"Master": trains(1, "Never")}, "Failed"),
        ({"Master": trains(1, "OnFailure"), "Worker": trains(2, "Never")}, None),
        ({"failureRules": [{"roles": ["Worker"], "reasons": ["Stalled"], "action": "Fail"}]}, None),
    ],
)
def test_the_leading_role_decides_whichever_rank_is_named(world, changes, ending):
    job = running(world, stallTimeoutSeconds=60, **changes)
    stand(world, job, [WAITS, LOADS, WAITS])
    world.pass_time(60)
    assert (job.status.failures[0].pod, job.status.ending) == ("j-worker-0", ending)
    assert saved(world, STALL_KEY).groups[0].replicas == {"Worker": "0"}


def test_the_log_speaks_for_a_supervisor_that_does_not_answer(world):
    job = running(world, stallTimeoutSeconds=60)
    stand(world, job, [WAITS] * 3)
    world.cut_off(job.pod("worker-0"))
    world.last_lines["j-worker-0", "pytorch"] = world.now() + timedelta(seconds=100)
    world.pass_time(159)
    assert job.status.failures == []

    world.pass_time(1)
    assert job.status.failures[0].detail.startswith("worker-0 has a supervisor that does not")


def test_a_request_is_answered_once_and_disturbs_nothing(world):
    job = running(world)
    stand(world, job, [LOADS, WAITS, WAITS])
    before = job.status
    ask(world, job, "first")
    assert [each.ranks for each in saved(world, ASKED_KEY).groups] == ["0", "1-2"]
    assert labels.STACKS not in world.get(job.kind, job.name)["metadata"].get("annotations", {})

    stand(world, job, [WAITS] * 3)
    ask(world, job, "second")
    assert [each.ranks for each in saved(world, ASKED_KEY).groups] == ["0-2"]
    assert (job.status, world.commands(job)) == (before, all_at(0))


def test_a_thousand_ranks_read_as_three_groups(world):
    job = world.submit(trainer(Master=trains(), Worker=trains(124)))
    world.run_all(job)
    for name, pod in job.owned("Pod").items():
        first = 0 if name == "master-0" else 8 * (1 + int(name.removeprefix("worker-")))
        ranks = tuple(each for each in range(first, first + 8) if each not in (200, 613))
        processes = [ProcessStack(count=len(ranks), ranks=ranks, frames=WAITS)]
        processes += [ProcessStack(ranks=(200,), frames=LOADS)] * (first == 200)
        processes += [ProcessStack("InKernel", ranks=(613,))] * (first == 608)
        world.answers(pod, processes=processes)
    ask(world, job, "once")

    assert render(saved(world, ASKED_KEY)).split("\n\n")[1:] == [
        "1 rank, stands out (rank 613 in worker 75)\n"
        "    is stuck in the kernel, as in a driver or a mount",
        "1 rank (rank 200 in worker 24)\n    queue.py:171 in get\n  > app/train.py:31 in load",
        "998 ranks, waiting for peers (ranks 0-199,201-612,614-999 in master 0, worker 0-123)\n"
        "    torch/distributed/distributed_c10d.py:2900 in all_reduce\n"
        "  > app/train.py:40 in main",
    ]


def test_a_request_to_a_finished_job_is_only_removed(world):
    job = running(world, cleanPodPolicy="All")
    world.exit(job.pod("master-0"))
    ask(world, job, "late")
    assert labels.STACKS not in world.get(job.kind, job.name)["metadata"].get("annotations", {})
    assert (job.status.ending, saved(world, ASKED_KEY)) == ("Succeeded", False)


def die_while_collecting(operator):
    read = operator.stack_reads.read

    async def read_and_die(action):
        await read(action)
        await asyncio.sleep(1)
        raise OperatorCrashError

    operator.stack_reads.read = read_and_die


@pytest.mark.parametrize("when", ["it collects", "it saves", "it removes the request"])
def test_an_operator_that_restarts_answers_the_request_and_finds_the_stall(world, when):
    job = running(world, stallTimeoutSeconds=60)
    stand(world, job, [WAITS, LOADS, WAITS])

    if when == "it collects":
        die_while_collecting(world.operator)
    else:
        world.crash_after = 0 if when == "it saves" else 1
    first = world.operator
    ask(world, job, "once")
    assert world.operator is not first
    assert saved(world, ASKED_KEY).groups[0].ranks == "1"

    second = world.operator
    die_while_collecting(second)
    world.pass_time(60)
    assert world.operator is not second
    assert ([each.pod for each in job.status.failures], charges(job)) == (["j-worker-0"], (1, 0))


def test_without_captured_logs_stacks_are_saved_only_on_request(world):
    world.configure(capture_logs=False)
    job = running(world, stallTimeoutSeconds=60)
    stand(world, job, [WAITS, LOADS, WAITS])
    ask(world, job, "once")
    world.pass_time(60)
    assert "app/train.py:31" in job.status.failures[0].detail
    assert (saved(world, ASKED_KEY).request, saved(world, STALL_KEY)) == ("once", False)


def test_an_order_to_stop_says_whether_a_rank_has_failed(world):
    job = running(world)
    master = job.pod("master-0")
    world.hold_termination(master)
    world.evict(job.pod("worker-0"))
    assert world.supervisor(master).order == Order(0, "stop")

    world.finish_termination(master)
    world.run_all(job)
    world.until(lambda: world.commands(job) == all_at(1))
    master = job.pod("master-0")
    world.hold_termination(master)
    world.exit(job.pod("worker-1"), code=1)
    assert world.supervisor(master).order == Order(1, "stop", after_failure=True)
