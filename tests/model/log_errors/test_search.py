"""The error that a log ends with.

`recorded/` has trimmed logs of the programs in bench/causes/first, with seconds before each line.
"""

import random
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from muster.model.log_errors.search import are_alike, find_error
from muster.model.log_errors.types import (
    LONGEST_ERROR,
    LONGEST_TRACEBACK,
    SEARCHED_CHARACTERS,
    LogLine,
)
from tests.support.logs import BAD_SAMPLE, LOST_PEER, raised

START = datetime(2026, 1, 1, tzinfo=UTC)
RECORDED = Path(__file__).with_name("recorded")
STEPS = "".join(f"step {n}\n" for n in range(5))
LABEL = "ValueError: label 11 is not among the 10 classes"
TERMINATING = "Terminating process because the JAX distributed service"


def log(*parts):
    """Each part is printed two seconds after the one before."""
    return [
        LogLine(START + timedelta(seconds=2 * n), line)
        for n, part in enumerate(parts)
        for line in part.split("\n")
    ]


def recorded(name):
    rows = (row.partition(" ") for row in (RECORDED / f"{name}.txt").read_text().splitlines())
    return [LogLine(START + timedelta(seconds=float(time)), text) for time, _, text in rows]


def caught(error):
    return raised(error).replace("<module>", "load")


def said(lines, exit_code=1):
    error = find_error(lines, exit_code)
    return error and (error.kind, error.line)


@pytest.mark.parametrize(
    ("name", "code", "kind", "rank", "alike", "text"),
    [
        ("gloo-victim", 1, "LostPeer", 0, 0, "Connection closed by peer"),
        ("loader-raises", 1, "Exception", 1, 0, "OSError: image 3 is truncated"),
        ("torchrun-slow-culprit", 1, "Exception", 1, 0, LABEL),
        ("torchrun-victims", 1, "LostPeer", 2, 0, "Connection closed by peer"),
        ("torchrun-segfault", 1, "Signal", 3, 0, "its process got SIGSEGV"),
        ("torchrun-old-error", 1, "Exception", 2, 0, "its process exited with code 3"),
        ("tensorflow-victim", 1, "LostPeer", None, 0, "Collective ops is aborted"),
        ("tensorflow-gives-up", 1, "LastLine", None, 0, "the shard has no rows"),
        ("jax-asserts", 134, "Exception", None, 0, "AssertionError: 7 columns"),
        ("jax-gives-up", 134, "LastLine", None, 0, "the shard has no rows"),
        ("jax-victim", 134, "LostPeer", None, 0, TERMINATING),
        ("xgboost-victim", 1, "LostPeer", None, 0, "Ring Allreduce failed"),
        ("mpirun-alike", 1, "Exception", 0, 2, "KeyError: 'momentum'"),
        ("mpirun-segfault", 139, "Signal", 1, 0, "its process got SIGSEGV"),
        ("mpirun-exits", 3, "Exception", 0, 0, "its process exited with code 3"),
    ],
)
def test_recorded_logs(name, code, kind, rank, alike, text):
    lines = recorded(name)
    error = find_error(lines, code)
    assert (error.kind, error.rank, error.alike) == (kind, rank, alike)
    assert text in error.line

    assert find_error(lines, None) == (error if kind in ("Exception", "Signal") else None)
    assert find_error([LogLine(None, each.text) for each in lines], code).kind == kind


@pytest.mark.parametrize("name", ["gloo-victim", "torchrun-victims", "jax-victim"])
def test_a_victim_is_no_suspect_however_much_it_has_printed_so_far(name):
    lines = recorded(name)
    assert not any(find_error(lines[:end], None) for end in range(len(lines)))


IN_A_THREAD = "import threading; t = threading.Thread(target=lambda: 1/0); t.start(); t.join()\n"
ZERO = "ZeroDivisionError: division by zero"


