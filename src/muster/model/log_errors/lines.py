"""A log's lines without colours, redrawn text and the prefixes that say which rank printed them."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from muster.model.log_errors.colours import without_colours
from muster.model.log_errors.types import LogLine

LONGEST_LINE = 2000
AT_ONCE = timedelta(milliseconds=100)
"""Lines that are this close in time may be parts of one message."""

_PREFIX = re.compile(
    r"(?:\[default(?P<tee>\d{1,6})\]:"  # torchrun --tee
    r"|\[(?:[\w.-]++@)?\d++,(?P<open_mpi>\d{1,6})\]<std(?:out|err)>:(?: (?=(?:  )*+(?! )))?"
    r"|\[(?P<hydra>\d{1,6})\] )?"
    r"(?:\[rank(?P<torch>\d{1,6})\]: ?)?"
)
# A progress bar leaves its line open, so whatever is printed next begins in mid-line.
_AFTER_A_BAR = re.compile(
    r"(?:\[rank\d{1,6}\]: )?Traceback \(most recent call last\):$"
    r"|Fatal Python error: |terminate called "
)
_EXCEPTION = re.compile(_PREFIX.pattern + r"[\w.]{0,200}(?:Error|Exception): ")
_BAR = re.compile(r"%\|[^|]*+\|[^\]]{0,200}+\]")
_NATIVE_LOG = (
    r"\[?[IWEF]\d{3,4} \d\d:\d\d"  # glog, Abseil and PyTorch
    r"|[\d-]{10} [\d:.]{8,18} [IWEF] "  # TensorFlow
    r"|\[[\d:]{8}\] "  # XGBoost
    r"|\[[\w.-]++:\d++\] |\[[\w.-]++\]\[\["  # Open MPI
    r"|\S++ \[\d++\] (?:\S++ )?NCCL "
)
_NOISE = re.compile(
    rf"{_NATIVE_LOG}|\s|[-=*_#~]{{10}}|\*\*\* |muster: |wandb:|\[Gloo\] |frame #\d"
    r"|WARNING: All log messages before absl|[A-Z]++:(?:torch\.distributed|tensorflow)"
    r"|\S++ \w{0,40}Warning: |Exception (?:ignored|raised from) |Error in atexit"
    r"|(?:Aborted|Killed|Terminated|Segmentation fault)(?: \(core dumped\))?$"
    r"|Setting OMP_NUM_THREADS|Extension modules: |(?:Current thread|Thread) 0x"
    r"|For simplicity, JAX has removed|During handling of the|The above exception was"
)
is_native_log = re.compile(_NATIVE_LOG).match
is_native_error = re.compile(r"\[?[EF]\d{3,4} \d\d:\d\d|[\d-]{10} [\d:.]{8,18} [EF] ").match


class Line(NamedTuple):
    number: int
    time: datetime | None
    text: str
    rank: int | None = None
    local_rank: int | None = None
    from_torch: bool = False
    """PyTorch puts the rank before a traceback's lines only if nothing has caught the exception."""

    def follows_at_once(self, other: "Line") -> bool:
        return not (self.time and other.time) or self.time - other.time <= AT_ONCE


def tidy(lines: Sequence[LogLine]) -> list[Line]:
    """Blank lines are left out."""
    tidied: list[Line] = []
    for time, text in lines:
        text = without_colours(text)
        # Open MPI ends some of its messages with a NUL.
        text = text.lstrip("\0").rstrip()
        if "\r" in text:  # In an exception's message it is data, and does not redraw the line.
            text = text.replace("\r", " ") if _EXCEPTION.match(text) else text.rpartition("\r")[2]
        text = text[:LONGEST_LINE]
        if "%|" in text and (bar := _BAR.search(text)):
            text = text[bar.end() :].lstrip()
        if text.endswith("last):") or "Fatal P" in text or "terminate c" in text:
            start = _PREFIX.match(text)
            if start and (glued := _AFTER_A_BAR.search(text, start.end())) and _is_glued(glued):
                text = text[glued.start() :]
        if text.startswith("[") and (prefix := _PREFIX.match(text)):
            rank = prefix["torch"] or prefix["open_mpi"] or prefix["hydra"]
            ranks = _number(rank), _number(prefix["tee"]), bool(prefix["torch"])
            if rest := text[prefix.end() :]:
                tidied.append(Line(len(tidied), time, rest, *ranks))
        elif text:
            tidied.append(Line(len(tidied), time, text))
    return tidied


def is_noise(text: str) -> bool:
    """True for what libraries print on their own account, often while a process shuts down."""
    return bool(_NOISE.match(text))


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(each for each in text.replace("\t", " ") if each.isprintable())


def _is_glued(found: re.Match[str]) -> bool:
    """A space before it would make it a part of a longer phrase, such as `Original Traceback`."""
    return found.start() > found.pos and found.string[found.start() - 1] != " "


def _number(digits: str | None) -> int | None:
    return None if digits is None else int(digits)
