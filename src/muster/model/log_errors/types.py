"""What goes into the search for an error, and what comes out."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from muster.api.status import ErrorKind

SEARCHED_CHARACTERS = 48 * 1024
LONGEST_ERROR = 300
LONGEST_TRACEBACK = 2048


class LogLine(NamedTuple):
    time: datetime | None
    """The lines of a termination message have no times."""
    text: str


@dataclass(frozen=True)
class LogError:
    """The fields are those of `Failure`. Their texts are safe to print, and within the limits."""

    kind: ErrorKind
    line: str
    time: datetime | None = None
    rank: int | None = None
    alike: int = 0
    """How many other ranks under the same launcher failed in the same way."""
    traceback: str = ""
