"""Grouping ranks by their stacks, and choosing the odd one out."""

import msgspec
import pytest

from muster.api.stacks import Frame, ProcessStack, StackReply
from muster.model.stacks import frames
from muster.model.stacks.grouping import MOST_SHOWN, Grouping

PACKAGES = "/opt/conda/lib/python3.12/site-packages"
ALL_REDUCE = Frame(f"{PACKAGES}/torch/distributed/distributed_c10d.py", 2900, "all_reduce")
SLEEP = Frame("/usr/lib/python3.12/threading.py", 355, "wait")


def at(line, *inner, **fields):
    return [ProcessStack(frames=(*inner, Frame("train.py", line, "main")), **fields)]


WAITS, WORKS, NONE = at(40, ALL_REDUCE), at(31), []
STOPPED = [ProcessStack("Stopped")]


def grouped(pods, evaluator=None):
    grouping = Grouping()
    for index, processes in enumerate(pods):
        grouping.add(("Worker", index), processes)
    if evaluator:
        grouping.add(("Evaluator", 0), evaluator)
    return grouping.finish(bystanders={"Evaluator"})


@pytest.mark.parametrize(
    ("pods", "odd", "summary"),
    [
        ([WAITS, WORKS], ["1"], "worker-1 stands at train.py:31 in main, while 1 other rank waits"),
        ([WAITS, WORKS, WORKS], ["1-2"], "2 ranks of worker-1 and 1 more stand at train.py:31"),
        ([at(50), at(50), WORKS], ["2"], "worker-2 stands at train.py:31 in main, while 2 other"),
        ([WORKS, at(31, SLEEP)], [], "all 2 ranks stand at train.py:31 in main"),
        ([WORKS, at(50)], [], "no rank stands out: 1 rank stands at train.py:50 in main, and 1"),
        ([WAITS, WAITS, at(41, ALL_REDUCE)], [], "no rank stands out: 2 ranks wait at train.py:40"),
        ([WORKS, WAITS, STOPPED], ["2"], "worker-2 has been stopped by a signal, while"),
        ([WAITS, NONE], ["1"], "worker-1 has no Python process to ask, while"),
        ([WORKS], ["0"], "worker-0 stands at train.py:31 in main"),
        ([NONE, NONE], [], "no stack could be read"),
        ([], [], "no stack could be read"),
    ],
)
def test_which_ranks_stand_out(pods, odd, summary):
    groups, said = grouped(pods, evaluator=at(7))
    assert [each.replicas["Worker"] for each in groups if each.stands_out] == odd
    assert said.startswith(summary)


def test_ranks_that_all_differ_fit_a_config_map_and_none_is_lost():
    deep = [Frame("f" * 200, 1, "g" * 80)] * 99
    groups, summary = grouped(at(line, *deep) for line in range(1000))
    assert (len(groups), sum(each.count for each in groups)) == (MOST_SHOWN + 1, 1000)
    assert len(msgspec.json.encode(groups)) < 500_000
    assert summary.startswith("no rank stands out")


@pytest.mark.parametrize(
    ("files", "own", "waits"),
    [
        (["/packages/torch/distributed/c10d_logger.py", "/examples/torch/train.py"], 1, True),
        ([f"{PACKAGES}/torch/autograd/graph.py", f"{PACKAGES}/lightning/loop.py", "a.py"], 2, True),
        ([SLEEP.file, f"{PACKAGES}/mine/data.py", "/opt/conda/bin/train"], 1, False),
        (["model.py", f"{PACKAGES}/torch/nn/parallel/distributed.py", "train.py"], 0, False),
        ([f"{PACKAGES}/torch/distributed/checkpoint/filesystem.py", "<frozen runpy>"], 0, False),
    ],
)
def test_which_frame_is_the_programs_own(files, own, waits):
    stack = [Frame(file, 1, "f") for file in files]
    assert (frames.location_in(stack), frames.waits_for_peers(stack)) == (stack[own], waits)


@pytest.mark.parametrize("file", ["\x1b[2J", "two\nlines", "line\n", "long" * 100])
def test_a_reply_has_only_short_printable_names(file):
    frame = {"file": file, "line": 1, "function": "f"}
    with pytest.raises(msgspec.ValidationError):
        msgspec.convert({"request": "a", "processes": [{"frames": [frame]}]}, StackReply)
