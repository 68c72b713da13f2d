"""What torchrun, Open MPI, Hydra and DeepSpeed report about the processes that they started."""

import re
from dataclasses import dataclass, field

from muster.model.log_errors.findings import KILLED
from muster.model.log_errors.lines import Line
from muster.model.log_errors.signals import SIGTERM
from muster.model.log_errors.tracebacks import exception_in

_N = r"(-?\d{1,9})"
_TORCHRUN_NOTICED = re.compile(rf"failed \(exitcode: {_N}\) local_rank: {_N}")
_TORCHRUN_STOPS = re.compile(rf"Sending process {_N} closing signal")
_TORCHRUN_RANK = re.compile(rf"  rank +: {_N} \(local_rank: {_N}\)")
_TORCHRUN_CODE = re.compile(rf"  exitcode +: {_N} \(pid: {_N}\)")
_TORCHRUN_FOOTER = "torch.distributed.elastic.multiprocessing.errors.ChildFailedError"
_DEEPSPEED = re.compile(rf"exits with return code = {_N}$")

_MPI_SIGNAL = re.compile(rf"\w++ noticed that process rank {_N} with PID")
_MPI_RANK = re.compile(
    rf" ++Process name: ++\[.{{1,200}},{_N}\]$|MPI_ABORT was invoked on rank {_N}"
    rf"|\w++ has exited due to process rank {_N}"
    rf"|= ++RANK {_N} PID|Abort\(-?\d++\) on node {_N}|= ++PID \d++ RUNNING AT"
)
_MPI_CODE = re.compile(rf"(?:Exit code:|with errorcode|Errorcode:|EXIT CODE:|^Abort\() *+{_N}")
_MPI_BY_SIGNAL = re.compile(rf"(?:on signal|^signal|KILLED BY SIGNAL:) {_N}")
_MPI_RULE = "-" * 74
_HYDRA_LINES = ("=", "YOUR APPLICATION TERM", "This typically refers", "Please see the FAQ")
MOST_LINES_IN_A_BOX = 40


@dataclass(eq=False)
class Child:
    """A process that has failed, and that its launcher had not told to stop."""

    noticed: Line
    rank: int | None
    exit_code: int = 1
    local_rank: int | None = None
    error: str = ""
    """torchrun repeats the exception of a function that has the `record` decorator."""


@dataclass
class Report:
    children: list[Child] = field(default_factory=list)
    own_lines: set[int] = field(default_factory=set)
    """The numbers of the lines that the launcher printed."""
    global_ranks: dict[int | None, int] = field(default_factory=dict)
    """The rank in the job for each rank in the pod."""
    footer: Line | None = None


def latest_round(lines: list[Line]) -> list[Line]:
    """Leave out what came before torchrun last restarted its processes."""
    ends = [n for n, each in enumerate(lines) if "failed (exitcode: " in each.text]
    return lines[ends[-2] + 1 :] if len(ends) > 1 else lines


def before_sigterm(lines: list[Line]) -> list[Line]:
    stops = (n for n, each in enumerate(lines) if "death signal, shutting down" in each.text)
    return lines[: next(stops, None)]


def read(lines: list[Line]) -> Report:
    report, whole = Report(), "\n".join(each.text for each in lines)
    if "exitcode" in whole or _TORCHRUN_FOOTER in whole:
        _read_torchrun(lines, report)
    if _MPI_RULE in whole or "BAD TERMINATION" in whole or "Abort(" in whole:
        _read_mpirun(lines, report)
    if "exits with return code" in whole:
        codes = ((each, _DEEPSPEED.search(each.text)) for each in lines)
        for line, code in ((line, code) for line, code in codes if code):
            report.children.append(Child(line, None, _exit_code(code[1])))
            report.own_lines.add(line.number)
    return report


def _read_torchrun(lines: list[Line], report: Report) -> None:
    stopped: set[str] = set()
    first: Child | None = None
    child: Child | None = None
    borders_to_come = 0
    for line in lines:
        text = line.text
        if text.startswith(_TORCHRUN_FOOTER):
            report.footer, borders_to_come = line, 2
        if borders_to_come:
            report.own_lines.add(line.number)
            borders_to_come -= text.startswith("=====")
        if found := _TORCHRUN_STOPS.search(text):
            stopped.add(found[1])
        elif found := _TORCHRUN_NOTICED.search(text):
            first = Child(line, None, _exit_code(found[1]), int(found[2]))
            report.children.clear()  # A script may have run torchrun before.
        elif found := _TORCHRUN_RANK.match(text):
            child = Child(first.noticed if first else line, int(found[1]), 1, int(found[2]))
            report.global_ranks[child.local_rank] = int(found[1])
        elif child and (found := _TORCHRUN_CODE.match(text)):
            child.exit_code = _exit_code(found[1])
            is_first = first and first.local_rank == child.local_rank
            if is_first or not (found[2] in stopped or child.exit_code == 128 + SIGTERM):
                report.children.append(child)
        elif child and borders_to_come and text.startswith("  ") and not text.startswith("   "):
            child.error = exception_in(text) or child.error
    report.children.reverse()  # The first to fail is listed last.
    if first and not report.children:
        report.children.append(first)


def _read_mpirun(lines: list[Line], report: Report) -> None:
    children: list[Child] = []
    box: int | None = None
    for line in lines:
        text = line.text
        if text == _MPI_RULE:  # Open MPI prints this above and below each of its messages.
            if box is not None and line.number - box <= MOST_LINES_IN_A_BOX:
                report.own_lines.update(range(box, line.number))
                box = None
            else:
                box = line.number
        if text.startswith(_HYDRA_LINES):
            report.own_lines.add(line.number)
        if found := _MPI_SIGNAL.match(text) or _MPI_RANK.match(text):
            children.append(Child(line, int(found[found.lastindex]) if found.lastindex else None))
            report.own_lines.add(line.number)
        if children and line.number - children[-1].noticed.number <= 2:
            if found := _MPI_BY_SIGNAL.search(text):
                children[-1].exit_code = 128 + int(found[1])
            elif found := _MPI_CODE.search(text):
                children[-1].exit_code = int(found[1])
    by_rank: dict[int | None, Child] = {}
    for child in _not_killed_by_hydra(children):
        by_rank.setdefault(child.rank, child)  # An abort is reported again as an exit.
    report.children += by_rank.values()


def _not_killed_by_hydra(children: list[Child]) -> list[Child]:
    """Once one process has failed, Hydra kills the others, and reports them in the same words."""
    for each in children:
        if each.exit_code == 9 and each.noticed.text.startswith("="):
            each.exit_code = KILLED
    killed = {c for c in children if c.exit_code == KILLED and c.noticed.text.startswith("=")}
    if others := [each for each in children if each not in killed]:
        return others
    return [Child(children[0].noticed, None, KILLED)] if len(killed) > 1 else children


def _exit_code(reported: str) -> int:
    """Python reports a death by a signal as the signal's number with a minus sign."""
    return int(reported) if int(reported) >= 0 else 128 - int(reported)
