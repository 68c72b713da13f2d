"""Choosing the error that a log ends with.

The search finds every error that the log shows, drops those that the program survived, gives each
failed process its error, and chooses among the processes.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from muster.model.log_errors import launchers, native, tracebacks
from muster.model.log_errors.findings import ABORTED, Finding, Origin
from muster.model.log_errors.launchers import Report
from muster.model.log_errors.lines import Line, is_native_error, printable, tidy
from muster.model.log_errors.lost_peers import left_first
from muster.model.log_errors.output import LAST_FEW, Output, without_numbers
from muster.model.log_errors.processes import (
    MOST_FINDINGS,
    ends_by_rank,
    ends_of_children,
    failed_children,
    from_last_words,
)
from muster.model.log_errors.signals import is_signal
from muster.model.log_errors.types import LONGEST_ERROR, LONGEST_TRACEBACK, LogError, LogLine

_WEIGHTS = {"Signal": 0, "Exception": 1, "LastLine": 2, "LostPeer": 3}
_TOLD_TO_STOP = re.compile(r"SIGTERM|signal:? (?:15\b|Terminated)|^KeyboardInterrupt|^SystemExit")


def find_error(
    lines: Sequence[LogLine], exit_code: int | None, exited: datetime | None = None
) -> LogError | None:
    """`exit_code` is None for a program that is still running, or that Muster has stopped.

    Such a program has an error only if its log shows that it has failed for a reason of its own.
    `exited` is the time of the exit, if that is known.
    """
    tidied = launchers.latest_round(tidy(lines))
    if exit_code is None:
        tidied = launchers.before_sigterm(tidied)
    report = launchers.read(tidied)
    found = sorted(tracebacks.find(tidied) + native.find(tidied), key=lambda f: f.first.number)
    output = Output(tidied, found, report.own_lines)
    errors = [
        replace(each, rank=report.global_ranks.get(each.first.local_rank))
        if each.rank is None
        else each
        for each in found
        if each.origin is not Origin.IGNORED and each.last.number not in report.own_lines
        if not output.went_on_after(each, is_strict=exit_code is None and not report.children)
    ][-MOST_FINDINGS:]

    if children := failed_children(report, errors, output):
        ends = ends_of_children(children, errors, output)
    else:  # Under a launcher, the words after a traceback may be those of another process.
        errors = [
            each
            for each in errors
            if not output.said_it_goes_on(each)
            or not (exit_code is None or output.outlived(each, exited))
        ]
        ends = ends_by_rank(errors, exit_code)
    if exit_code is None:
        ends = [each for each in ends if _is_dying_of(each)]
    elif not ends:
        ends = _without_an_error(tidied, report, output, exit_code)
    elif all(each.kind == "LostPeer" for each in ends) and _left_first(tidied):
        words = output.last_words()
        ends = [from_last_words(words)] if words else []
    return _likeliest(ends) if ends else None


def are_alike(one: str, other: str) -> bool:
    """True if two errors differ at most in their numbers, such as a rank's."""
    return without_numbers(one) == without_numbers(other)


def _without_an_error(
    lines: list[Line], report: Report, output: Output, exit_code: int
) -> list[Finding]:
    if report.footer:
        return [Finding("LostPeer", report.footer.text, Origin.UNCAUGHT, [report.footer])]
    if exit_code in (ABORTED, 255) or report.own_lines:
        # A watchdog may log the loss of a peer and then abort, and mpirun may lose a whole pod.
        for line in lines[-5 * LAST_FEW :]:
            is_error = is_native_error(line.text) or line.number in report.own_lines
            is_error = is_error or "Warning: " in line.text or "] WARNING: " in line.text
            if is_error and (end := from_last_words(line)).kind == "LostPeer":
                return [end]
    if exit_code == 0 or is_signal(exit_code) or not (words := output.last_words()):
        return []
    return [from_last_words(words)]


def _left_first(lines: list[Line]) -> bool:
    return left_first("\n".join(each.text for each in lines))


def _is_dying_of(end: Finding) -> bool:
    if end.kind not in ("Exception", "Signal"):
        return False
    if end.origin is Origin.NATIVE and ABORTED not in end.exit_codes and end.kind != "Signal":
        return False  # A script goes on after a command that was not found.
    texts = (each.text for each in end.lines if not each.text.startswith(" "))
    return not any(_TOLD_TO_STOP.search(each) for each in (end.text, *texts))


def _likeliest(ends: list[Finding]) -> LogError | None:
    best = min(ends, key=lambda each: (_WEIGHTS[each.kind], each.first.number))
    others = (each for each in ends if each is not best and each.kind == best.kind)
    alike = sum(are_alike(each.text, best.text) for each in others)
    if not (line := printable(best.text).strip()):
        return None
    if len(line) > LONGEST_ERROR:
        line = line[: LONGEST_ERROR - 3] + "..."
    alike *= best.kind != "LostPeer"
    return LogError(best.kind, line, best.first.time, best.rank, alike, _traceback(best))


def _traceback(end: Finding) -> str:
    """A Python traceback's end says most. A native message has its stack below it."""
    is_native = end.origin is Origin.NATIVE
    lines = [*end.lines, *end.message] if is_native else end.lines[::-1]
    kept, room = [], LONGEST_TRACEBACK
    for line in lines if len(lines) > 1 else ():
        text = printable(line.text)[:LONGEST_ERROR]
        if (room := room - len(text.encode()) - 1) < 0:
            break
        kept.append(text)
    return "\n".join(kept if is_native else reversed(kept))
