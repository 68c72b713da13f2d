"""Running `progressPattern`, which may backtrack for ever.

`re` holds the interpreter's lock while it matches, and so stops every thread. But it does run
signal handlers, if it is in the main thread. So a timer of CPU time interrupts it there.
"""

from __future__ import annotations

import re
import signal
import time
import warnings
from contextlib import contextmanager
from typing import Any, Iterator

from .progress_run import Reading, whole_number

TOO_SLOW, INVALID = "TooSlow", "Invalid"
_MOST_READINGS = 64
_SECONDS_FOR_A_LOOK = 0.02
_SECONDS_TO_GIVE_UP = 0.25


class PatternError(Exception):
    """Its text is `TOO_SLOW` or `INVALID`."""


class Pattern:
    def __init__(self, text: str) -> None:
        self._text = text
        self._compiled: re.Pattern[str]
        self._problem = ""

    def compile(self) -> bytes:
        """Return a text that every matching line has. It may be empty."""
        with self._guarded(), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._compiled = re.compile(self._text)
            return b"" if self._compiled.flags & re.IGNORECASE else _longest_word(self._text)

    def read(self, lines: Iterator[tuple[float, str]]) -> tuple[list[tuple[float, Reading]], bool]:
        """Match lines that come latest first, and say whether there was time for them all."""
        readings: list[tuple[float, Reading]] = []
        deadline = time.thread_time() + _SECONDS_FOR_A_LOOK
        # Reading the CPU clock takes longer than most matches, and the wall clock is never slower.
        next_check = time.monotonic() + _SECONDS_FOR_A_LOOK
        with self._guarded():
            search, previous = self._compiled.search, None
            for at, line in lines:
                if match := search(line):
                    found = _reading(match)
                    # Identical reports must not use up the limit, or they would hide a hang.
                    if found == previous and found.step_text is not None:
                        readings.pop()
                    readings.append((at, found))
                    previous = found
                    if len(readings) == _MOST_READINGS:
                        break
                if (now := time.monotonic()) > next_check:
                    if (left := deadline - time.thread_time()) <= 0:
                        break
                    next_check = now + left
        return readings[::-1], next(lines, None) is None

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        if self._problem:
            raise PatternError(self._problem)
        signal.signal(signal.SIGVTALRM, _interrupt)
        try:
            try:
                signal.setitimer(signal.ITIMER_VIRTUAL, _SECONDS_TO_GIVE_UP)
                yield
            finally:
                signal.setitimer(signal.ITIMER_VIRTUAL, 0)
                signal.signal(signal.SIGVTALRM, lambda *_: None)
        except Exception as error:
            self._problem = TOO_SLOW if isinstance(error, TimeoutError) else INVALID
            raise PatternError(self._problem) from None


def _interrupt(*_: object) -> None:
    raise TimeoutError


def _reading(match: re.Match[str]) -> Reading:
    groups = {name: text for name, text in match.groupdict().items() if text is not None}
    text, total = groups.pop("step", None), whole_number(groups.pop("total", ""))
    form = "bar" if "%|" in match.string else "line"
    return Reading(whole_number(text), total, groups, step_text=text, form=form)


def _longest_word(pattern: str) -> bytes:
    """The longest run of letters that is outside all groups, alternatives and repeats.

    Colours are removed before a line is matched, and a program may change them between words.
    """
    parser: Any = getattr(re, "_parser", None) or getattr(re, "sre_parse", None)
    if parser is None:
        return b""
    parts = parser.parse(pattern)
    text = "".join(chr(value) if kind is parser.LITERAL else " " for kind, value in parts)
    words: list[str] = re.findall("[A-Za-z]+", text)
    return max(words, key=len, default="").encode()
