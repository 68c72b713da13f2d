"""Python's tracebacks: where each begins and ends, and which line of a chain of them says why."""

import re
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

from muster.model.log_errors.findings import ABORTED, Finding, Origin
from muster.model.log_errors.lines import Line, is_native_log, is_noise
from muster.model.log_errors.lost_peers import is_lost_peer

MOST_STRAY_LINES = 20
"""How many lines of other processes may come in a row in the middle of a traceback."""
EXIT_CODES = (1, 120, 130, 255, ABORTED)
"""Python exits with 120 if it cannot flush its output, and with 130 after a KeyboardInterrupt."""

Link = Literal["context", "cause", "wrapped"]
_LINKS: dict[str, Link] = {
    "During handling of the above exception": "context",
    "The above exception was the direct cause": "cause",
    "Original Traceback (most recent": "wrapped",  # A data loader's worker
    "-- Process ": "wrapped",  # torch.multiprocessing.spawn
}
_LINK_TEXTS = tuple(_LINKS)
_HEADER = re.compile(
    r"(?:Original |  \+ Exception Group |╭─++ )?Traceback \(most recent call last\)"
)
_FRAME = re.compile(r'[ |]++File "[^"]*+", line \d++(?:$|, in )')
_ENTRY_FRAME = re.compile(r", in (?:<module>|_run_module_as_main)$")
_EXCEPTION = re.compile(r"([A-Za-z_][\w.<>]*+)(?:: |:?$)")
_USUAL_ENDINGS = ("Error", "Exception", "Interrupt", "Exit", "Group", "Failure", "Timeout")
_PREAMBLES = {
    "Exception ignored ": Origin.IGNORED,
    "Error in atexit": Origin.IGNORED,
    "--- Logging error ---": Origin.IGNORED,
    "Exception in thread ": Origin.THREAD,
}
_LOG_RECORD = re.compile(r"\b(?:ERROR|WARNING|WARN|CRITICAL)\b")
_HANDLING = re.compile(r"(?i)warn|error|fail|retry|continu|ignor|skip|fall(?:ing |s )?back")
# These exceptions say what happened only in the further lines of their message.
_FROM_A_FRAMEWORK = re.compile(r"RuntimeError|torch\.|tensorflow\.|jax|xgboost\.|mpi4py\.|grpc\.")
_WRAPPERS = ("in user code:", "sub-exception)", "sub-exceptions)")
_INTRODUCTIONS = re.compile(r"\s|Detected at node|\d+ root error|Stack trace|Exception encountered")
_SPAWNED_SIGNAL = re.compile(r"ProcessExitedException: process \d+ terminated with signal (SIG\w+)")


@dataclass
class _Traceback:
    lines: list[Line]
    before: Line | None
    link: Link | None
    has_header: bool
    frames: list[str] = field(default_factory=list)
    error: str = ""
    message: list[Line] = field(default_factory=list)

    @property
    def is_lost_peer(self) -> bool:
        rest = self.message if _FROM_A_FRAMEWORK.match(self.error) else []
        # TensorFlow's messages quote frames, whose paths may have any words.
        texts = [self.error, *(each.text for each in rest if not _FRAME.match(each.text))]
        return is_lost_peer(texts, self.frames[-1] if self.frames else "")


class _Reader:
    """Reads the lines that have one prefix. Without a prefix, they may be of several processes."""

    def __init__(self) -> None:
        self.chains: list[list[_Traceback]] = []
        self._open: list[_Traceback] = []
        self._latest: _Traceback | None = None
        self._link: Link | None = None
        self._previous: Line | None = None
        self._strays = 0

    def read(self, line: Line) -> None:
        text = line.text
        if text.startswith(_LINK_TEXTS):
            self._link = next(link for start, link in _LINKS.items() if text.startswith(start))
        if _HEADER.match(text):
            self._begin(line, has_header=True)
        elif self._open:
            self._continue(line)
        elif self._latest and line.follows_at_once(self._latest.lines[-1]):
            if is_native_log(text):
                self._latest = None
            else:
                self._latest.message.append(line)
        elif _FRAME.match(text):  # A SyntaxError has no header, and a log's start may be cut off.
            self._begin(line, has_header=False)
            self._continue(line)
        self._previous = line

    def _begin(self, line: Line, has_header: bool) -> None:
        self._open = [each for each in self._open[-MOST_STRAY_LINES:] if each.has_header]
        self._open.append(_Traceback([line] * has_header, self._previous, self._link, has_header))
        self._link, self._latest, self._strays = None, None, 0

    def _continue(self, line: Line) -> None:
        current, text = self._open[-1], line.text
        if text.startswith("  | ") and _names_an_exception(text[4:]):
            text = text[4:]
        if text.startswith((" ", "│", "╰")):
            current.lines.append(line)
            self._strays = 0
            if _FRAME.match(text):
                next((each for each in self._open if not each.frames), current).frames.append(text)
        elif _names_an_exception(text, current.has_header and not self._strays):
            self._end(self._open.pop(0), line, text)
        else:
            self._strays += 1
            if self._strays > MOST_STRAY_LINES or not current.has_header:
                self._open.clear()

    def _end(self, ended: _Traceback, line: Line, error: str) -> None:
        ended.lines.append(line)
        ended.error, self._latest = error, ended
        if ended.link and self.chains:
            self.chains[-1].append(ended)
        else:
            self.chains.append([ended])


