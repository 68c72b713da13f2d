"""What a plan can ask about the end of a container's log. The reconciler reads the answers."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from muster.model.log_errors.types import LogError


class LogQuestion(NamedTuple):
    pod: str
    uid: str
    container: str
    collectors: tuple[str, ...]
    """The sidecars that may have the container's output."""
    attempt: int | None
    """If the container is supervised, the attempt whose part of the log counts."""
    previous: bool
    """True if the kubelet has restarted the container since, or is about to."""
    restarts: int
    """How often the kubelet has restarted it. A supervisor's report has only its first run."""
    as_of: datetime | None
    """A log that has grown, or a later run's, is a new question."""
    exit_code: int | None
    """This is None unless the program has exited by itself."""
    termination_message: str
    """If the log cannot be read, the error is looked for here."""
    texts: tuple[str, ...]
    """What the job's failure rules look for."""


@dataclass(frozen=True)
class LogAnswer:
    error: LogError | None = None
    texts: frozenset[str] = frozenset()
    """Those of the question's texts that the log has."""


class UnreadLogsError(Exception):
    """Ends a plan early. The reconciler reads the logs, and plans again."""

    def __init__(self, questions: tuple[LogQuestion, ...]) -> None:
        self.questions = questions
