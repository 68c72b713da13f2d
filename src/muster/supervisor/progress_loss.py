"""Deciding that a loss has diverged, which one or two bad losses must never mean."""

from __future__ import annotations

import re
from typing import Any

_REPORTS_TO_DIVERGE = 3
_SPANS_TO_DIVERGE = 4
"""Reports come at intervals, so a value may seem to last only half as long as it does."""
_NOT_FINITE = re.compile(r"\b(nan|inf|infinity)\b", re.IGNORECASE)


class Losses:
    """A bar or a post repeats the last loss under each new step, until the program has another.

    Nothing in such a report shows whether its NaN is new. So the NaN must last several times as
    long as any finite value has.
    """

    def __init__(self) -> None:
        self._bad: list[dict[str, Any]] = []
        self._bad_steps: list[object] = []
        self._finite: str | None = None
        self._since = 0
        self._longest_span: int | None = None

    @property
    def is_bad(self) -> bool:
        return bool(self._bad)

    def add(self, report: dict[str, Any], step: object, distance: int) -> None:
        """`distance` is how many steps the run has made. Reports of one `step` count once."""
        loss = report["loss"]
        finite = None if _NOT_FINITE.search(loss) else loss
        if finite != self._finite:
            if self._finite is not None:
                self.expect_span(distance - self._since)
            self._finite, self._since = finite, distance
        elif finite is None and not self._bad:
            self._since = distance
        if finite is not None:
            self._bad, self._bad_steps = [], []
        elif len(self._bad) < _REPORTS_TO_DIVERGE and (step is None or step not in self._bad_steps):
            self._bad.append(report)
            self._bad_steps.append(step)

    def expect_span(self, steps: int) -> None:
        """Note that the program may take this many steps from one loss to the next."""
        self._longest_span = max(steps, self._longest_span or 1)

    def divergence(self, distance: int, is_repeated: bool) -> dict[str, Any] | None:
        """Return the first of the bad reports, if there have been enough of them."""
        if len(self._bad) < _REPORTS_TO_DIVERGE:
            return None
        span = self._longest_span  # Without one, the value may be a placeholder.
        if is_repeated and (span is None or distance - self._since < _SPANS_TO_DIVERGE * span):
            return None
        return self._bad[0]
