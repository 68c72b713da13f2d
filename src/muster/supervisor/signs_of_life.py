"""How long the command has been quiet, which the operator compares with `stallTimeoutSeconds`."""

from __future__ import annotations

import time
from typing import Any, Callable


class SignsOfLife:
    def __init__(self, last_step: Callable[[], float | None]) -> None:
        """While `last_step` gives a time, only a new step is a sign of life."""
        self._last_step = last_step
        self._last_output = time.monotonic()

    def observe(self, stream: int, chunk: bytes) -> None:
        self._last_output = time.monotonic()

    def fields(self) -> dict[str, Any]:
        last_step = self._last_step()
        seconds = round(max(time.monotonic() - (last_step or self._last_output), 0), 3)
        return {"quiet": {"seconds": seconds, "countsSteps": last_step is not None}}