@pytest.mark.parametrize(
    ("program", "kind", "line"),
    [
        ("assert False", "Exception", "AssertionError"),
        ("x = (", "Exception", "SyntaxError: '(' was never closed"),
        ("class Bad(Exception): pass\nraise Bad('shard')", "Exception", "Bad: shard"),
        ("raise OSError('\\nno disk\\nBuy one.')", "Exception", "OSError: no disk"),
        ("raise ValueError('bad\\rrow')", "Exception", "ValueError: bad row"),
        ("raise OSError('In Net:\\n\\tno a\\n\\tno b')", "Exception", "OSError: In Net: no a"),
        ("try: 1/0\nexcept Exception as e: raise OSError('a') from e", "Exception", "OSError: a"),
        (f"try: 1/0\nfinally: raise RuntimeError({LOST_PEER[14:]!r})", "Exception", ZERO),
        (f"try: raise RuntimeError({LOST_PEER[14:]!r})\nfinally: 1/0", "LostPeer", LOST_PEER),
        ("raise ExceptionGroup('all', [OSError('a'), KeyError(1)])", "Exception", "OSError: a"),
        ("import atexit; atexit.register(lambda: 1/0); exit('no data')", "LastLine", "no data"),
        (IN_A_THREAD + "raise OSError('a')", "Exception", "OSError: a"),
        (IN_A_THREAD + "exit(1)", "Exception", ZERO),
        ("import traceback\ntry: 1/0\nexcept: traceback.print_exc(); exit(2)", "LastLine", ZERO),
        (
            "import faulthandler, os; faulthandler.enable(); os.kill(os.getpid(), 11)",
            "Signal",
            "its process got SIGSEGV",
        ),
        (
            "raise ConnectionResetError(104, 'Connection reset by peer')",
            "Exception",
            "ConnectionResetError: [Errno 104] Connection reset by peer",
        ),
    ],
)
def test_what_this_python_prints(tmp_path, program, kind, line):
    done = subprocess.run([sys.executable, "-Ic", program], capture_output=True, cwd=tmp_path)
    code = done.returncode if done.returncode > 0 else 128 - done.returncode
    assert said(log(done.stderr.decode()), code) == (kind, line)


def test_the_traceback_and_time_are_those_of_the_error_without_its_prefixes():
    bar = "\x1b[32m 10%|#  | 1/10 [00:01]\r 20%|## | 2/10 [00:02<00:08, 1it/s]\x1b[0m"
    error = find_error(log(STEPS, bar + raised(BAD_SAMPLE, rank=3)), 1)
    assert (error.rank, error.time) == (3, START + timedelta(seconds=2))
    assert error.traceback == raised(BAD_SAMPLE).strip()


def test_an_error_that_the_program_survived_is_not_its_cause():
    assert said(log(caught(BAD_SAMPLE), STEPS + "no data")) == ("LastLine", "no data")
    assert said(log(raised(BAD_SAMPLE), STEPS + "no data")) == ("LastLine", "no data")
    assert said(log(raised(BAD_SAMPLE) + "retrying", "no data")) == ("LastLine", "no data")
    assert said(log(caught(BAD_SAMPLE) + raised(LOST_PEER))) == ("LostPeer", LOST_PEER)
    assert said(log(raised(BAD_SAMPLE)), 139) is None


def test_a_traceback_is_not_the_cause_if_the_program_said_that_it_goes_on_and_did():
    words = "no cache; going on"
    handled = raised(BAD_SAMPLE) + words
    assert said(log(handled, "no data")) == ("LastLine", "no data")
    assert said(log(handled), None) is None
    assert find_error(log(handled), 1, START + timedelta(seconds=6)).line == words
    # It exited at once, so the words were printed before the traceback and only landed after it.
    assert find_error(log(handled), 1, START + timedelta(seconds=1)).line == BAD_SAMPLE


