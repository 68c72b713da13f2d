"""Answering the operator when it asks where this pod's ranks stand."""

from __future__ import annotations

import json
import threading
from collections import Counter
from typing import Any, Callable

from . import ranks
from .pythons import Pythons, Stack

_MOST_BYTES = 48 * 1024
_MOST_STACKS = 32
_MOST_RANKS_OF_A_STACK = 256


class StackRequests:
    """An answer is sent once. If it gets lost, the operator asks again."""

    def __init__(self, pythons: Pythons, send_now: Callable[[], None]) -> None:
        self._pythons = pythons
        self._send_now = send_now
        self._request = ""
        self._answer: list[dict[str, Any]] | None = None

    def begin(self, request: str) -> None:
        """This and `fields` are called in the channel's thread."""
        if not self._request:
            self._request = request
            threading.Thread(target=self._collect, daemon=True).start()

    def fields(self) -> dict[str, Any]:
        request, answer = self._request, self._answer
        if answer is not None:
            self._request, self._answer = "", None
        return {"stacks": {"request": request, "processes": answer}} if request else {}

    def _collect(self) -> None:
        try:
            found = [(ranks.number_of(each), stack) for each, stack in ranks.find(self._pythons)]
        except Exception:
            found = []
        self._answer = _within_limit(found)
        self._send_now()


def _within_limit(found: list[tuple[int | None, Stack]]) -> list[dict[str, Any]]:
    # Processes that inherited one number, as under `torch.multiprocessing.spawn`, have none.
    uses = Counter(number for number, _ in found)
    alike: dict[Stack, list[int | None]] = {}
    for number, stack in found:
        alike.setdefault(stack, []).append(number if uses[number] == 1 else None)
    rarest = sorted(alike.items(), key=lambda each: len(each[1]))[:_MOST_STACKS]
    depth = 100
    while True:
        answer = [
            {
                "state": stack.state,
                "count": len(numbers),
                "ranks": [each for each in numbers if each is not None][:_MOST_RANKS_OF_A_STACK],
                "frames": [frame._asdict() for frame in stack.frames[:depth]],
            }
            for stack, numbers in rarest
        ]
        if not depth or len(json.dumps(answer)) <= _MOST_BYTES:
            return answer
        depth = depth * 3 // 4
