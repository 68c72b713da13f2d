"""The end of the log that a supervisor sends with a failure."""

import json

import msgspec
import pytest

from muster.api.supervision import LONGEST_REPORT
from muster.supervisor.log_end import LogEnd


def text_of(log):
    return "".join(text for _, text in log)


def test_a_failure_comes_with_its_own_attempts_output(container, operator):
    container.start()
    container.exit(1)
    operator.until(0, "stopped")
    operator.tell("run", 1)

    container.exit(1)
    report = operator.until(1, "stopped")
    assert text_of(report.exit.log) == "working 1\n"
    assert report.started_at - 0.001 <= report.exit.log[0][0] <= report.exit.time + 0.001


@pytest.mark.parametrize(("printed", "sent"), [("step", ""), ("Traceback", "Traceback\n")])
def test_an_ordered_exit_comes_with_a_log_only_if_that_has_a_traceback(
    container, operator, printed, sent
):
    container.start(f"echo {printed}; exec sleep 1000").until_printed(printed)
    operator.send("stop", 0)
    assert text_of(operator.until(0, "stopped").exit.log) == sent


def test_one_stream_does_not_break_a_line_of_the_other():
    log = LogEnd()
    for stream, chunk in [(2, b"Value"), (1, b"step 5\nstep"), (2, b"Error: bad\n")]:
        log.add(stream, chunk)
    assert text_of(log.for_report()) == "step 5\nValueError: bad\nstep"


@pytest.mark.parametrize(
    "line", [b"a plain line\n", "█".encode() * 99, b"\xff\x00\n", b"x" * 10**6], ids=len
)
def test_any_output_fits_a_report_and_keeps_its_end(line):
    log = LogEnd()
    for _ in range(200_000 // len(line) + 1):
        log.add(1, line)
    log.add(1, b"the end\n")

    sent = log.for_report()
    assert 30_000 < len(json.dumps(sent)) < LONGEST_REPORT - 13_000
    assert text_of(sent).endswith("the end\n")


def test_a_log_that_would_make_a_report_too_long_is_left_to_the_kubelet(container, operator):
    """In JSON, each byte of this termination message takes six."""
    container.start("yes 'a plain line' | head -c 60000; head -c 4096 /dev/zero >message; exit 3")
    report = operator.until(0, "stopped")
    assert len(msgspec.json.encode(report)) < LONGEST_REPORT
    assert (report.exit.code, len(report.exit.message), report.exit.log) == (3, 4096, None)
