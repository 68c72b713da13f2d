"""Choosing the error that a log ends with."""

import re
from collections.abc import Sequence

from muster.model.log_errors.types import LONGEST_ERROR, LogError, LogLine

_EXCEPTION = re.compile(r"(?:\[rank(\d+)\]: )?(\w+Error\b.*)")


def find_error(lines: Sequence[LogLine], exit_code: int | None) -> LogError | None:
    """`exit_code` is None for a program that is still running, or that Muster has stopped.

    Such a program has an error only if its log shows that it has failed for a reason of its own.
    """
    for time, text in reversed(lines):
        if found := _EXCEPTION.match(text):
            line, rank = found[2][:LONGEST_ERROR], int(found[1]) if found[1] else None
            if "by peer" not in line:
                return LogError("Exception", line, time, rank)
            return None if exit_code is None else LogError("LostPeer", line, time, rank)
    return None


def are_alike(one: str, other: str) -> bool:
    """True if two errors differ at most in their numbers, such as a rank's."""
    return re.sub(r"\d+", "", one) == re.sub(r"\d+", "", other)