def find(lines: list[Line]) -> list[Finding]:
    readers: dict[tuple[int | None, int | None], _Reader] = {}
    for line in lines:
        key = line.rank, line.local_rank
        (readers.get(key) or readers.setdefault(key, _Reader())).read(line)
    return [_finding(chain) for reader in readers.values() for chain in reader.chains]


def exception_in(text: str) -> str:
    """The exception that an indented line names, if it does."""
    text = text.lstrip(" |")
    return text if _names_an_exception(text) else ""


def _names_an_exception(text: str, is_expected: bool = False) -> bool:
    """An unusual name, such as `BadShard`, counts only straight after a traceback's frames."""
    if not (found := _EXCEPTION.match(text)):
        return False
    name = found[1]
    module, _, last = name.rpartition(".")
    is_camel_case = last.istitle() or not (last.islower() or last.isupper() or not last)
    if name.endswith(_USUAL_ENDINGS) or (module and is_camel_case):
        return True
    return is_expected and bool(is_camel_case or (module and last))


def _finding(chain: list[_Traceback]) -> Finding:
    chosen = _telling(chain)
    lines = [line for each in chain[:-1] for line in (*each.lines, *each.message)] + chain[-1].lines
    found = Finding("Exception", _text(chosen), _origin(chain), lines, EXIT_CODES)
    found.message, found.rank = chain[-1].message, found.first.rank
    before = [each for each in [chain[0].before] if each and found.first.follows_at_once(each)]
    found.seems_handled = any(_HANDLING.search(n.text[:200]) for n in before + found.message[:1])
    if chosen.is_lost_peer:
        found.kind = "LostPeer"
    elif (signal := _SPAWNED_SIGNAL.search(chosen.error)) and signal[1] != "SIGABRT":
        found.kind = "Signal"
    return found


def _telling(chain: list[_Traceback]) -> _Traceback:
    """The last exception says most, unless it came of losing a peer or of cleaning up."""
    for position, each in enumerate(chain):
        if each.is_lost_peer:
            return chain[position - 1] if position and each.link == "context" else each
    return chain[-1]


def _origin(chain: list[_Traceback]) -> Origin:
    first, before = chain[0], chain[0].before
    preamble = before.text if before and first.lines[0].follows_at_once(before) else ""
    if known := next((v for start, v in _PREAMBLES.items() if preamble.startswith(start)), None):
        return known
    if first.lines[-1].from_torch:
        return Origin.UNCAUGHT
    # The tracebacks that an exception quotes come after its own.
    outermost = next((a for a, b in pairwise(chain) if b.link == "wrapped"), chain[-1])
    frame = outermost.frames[0] if outermost.frames else ""
    if frame.endswith(", in _bootstrap"):
        return Origin.CHILD
    if not outermost.has_header:
        return Origin.ENTRY if ", in " not in frame else Origin.CAUGHT
    # An error is often logged just before it is raised. The program then prints no more.
    was_logged = _LOG_RECORD.search(preamble[:100]) and chain[-1].message
    return Origin.ENTRY if _ENTRY_FRAME.search(frame) and not was_logged else Origin.CAUGHT


def _text(traceback: _Traceback) -> str:
    """The exception's line, with a further line of its message if the first says too little."""
    error, rest = traceback.error, [each.text for each in traceback.message]
    if error.endswith(_WRAPPERS):
        inner = (exception_in(each) for each in rest)
        return next((each for each in inner if each and not each.endswith(_WRAPPERS)), error)
    name, _, said = error.partition(":")
    if error.endswith("]:") and rest:  # XGBoost gives only a place in its source on the first line.
        return f"{error} {rest[0]}"
    if error.endswith(":") and (not said or said.endswith("Graph execution error:")):
        said = next((each for each in rest if not _INTRODUCTIONS.match(each)), "")
        return f"{name}: {said}" if said else error
    if error.endswith(":") and rest and not is_noise(more := rest[0].strip()):
        return error if more in error else f"{error} {more}"
    return error
