"""An error that a log shows, whether or not it ended the program."""

from dataclasses import dataclass, field
from enum import Enum, auto

from muster.api.status import ErrorKind
from muster.model.log_errors.lines import Line

ABORTED, KILLED = 134, 137


class Origin(Enum):
    UNCAUGHT = auto()
    """The process has certainly failed."""
    ENTRY = auto()
    """The traceback starts where the program does, but top-level code may have caught it."""
    CHILD = auto()
    """It ended a process that `multiprocessing` had started."""
    CAUGHT = auto()
    THREAD = auto()
    IGNORED = auto()
    """It was raised in a destructor or an exit handler."""
    NATIVE = auto()
    """It is a fatal message from outside Python."""


@dataclass(eq=False)
class Finding:
    kind: ErrorKind
    text: str
    origin: Origin
    lines: list[Line]
    """The lines that lead up to the error, and the error's own."""
    exit_codes: tuple[int, ...] = ()
    """The exit codes that it can explain."""
    message: list[Line] = field(default_factory=list)
    """What was printed at once after those lines. It may be the rest of the error's message."""
    rank: int | None = None
    seems_handled: bool = False
    """The lines around it read like those of a program that has caught it."""

    @property
    def first(self) -> Line:
        return self.lines[0]

    @property
    def last(self) -> Line:
        return self.lines[-1]

    def explains(self, exit_code: int) -> bool:
        """A process that has certainly failed may crash, or be killed, while it shuts down."""
        if self.origin is Origin.UNCAUGHT or exit_code in self.exit_codes:
            return True
        return self.kind == "LostPeer" and exit_code != KILLED