@pytest.mark.parametrize(
    "after", ["uploading", "skipping the upload", "step 5", "skipping batch 9", "wandb: retrying"]
)
@pytest.mark.parametrize("code", [None, 1, 134])
def test_exit_handlers_and_late_standard_output_do_not_make_a_traceback_caught(after, code):
    lines = log(STEPS + "skipping batch 2", raised(BAD_SAMPLE) + after)
    assert find_error(lines, code, START + timedelta(minutes=5)).line == BAD_SAMPLE


def test_noise_and_a_little_cleaning_up_do_not_hide_an_error():
    noise = "wandb: Run summary\n[W101 00:00:02.1 ProcessGroupNCCL.cpp:1] destroy was not called"
    assert said(log(caught(BAD_SAMPLE), noise)) == ("Exception", BAD_SAMPLE)
    assert said(log(raised(BAD_SAMPLE), "uploads finished")) == ("Exception", BAD_SAMPLE)


@pytest.mark.parametrize(
    "parts",
    [
        [caught(BAD_SAMPLE)],
        [raised(BAD_SAMPLE), "step 1"],
        ["ERROR:root:no cache\n" + raised(BAD_SAMPLE) + "step 1"],
        ["Exception in thread Thread-1:\n" + raised(BAD_SAMPLE)],
        [raised("KeyboardInterrupt")],
        [raised("RuntimeError: DataLoader worker (pid 9) is killed by signal: Terminated.", 1)],
        ["W0101 00:00:00 api.py:1] Received 15 death signal, shutting down", raised(BAD_SAMPLE)],
        ["E0101 00:00:00 api.py:1] failed (exitcode: -9) local_rank: 0 (pid: 8)", STEPS * 5],
        ["sh: 1: nvidia-smi: not found"],
    ],
)
def test_a_program_that_still_runs_is_a_suspect_only_if_it_is_dying_of_its_own_error(parts):
    assert find_error(log(*parts), None) is None


THROWN = "terminate called after throwing an instance of 'c10::Error'\n  what():  "
WATCHDOG = "Process group watchdog thread terminated with exception: "


@pytest.mark.parametrize(
    ("text", "code", "kind", "line"),
    [
        (THROWN + "bad size", 134, "Exception", "c10::Error: bad size"),
        (THROWN + WATCHDOG + "CUDA error: timeout in nccl", 134, "Exception", "CUDA error"),
        (THROWN + WATCHDOG + "Watchdog caught collective operation timeout", 134, "LostPeer", ""),
        ("F0101 00:00:00.1 7 a.cc:3] Check failed: n > 0", 134, "Exception", "Check failed: n > 0"),
        ("thread 'main' panicked at src/main.rs:2:5:\nno rows", 101, "Exception", "2:5: no rows"),
        ("sh: 1: trian: not found", 127, "Exception", "trian: not found"),
        ("sh: 1: nvidia-smi: not found\nno data", 1, "LastLine", "no data"),
        (raised("torch.distributed.DistNetworkError: Broken pipe"), 1, "LostPeer", ""),
        (raised("torch.distributed.DistNetworkError: address already in use"), 1, "Exception", ""),
        ("ad()\n" + raised(BAD_SAMPLE).partition("\n")[2], 1, "Exception", BAD_SAMPLE),
    ],
)
def test_other_last_words(text, code, kind, line):
    error = find_error(log(text), code)
    assert error.kind == kind
    assert line in error.line


def test_spawn_quotes_the_error_of_its_child():
    wrapper = "torch.multiprocessing.spawn.ProcessRaisedException: \n\n"
    text = raised(wrapper + "-- Process 1 terminated with the following error:") + caught(LABEL)
    assert said(log(text), None) == ("Exception", LABEL)


@pytest.mark.parametrize("prefix", ["[1,{}]<stderr>:", "[1,{}]<stderr>: ", "[{}] "])
def test_tagged_tracebacks_may_be_interleaved(prefix):
    pairs = zip(raised(LOST_PEER).splitlines(), raised(BAD_SAMPLE).splitlines(), strict=True)
    lines = [prefix.format(rank) + line for pair in pairs for rank, line in enumerate(pair)]
    error = find_error(log("\n".join(lines)), 1)
    assert (error.line, error.rank, error.traceback) == (BAD_SAMPLE, 1, raised(BAD_SAMPLE).strip())


