"""What the supervisor finds in output that comes in given chunks."""

import time
from types import SimpleNamespace

import pytest

from muster.supervisor.progress import Progress
from muster.supervisor.signs_of_life import SignsOfLife

NOISE = [b"waiting for the next step %d\n" % n for n in range(300)]


def following(pattern):
    progress = Progress(SimpleNamespace(progress_pattern=pattern, token_file=""), lambda: None)
    progress.begin(0, {b"KUBEFLOW_TRAINER_SERVER_URL": b""})
    return progress


def step_after(progress, *chunks):
    for chunk in chunks:
        progress.lines.add(1, chunk)
    progress.look(is_last=True)
    return progress.fields().get("progress", {}).get("step")


@pytest.mark.parametrize("flags", ["", "(?i)"])
@pytest.mark.parametrize("flood", [NOISE, [b"".join(NOISE)], [b"step 7/9\n"] * 300])
def test_a_flood_that_has_the_patterns_word_hides_neither_a_step_nor_a_hang(flags, flood):
    progress = following(flags + r"step (?P<step>\d+)/9")
    assert step_after(progress, b"step 7/9\n", *flood) == 7
    hung_at = time.monotonic()
    step_after(progress, *flood)
    assert progress.last_step_time < hung_at


def test_lines_that_were_left_out_may_have_had_a_step():
    progress = following(r"step (?P<step>\d+)/9")
    began = time.monotonic()
    assert step_after(progress, b"step 7/9\n", *[b"".join(NOISE)] * 50) is None
    assert progress.last_step_time > began


def test_the_supervisor_says_that_a_pattern_has_never_matched():
    progress = following(r"step (?P<step>\d+)/9")
    step_after(progress, b"Step 1/9\n", *NOISE)
    assert SignsOfLife(progress).fields()["quiet"]["neverMatched"]
    step_after(progress, b"step 2/9\n")
    assert "neverMatched" not in SignsOfLife(progress).fields()["quiet"]


def test_an_inner_bar_is_ignored_between_its_writes_and_when_it_is_left_behind():
    def bar(title, step, total):
        return b"\r%b: 1%%|#| %d/%d [00:01<00:01, 1.0it/s]" % (title, step, total)

    progress = following("")
    assert step_after(progress, bar(b"Epoch", 1, 4)) == 1
    for write in (b"\n", bar(b"train", 9, 15), b"\x1b[A", bar(b"train", 15, 15), b"\n"):
        assert step_after(progress, write) == 1
    assert step_after(progress, bar(b"Epoch", 2, 4), b"\n") == 2
