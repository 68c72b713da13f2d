"""Validation problems and warnings, and the suggestions that go with them."""

import difflib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    path: Path
    complaint: str
    """The rest of a sentence that begins with the path: "is not a field"."""

    def __str__(self) -> str:
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        return f"{''.join(steps).removeprefix('.')} {self.complaint}".lstrip()


@dataclass(frozen=True)
class Notice:
    """Something in a job that works, but perhaps not as its author meant."""

    reason: str
    message: str


def beyond(schema_problems: Sequence[Problem], found: Iterable[Problem]) -> list[Problem]:
    """Return the problems in `found` that are not side effects of `schema_problems`.

    Values that violate the schema are removed before the other checks run, which can then miss
    them.
    """
    return [each for each in found if not any(_follows(each, cause) for cause in schema_problems)]


def _follows(problem: Problem, cause: Problem) -> bool:
    """True if `problem` may exist only because the field of `cause` was removed."""
    *parent, last = cause.path
    if list(problem.path[: len(parent)]) != parent:
        return False
    if isinstance(last, int):  # The list's later entries have moved up.
        return True
    step = str(problem.path[len(parent)]) if len(problem.path) > len(parent) else ""
    return step == last or _resembles(last, step)


@lru_cache(maxsize=256)  # Thousands of problems can lie under one field.
def _resembles(word: str, other: str) -> bool:
    return bool(did_you_mean(word, [other]))


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Return a "did you mean" suffix for an error message, or an empty string."""
    folded = {choice.lower(): choice for choice in choices}
    close = difflib.get_close_matches(word.lower(), folded, n=1, cutoff=0.7)
    return f"; did you mean {folded[close[0]]}?" if close else ""
