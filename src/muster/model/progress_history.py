"""`status.progress.history`: a job's steps and losses over time, in one short string."""

from contextlib import suppress
from typing import NamedTuple

from muster.api.progress import MOST_POINTS


class Point(NamedTuple):
    seconds: int
    """The time since the job was created."""
    step: int
    loss: float | None


def points(history: str) -> list[Point]:
    """Others can write a status too, so a point that cannot be read is left out."""
    found = []
    for text in history.split()[-MOST_POINTS:]:
        with suppress(ValueError):
            seconds, step, loss = text.split(",")
            found.append(Point(int(seconds), int(step), _number(loss)))
    return found


def extended(history: str, seconds: int, step: int, loss: str) -> str:
    """Past the limit, the point that leaves the smallest gap goes, so the rest stay spread out."""
    kept = [*points(history), Point(seconds, step, _number(loss))]
    if len(kept) > MOST_POINTS:
        inner = range(1, len(kept) - 1)
        del kept[min(inner, key=lambda i: kept[i + 1].seconds - kept[i - 1].seconds)]
    return " ".join(
        f"{each.seconds},{each.step},{'' if each.loss is None else format(each.loss, '.4g')}"
        for each in kept
    )


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None
