"""Exponential backoff and rate limiting."""

import asyncio
import random
import time

RECONNECT_SECONDS = 3
"""The longest pause while the API server is away. Such a try costs little, and this pause is how
long its return can go unnoticed."""


def backoff(failures: int, first: float, most: float) -> float:
    """Seconds to wait after that many failures in a row: doubling, with up to half as jitter."""
    return min(first * 2.0 ** min(failures - 1, 32) * random.uniform(1, 1.5), most)


class RateLimit:
    """A token bucket."""

    def __init__(self, per_second: float, burst: int) -> None:
        self._per_second = per_second
        self._burst = burst
        self._tokens = float(burst)
        self._counted = time.monotonic()

    async def wait(self) -> None:
        self._refill()
        self._tokens -= 1
        if self._tokens < 0:
            await asyncio.sleep(-self._tokens / self._per_second)

    def allows(self) -> bool:
        """Take a token if there is one."""
        self._refill()
        allowed = self._tokens >= 1
        self._tokens -= allowed
        return allowed

    def _refill(self) -> None:
        now = time.monotonic()
        earned = (now - self._counted) * self._per_second
        self._tokens, self._counted = min(self._tokens + earned, self._burst), now
