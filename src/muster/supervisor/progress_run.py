"""What one run of the command has said of its progress. `api/progress_sample.py` reads this."""

from __future__ import annotations

import re
import time
from collections import deque
from contextlib import suppress
from typing import Any, NamedTuple

from .progress_loss import Losses

_MOST_METRICS = 16
_LONGEST_NAME, _LONGEST_VALUE = 40, 24
_LONGEST_UNROUNDED = 10
_LARGEST_STEP = 10**15
_REMEMBERED_STEPS = 16
_REPORTS_TO_GO_BACK = 3
_SHORTEST_WINDOW, _LONGEST_WINDOW = 5, 300

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_./-]")
_NOT_IN_A_VALUE = re.compile(r"[^ -~]")


class Reading(NamedTuple):
    """One of the program's reports."""

    step: int | None
    total: int | None
    metrics: dict[str, str]
    percent: int | None = None
    step_text: str | None = None
    """What a pattern's `step` matched, which need not be a whole number."""
    form: str = "line"
    """This is "line", "bar" or "post". The last two repeat the latest loss at every step."""


class _Mark(NamedTuple):
    position: int
    """The step, or the percentage for a program that reports no steps."""
    time: float


def whole_number(text: object) -> int | None:
    digits = str(text).strip().replace(",", "")
    with suppress(ValueError):
        if len(digits) < 20 and 0 <= (number := float(digits)) < _LARGEST_STEP:
            return int(number)
    return None


class Run:
    def __init__(self, attempt: int) -> None:
        self._identity = {"attempt": attempt, "run": round(time.time(), 3)}
        self._count = 0
        self._divergence: dict[str, Any] | None = None
        self.forget_source()

    def forget_source(self) -> None:
        self._latest = Reading(None, None, {})
        self._total: int | None = None
        self._metrics: dict[str, str] = {}
        self._unix_time = 0.0
        self._first: _Mark | None = None
        self._stride: int | None = None
        self._marks: list[_Mark] = []
        """The rate is measured from the first of these. The last is the latest position."""
        self._behind: list[int] = []
        self._step_texts: deque[int] = deque(maxlen=_REMEMBERED_STEPS)
        self._distance = 0
        """How many steps the run has made. Unlike the step, it never goes back."""
        self._losses = Losses()

    @property
    def has_begun(self) -> bool:
        return self._first is not None or bool(self._metrics)

    @property
    def has_diverged(self) -> bool:
        return self._divergence is not None

    def add(self, reading: Reading, at: float) -> bool:
        """Return True if the reading has a new step. `at` is a monotonic time."""
        text = hash(reading.step_text)
        if is_new := reading.step_text is not None and text not in self._step_texts:
            self._step_texts.append(text)
        return self._add(reading, at) or is_new

    def _add(self, reading: Reading, at: float) -> bool:
        self._total = reading.total or self._total
        # The last post of Hugging Face's Trainer has only a percentage.
        if reading.step is None and reading.percent is not None and self._total:
            reading = reading._replace(step=self._total * reading.percent // 100)
        position = reading.percent if reading.step is None else reading.step
        last = self._marks[-1].position if self._marks else None
        if position and last and position < last and self._total == self._latest.total:
            if position in self._behind:
                return False
            # The ranks in one pod print their steps a little out of order.
            self._behind.append(position)
            if 2 * position > last and len(self._behind) < _REPORTS_TO_GO_BACK:
                return True
        unix_time = round(time.time() - (time.monotonic() - at), 3)
        self._count += 1
        if position and position != last:
            self._distance += max(position - (last or position), 1)
        elif position is None and last is None:
            self._distance += 1
        is_first_loss = "loss" not in self._metrics
        self._add_metrics(reading.metrics)
        if "loss" in reading.metrics:
            self._check_loss(reading, unix_time, is_first_loss)
        # A program that resumes from a checkpoint may report 0 before it has read that.
        if position and position != last:
            self._move(_Mark(position, at))
            self._latest, self._unix_time = reading._replace(total=self._total), unix_time
            return True
        if not self._marks:
            self._unix_time = unix_time
        return False

    def _move(self, mark: _Mark) -> None:
        self._first, marks, self._behind = self._first or mark, self._marks, []
        if not marks or mark.position < marks[-1].position:
            self._marks = [mark, mark, mark]
            return
        stride = mark.position - marks[-1].position
        self._stride = min(stride, self._stride or stride)
        window = min(max((mark.time - self._first.time) / 4, _SHORTEST_WINDOW), _LONGEST_WINDOW)
        is_old = mark.time - marks[1].time >= window
        self._marks = [marks[1], mark, mark] if is_old else [marks[0], marks[1], mark]

    def _add_metrics(self, metrics: dict[str, str]) -> None:
        for written, value in metrics.items():
            name = _NOT_IN_A_NAME.sub("_", written[:_LONGEST_NAME])
            others = len(self._metrics) - ("loss" in self._metrics)
            if name in self._metrics or name == "loss" or (name and others < _MOST_METRICS - 1):
                self._metrics[name] = _short(value.strip())

    def _check_loss(self, reading: Reading, unix_time: float, is_first: bool) -> None:
        loss, losses = self._metrics["loss"], self._losses
        report = {"step": reading.step, "loss": loss, "time": unix_time}
        losses.add(report, reading.step_text or reading.step, self._distance)
        # A post has no placeholder, so the wait for its first loss shows how often one comes.
        if is_first and reading.form == "post" and losses.is_bad:
            losses.expect_span(reading.step or self._distance)
        found = losses.divergence(self._distance, is_repeated=reading.form != "line")
        self._divergence = self._divergence or found

    def as_json(self, problem: str) -> dict[str, Any] | None:
        if not (self.has_begun or self._divergence or problem):
            return None
        latest, marks, pace, origin = self._latest, self._marks, None, None
        if marks and (distance := marks[-1].position - marks[0].position):
            pace = float(f"{(marks[-1].time - marks[0].time) / distance:.4g}")
        if self._first and self._stride and latest.step is not None:
            origin = max(self._first.position - self._stride, 0)
        fields = {
            **self._identity,
            "count": self._count,
            "time": self._unix_time,
            "step": latest.step,
            "total": latest.total,
            "percent": latest.percent if latest.step is None else None,
            "metrics": dict(self._metrics) or None,
            "pace": pace or None,
            "origin": origin,
            "divergence": self._divergence,
            "problem": problem or None,
        }
        return {name: value for name, value in fields.items() if value is not None}


def _short(value: str) -> str:
    if len(value) > _LONGEST_UNROUNDED and not value.isdigit():
        with suppress(ValueError):
            return f"{float(value):.6g}"
    return _NOT_IN_A_VALUE.sub("?", value[:_LONGEST_VALUE])
