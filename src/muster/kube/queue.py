"""A queue of keys that need attention. It holds no events: a key is either due or not."""

import asyncio
import time
from collections.abc import Container, Hashable, Iterator
from typing import Generic, TypeVar

from muster.kube.pacing import backoff

K = TypeVar("K", bound=Hashable)

# For less, uvloop hands back a plain callback, which cannot say when it is due.
SHORTEST_WAIT_SECONDS = 0.001


class WorkQueue(Generic[K]):
    """Hands each key to one worker at a time. A key that is added meanwhile runs once more."""

    def __init__(self, first_retry: float = 0.05, longest_retry: float = 60) -> None:
        self._retry = (first_retry, longest_retry)
        self._ready: asyncio.Queue[K] = asyncio.Queue()
        self._due: dict[K, float] = {}
        """Since when, the oldest first."""
        self._working: dict[K, float] = {}
        """How long each had been due."""
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._failures: dict[K, int] = {}

    def __len__(self) -> int:
        return len(self._due)

    def __iter__(self) -> Iterator[K]:
        return iter(self._due)

    def add(self, key: K) -> None:
        if key not in self._due:
            self._due[key] = time.monotonic()
            if key not in self._working:
                self._ready.put_nowait(key)

    def add_after(self, key: K, seconds: float) -> None:
        """Wake the key later. Of two wake-up times the earlier wins."""
        loop = asyncio.get_running_loop()
        if timer := self._timers.get(key):
            if timer.when() <= loop.time() + seconds:
                return
            timer.cancel()
        self._timers[key] = loop.call_later(max(seconds, SHORTEST_WAIT_SECONDS), self._wake, key)

    async def take(self) -> K:
        """Wait for a key. The caller must hand it back through `done` or `failed`.

        This spends its wake-up, if it has one: the worker sees what that was for, and sets another.
        """
        key = await self._ready.get()
        self._working[key] = time.monotonic() - self._due.pop(key)
        if timer := self._timers.pop(key, None):
            timer.cancel()
        return key

    def waited(self, key: K) -> float:
        """For how many seconds a key that is being worked on had been due."""
        return self._working[key]

    def longest_wait(self) -> float:
        now = time.monotonic()
        return now - next(iter(self._due.values()), now)

    def keep_only(self, wanted: Container[K]) -> None:
        """Drop the other keys that wait for a worker."""
        for _ in range(self._ready.qsize()):
            if (key := self._ready.get_nowait()) in wanted:
                self._ready.put_nowait(key)
            else:
                del self._due[key]

    def done(self, key: K) -> None:
        self._failures.pop(key, None)
        self._hand_back(key)

    def failed(self, key: K) -> None:
        """Try again later: the more failures in a row, the later."""
        self._failures[key] = self._failures.get(key, 0) + 1
        self.add_after(key, backoff(self._failures[key], *self._retry))
        self._hand_back(key)

    def _hand_back(self, key: K) -> None:
        del self._working[key]
        if key in self._due:
            self._ready.put_nowait(key)

    def _wake(self, key: K) -> None:
        del self._timers[key]
        self.add(key)
