"""The program's ordinary output, which shows whether it went on after an error."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import cached_property

from muster.model.log_errors.findings import ABORTED, Finding, Origin
from muster.model.log_errors.lines import AT_ONCE, Line, is_native_error, is_native_log, is_noise

LATE = timedelta(seconds=1)
USUAL_EXIT = timedelta(seconds=3)
"""How long Python may take to exit after an uncaught exception, without any exit handler."""
LAST_FEW = 8
MOST_COMPARED = 80

# An error did not end the program if more ordinary lines than these follow it: late, or at all.
# Exit handlers and other threads print a little even after an error that was fatal.
_MOST_LINES = {
    Origin.UNCAUGHT: (20, 200),
    Origin.ENTRY: (3, 50),
    Origin.NATIVE: (3, 50),
}
_MOST_LINES_IF_CAUGHT = (0, 10)
_MOST_LINES_OF_A_HANDLER = 3
_GOING_ON = re.compile(
    r"(?i)\b(?:(?:going|carrying|moving) on|continuing|proceeding|retrying|trying again"
    r"|ignoring|ignored|skipping|falling back|will (?:retry|continue|try again)|from scratch"
    r"|starting (?:without|a?fresh|anew|over)|using (?:the |a )?(?:default|fallback))"
)
_CLEANING_UP = re.compile(r"(?i)upload|\bsync|clean|shut|\bclos|flush|\bsav|\bexit|teardown")
_NUMBER = re.compile(r"0x[0-9a-fA-F]++|\d++")


def without_numbers(text: str) -> str:
    return _NUMBER.sub("0", text)


class Output:
    def __init__(self, lines: list[Line], findings: list[Finding], launchers: set[int]) -> None:
        self._all, self._findings, self._launchers = lines, findings, launchers

    @cached_property
    def lines(self) -> list[Line]:
        left_out = set(self._launchers)
        for each in self._findings:
            # A program may catch an error, print it, and exit with a code of its own.
            is_ordinary = each.kind == "Exception" and each.origin in (Origin.CAUGHT, Origin.ENTRY)
            left_out.update(line.number for line in each.lines[: -1 if is_ordinary else None])
            if each.kind != "Exception" or (
                each.origin is Origin.NATIVE and each.explains(ABORTED)
            ):
                left_out.update(line.number for line in each.message)
        left_out |= self._further_lines(is_native_error)
        return [n for n in self._all if n.number not in left_out and not is_noise(n.text)]

    @cached_property
    def _signs_of_life(self) -> list[Line]:
        doubtful = self._further_lines(is_native_log)
        return [each for each in self.lines if each.number not in doubtful]

    def _further_lines(self, is_record: Callable[[str], object]) -> set[int]:
        """A library's log record may have further lines, which look like the program's own."""
        numbers, record = set(), None
        for line in self._all:
            if is_record(line.text):
                record = line
            elif record and record.time and line.follows_at_once(record):
                numbers.add(line.number)
        return numbers

    def went_on_after(self, error: Finding, is_strict: bool) -> bool:
        most_late, most = _MOST_LINES.get(error.origin, _MOST_LINES_IF_CAUGHT)
        if (is_strict or error.seems_handled) and error.origin is not Origin.UNCAUGHT:
            most_late = 0
        if not self._all or error.last.number + most_late >= self._all[-1].number:
            return False
        lines, end = self._signs_of_life, error.last
        if len(lines) > most and lines[-1 - most].number > end.number:
            return True
        if len(lines) <= most_late or (line := lines[-1 - most_late]).number <= end.number:
            return False
        return bool(line.time and end.time and line.time - end.time > LATE)

    def said_it_goes_on(self, error: Finding) -> bool:
        """True if the program's own words, straight after a traceback, say that it has caught it.

        Python prints the same traceback whether or not top-level code has caught the exception, and
        an exit handler may print at once too. So only the words tell the two apart.
        """
        if error.kind != "Exception" or error.origin not in (Origin.ENTRY, Origin.CAUGHT):
            return False
        words = [each.text[:200] for each in error.message if not is_noise(each.text)]
        if len(words) > _MOST_LINES_OF_A_HANDLER:  # This is a long message, or buffered output.
            return False
        return any(
            _GOING_ON.search(each) and not _CLEANING_UP.search(each)
            for each in words
            if without_numbers(each) not in self._routine
        )

    @cached_property
    def _routine(self) -> set[str]:
        """Standard output may land just after a traceback, although it was printed before it."""
        after_errors = {line.number for each in self._findings for line in each.message}
        return {without_numbers(n.text[:200]) for n in self.lines if n.number not in after_errors}

    def outlived(self, error: Finding, exited: datetime | None) -> bool:
        """True if the program printed or exited well after this error."""
        if not (time := error.last.time):
            return False
        if exited and exited - time > USUAL_EXIT:
            return True
        return any(each.time and each.time - time > LATE for each in self._signs_of_life[-1:])

    def count_after(self, error: Finding) -> int:
        return len(self.lines) - bisect(self.lines, error.last.number, key=lambda n: n.number)

    def copies_of(self, line: Line) -> int:
        return sum(each.text == line.text for each in self.lines[-MOST_COMPARED:])

    def last_words(self) -> Line | None:
        """Buffered output may have slipped in after the message of an exit."""
        return _unlike_others(self.lines, AT_ONCE / 10) or next(reversed(self.lines), None)

    def last_words_of(self, rank: int | None, local_rank: int | None) -> Line | None:
        """The last line of one of a launcher's processes, unless it only reports progress."""
        errors = {each.last.number for each in self._findings}
        lines = [
            each
            for each in self.lines[-MOST_COMPARED:]
            if each.number not in errors
            if each.rank in (None, rank) and each.local_rank in (None, local_rank)
        ]
        return _unlike_others(lines, LATE)


def _unlike_others(lines: list[Line], window: timedelta) -> Line | None:
    """The latest of the last lines that differs from all others in more than its numbers."""
    forms = Counter(
        map(without_numbers, dict.fromkeys(each.text for each in lines[-MOST_COMPARED:]))
    )
    routine = sorted((form for form in forms if forms[form] > 1), key=len, reverse=True)
    for line in reversed(lines[-LAST_FEW:]):
        if line.time and (last := lines[-1].time) and last - line.time > window:
            return None
        rest = without_numbers(line.text)
        for form in routine:  # Two processes may have written their reports into one line.
            rest = rest.replace(form, "")
        if rest.strip():
            return line if line.time or line is lines[-1] else None
    return None
