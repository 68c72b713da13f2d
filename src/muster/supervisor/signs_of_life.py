"""How long the command has been quiet, which the operator compares with `stallTimeoutSeconds`."""

from __future__ import annotations

import time
from typing import Any

from .progress import Progress


class SignsOfLife:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._last_output = time.monotonic()

    def observe(self, stream: int, chunk: bytes) -> None:
        self._last_output = time.monotonic()

    def fields(self) -> dict[str, Any]:
        """While a pattern is in use, only a new step is a sign of life."""
        last_step = self._progress.last_step_time
        seconds = round(max(time.monotonic() - (last_step or self._last_output), 0), 3)
        quiet = {"seconds": seconds, "countsSteps": last_step is not None}
        if last_step is not None and not self._progress.may_have_matched:
            quiet["neverMatched"] = True
        return {"quiet": quiet}
