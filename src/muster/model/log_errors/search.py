"""Choosing the error that a log ends with.

The other modules find every error that the log shows. This one drops those that the program
survived, gives each failed process its error, and chooses among the processes.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from muster.model.log_errors import launchers, native, tracebacks
from muster.model.log_errors.findings import ABORTED, KILLED, Finding, Origin
from muster.model.log_errors.launchers import Child, Report
from muster.model.log_errors.lines import Line, is_native_error, printable, tidy
from muster.model.log_errors.lost_peers import is_lost_peer, left_first
from muster.model.log_errors.output import LAST_FEW, Output, without_numbers
from muster.model.log_errors.signals import is_signal, name_of
from muster.model.log_errors.types import LONGEST_ERROR, LONGEST_TRACEBACK, LogError, LogLine

MOST_FINDINGS = 64
"""How many errors, and how many of a launcher's processes, are compared with one another."""
MOST_LINES_BEFORE_AN_EXIT = 2

_WEIGHTS = {"Signal": 0, "Exception": 1, "LastLine": 2, "LostPeer": 3}
_FATAL = (Origin.UNCAUGHT, Origin.ENTRY, Origin.CHILD, Origin.NATIVE)
_TOLD_TO_STOP = re.compile(r"SIGTERM|signal:? (?:15\b|Terminated)|^KeyboardInterrupt|^SystemExit")


def find_error(lines: Sequence[LogLine], exit_code: int | None) -> LogError | None:
    """`exit_code` is None for a program that is still running, or that Muster has stopped.

    Such a program has an error only if its log shows that it has failed for a reason of its own.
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

    if children := _failed_children(report, errors, output):
        ends = _ends_of_children(children, errors, output)
    else:
        ends = _ends_by_rank(errors, exit_code)
    if exit_code is None:
        ends = [each for each in ends if _is_dying_of(each)]
    elif not ends:
        ends = _without_an_error(tidied, report, output, exit_code)
    elif all(each.kind == "LostPeer" for each in ends) and _left_first(tidied):
        words = output.last_words()
        ends = [_last_words(words)] if words else []
    return _likeliest(ends) if ends else None


def are_alike(one: str, other: str) -> bool:
    """True if two errors differ at most in their numbers, such as a rank's."""
    return without_numbers(one) == without_numbers(other)


def _end_of_process(errors: list[Finding], exit_code: int | None) -> Finding | None:
    """Choose among the errors of one process, which are in the order in which it printed them."""
    if exit_code is None:
        errors = [each for each in errors if each.origin in _FATAL]
    else:
        errors = [each for each in errors if each.explains(exit_code)]
    last = {each.origin: each for each in errors}
    # Python prints only one uncaught exception, so any before the last was caught.
    raised = last.get(Origin.UNCAUGHT) or last.get(Origin.ENTRY)
    fatal = [each for each in errors if each.origin in (Origin.NATIVE, Origin.CHILD)]
    if ends := [*fatal, *filter(None, [raised])]:
        return min(ends, key=lambda each: each.first.number)  # An abort may follow the real error.
    return last.get(Origin.CAUGHT) or last.get(Origin.THREAD)


def _ends_by_rank(errors: list[Finding], exit_code: int | None) -> list[Finding]:
    """Without a launcher's report, an error with no rank is taken to be of the same process."""
    ranks = dict.fromkeys(each.rank for each in errors if each.rank is not None) or [None]
    of_each = ([each for each in errors if each.rank in (rank, None)] for rank in ranks)
    return list(dict.fromkeys(filter(None, (_end_of_process(each, exit_code) for each in of_each))))


def _failed_children(report: Report, errors: list[Finding], output: Output) -> list[Child]:
    """Leave out those that were restarted, and those whose rank only their tracebacks give."""
    has_ranks = any(each.first.from_torch for each in errors)
    return [
        child
        for child in report.children[:MOST_FINDINGS]
        if not (has_ranks and child.rank is None and child.exit_code in (1, ABORTED))
        if not output.went_on_after(_exit_of(child), is_strict=False)
    ]


def _ends_of_children(
    children: list[Child], errors: list[Finding], output: Output
) -> list[Finding]:
    unclaimed = [each for each in errors if each.rank is None]
    ends, silent = [], []
    for child in children:
        own = [each for each in errors if each.rank is not None and each.rank == child.rank]
        if end := _end_of_process(own, child.exit_code):
            ends.append(end)
        else:
            silent.append(child)
    codes = Counter(child.exit_code for child in silent)
    for child in silent:
        if claimed := _claim(unclaimed, child, output):
            unclaimed.remove(claimed)
        end = claimed or _bare_exit(child, output)
        # Words with no prefix may be those of any process that exited with this code.
        is_sure = codes[child.exit_code] == 1 or end.first is child.noticed
        ends.append(replace(end, rank=child.rank if is_sure else None))
    # The launcher stops the other processes, and the one that failed first may be among them.
    reported = {child.rank for child in children}
    others = [each for each in errors if each.rank is not None and each.rank not in reported]
    raised = [each for each in unclaimed if each.origin is Origin.ENTRY]
    if any(is_signal(child.exit_code) for child in children) and not _were_killed(children):
        raised = []
    return [*ends, *_ends_by_rank(others, None), *raised]


def _were_killed(children: list[Child]) -> bool:
    return all(each.exit_code == KILLED and each.rank is None for each in children)


def _claim(errors: list[Finding], child: Child, output: Output) -> Finding | None:
    """Of the errors that name no rank, the first fatal one is likeliest to be the first child's."""
    fitting = [each for each in errors if each.explains(child.exit_code)]
    if child.exit_code != 1:  # A process does not die of a peer's loss with a code of its own.
        fitting = [f for f in fitting if f.kind != "LostPeer" or child.exit_code == ABORTED]
    if not (fitting or is_signal(child.exit_code)):  # It may have caught an error, and then exited.
        own = (each for each in errors if each.kind == "Exception")
        fitting = [each for each in own if output.count_after(each) <= MOST_LINES_BEFORE_AN_EXIT]
    if child.exit_code == ABORTED:
        fitting.sort(key=lambda each: each.kind == "Signal")
    fatal = next((each for each in fitting if each.origin in _FATAL), None)
    return fatal or next(reversed(fitting), None)


def _exit_of(child: Child) -> Finding:
    text = f"its process exited with code {child.exit_code}"
    return Finding("Exception", text, Origin.UNCAUGHT, [child.noticed])


def _bare_exit(child: Child, output: Output) -> Finding:
    code, end = child.exit_code, _exit_of(child)
    if is_signal(code):
        end.kind, end.text = "Signal", f"its process got {name_of(code - 128)}"
    elif child.error:
        end.kind, end.text = "LostPeer" if is_lost_peer([child.error]) else "Exception", child.error
    elif line := output.last_words_of(child.rank, child.local_rank):
        if code == 1 or is_lost_peer([line.text]):
            return _last_words(line)
        end.text += f' after "{line.text}"'
    return end


def _last_words(line: Line) -> Finding:
    """A program may catch the loss of a peer, and print only the exception's message."""
    is_lost = is_lost_peer([line.text])
    return Finding("LostPeer" if is_lost else "LastLine", line.text, Origin.CAUGHT, [line])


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
            if is_error and (end := _last_words(line)).kind == "LostPeer":
                return [end]
    if exit_code == 0 or is_signal(exit_code) or not (words := output.last_words()):
        return []
    return [_last_words(words)]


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
    alike *= best.kind in ("Exception", "Signal")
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