def test_the_processes_that_hydra_killed_are_not_the_cause():
    box = "=   BAD TERMINATION OF ONE\n=   RANK {} PID 5 RUNNING AT a\n=   KILLED BY SIGNAL: {}\n"
    error = find_error(log(box.format(0, 9) + box.format(1, 11) + box.format(2, 9)), 255)
    assert (error.line, error.rank, error.alike) == ("its process got SIGSEGV", 1, 0)


def mpirun_says(code):
    return f"{'-' * 74}\n  Process name: [[1,1],2]\n  Exit code:    {code}\n{'-' * 74}"


@pytest.mark.parametrize(
    ("output", "code", "line"),
    [
        (STEPS + "no data\nstep 5step 5\n", 1, "no data"),
        (STEPS, 1, "its process exited with code 1"),
        (STEPS + "no data\n", 7, 'its process exited with code 7 after "no data"'),
        (caught(BAD_SAMPLE), 2, BAD_SAMPLE),
        (caught(BAD_SAMPLE) + STEPS, 2, "its process exited with code 2"),
    ],
)
def test_a_launchers_process_is_given_the_words_that_were_printed_for_it(output, code, line):
    error = find_error(log(output + mpirun_says(code)), code)
    assert (error.line, error.rank) == (line, 2)


@pytest.mark.parametrize("copies", [1, 2])
def test_words_that_two_processes_may_have_printed_are_given_no_rank(copies):
    reports = f"{mpirun_says(1)}\n{mpirun_says(1).replace(',2]', ',3]')}"
    error = find_error(log(STEPS + "no data\n" * copies + reports), 1)
    assert (error.line, error.rank, error.alike) == ("no data", None, copies - 1)


def test_errors_are_alike_if_only_their_numbers_differ():
    assert are_alike("OSError: shard 7 at 0x7fa1", "OSError: shard 12 at 0x55bc")
    assert not are_alike("KeyError: 'lr'", "KeyError: 'momentum'")


def test_any_mixture_of_logs_gives_an_answer_that_is_safe_to_print():
    chance = random.Random(0)
    logs = [recorded(each.stem) for each in sorted(RECORDED.iterdir())]
    junk = ["", "", "", "\0", "\r", "\x1b[", "\x9b", "\u202e", "\ud800", "é" * 400, "9" * 5000]
    kinds = set()
    for _ in range(400):
        lines = []
        for each in chance.choices(logs, k=3):
            for time, text in each[chance.randrange(len(each)) :]:
                at, extra = chance.randrange(len(text) + 1), chance.choice(junk + [""] * 30)
                lines.append(
                    LogLine(chance.choice([time, time, None]), text[:at] + extra + text[at:])
                )
        if error := find_error(lines, code := chance.choice([None, 0, 1, 3, 134, 137])):
            kinds.add(error.kind)
            assert 0 < len(error.line) <= LONGEST_ERROR
            assert len(error.traceback.encode()) <= LONGEST_TRACEBACK
            assert (error.line + error.traceback.replace("\n", "")).isprintable()
            assert code is not None or error.kind in ("Exception", "Signal")
    assert len(kinds) == 4


@pytest.mark.timeout(60)
@pytest.mark.parametrize("piece", ["\x1b]", "%|", "a.", " ", "sh: ", "A:\n", raised("OSError", 1)])
def test_repeated_text_does_not_take_quadratic_time(piece):
    """The log is so long that quadratic time would pass the time-out."""
    text = piece * (4 * SEARCHED_CHARACTERS // len(piece))
    assert said(log(text, raised(BAD_SAMPLE, 1))) == ("Exception", BAD_SAMPLE)
