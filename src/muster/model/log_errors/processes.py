"""Which error ended which process, in a log that several processes may share."""

from collections import Counter
from dataclasses import replace

from muster.model.log_errors.findings import ABORTED, KILLED, Finding, Origin
from muster.model.log_errors.launchers import Child, Report
from muster.model.log_errors.lines import Line
from muster.model.log_errors.lost_peers import is_lost_peer
from muster.model.log_errors.output import Output
from muster.model.log_errors.signals import is_signal, name_of

MOST_FINDINGS = 64
"""How many errors, and how many of a launcher's processes, are compared with one another."""
MOST_LINES_BEFORE_AN_EXIT = 2

_FATAL = (Origin.UNCAUGHT, Origin.ENTRY, Origin.CHILD, Origin.NATIVE)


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
    if raised and raised.kind == "Exception":  # Only a child can have died of a signal before that.
        fatal = [each for each in fatal if each.kind != "Signal"]
    if ends := [*fatal, *filter(None, [raised])]:
        return min(ends, key=lambda each: each.first.number)  # An abort may follow the real error.
    return last.get(Origin.CAUGHT) or last.get(Origin.THREAD)


def ends_by_rank(errors: list[Finding], exit_code: int | None) -> list[Finding]:
    """Without a launcher's report, an error with no rank is taken to be of the same process."""
    ranks = dict.fromkeys(each.rank for each in errors if each.rank is not None) or [None]
    of_each = ([each for each in errors if each.rank in (rank, None)] for rank in ranks)
    return list(dict.fromkeys(filter(None, (_end_of_process(each, exit_code) for each in of_each))))


def failed_children(report: Report, errors: list[Finding], output: Output) -> list[Child]:
    """Leave out those that were restarted, and those whose rank only their tracebacks give."""
    has_ranks = any(each.first.from_torch for each in errors)
    return [
        child
        for child in report.children[:MOST_FINDINGS]
        if not (has_ranks and child.rank is None and child.exit_code in (1, ABORTED))
        if not output.went_on_after(_exit_of(child), is_strict=False)
    ]


def ends_of_children(children: list[Child], errors: list[Finding], output: Output) -> list[Finding]:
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
        users = sum(each.first is end.first for each in ends)
        if end.kind != "LastLine" or users < output.copies_of(end.first):
            ends.append(replace(end, rank=child.rank if is_sure else None))
    # The launcher stops the other processes, and the one that failed first may be among them.
    reported = {child.rank for child in children}
    others = [each for each in errors if each.rank is not None and each.rank not in reported]
    raised = [each for each in unclaimed if each.origin is Origin.ENTRY]
    by_signal = any(is_signal(child.exit_code) for child in children) and not _were_killed(children)
    if by_signal or any(each.first.from_torch for each in errors):
        raised = []  # These were caught, or came after the failure.
    return [*ends, *ends_by_rank(others, None), *raised]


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
            return from_last_words(line)
        end.text += f' after "{line.text}"'
    return end


def from_last_words(line: Line) -> Finding:
    """A program may catch the loss of a peer, and print only the exception's message."""
    is_lost = is_lost_peer([line.text])
    return Finding("LostPeer" if is_lost else "LastLine", line.text, Origin.CAUGHT, [line])
