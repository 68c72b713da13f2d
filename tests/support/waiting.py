"""Waiting for a condition: `eventually` in plain code, and `until` in a coroutine.

Both call `look` until its result satisfies `holds`, which by default means that it is true, and
return that result. The pause between looks is a fiftieth of the time waited so far, so a long wait
costs little CPU and still ends within 2% of the moment when the condition came true.
"""

import asyncio
import inspect
import time

PATIENCE_SECONDS = 120
SHORTEST_PAUSE_SECONDS = 0.005
LONGEST_PAUSE_SECONDS = 0.2


def eventually(look, holds=bool, *, seconds=PATIENCE_SECONDS):
    began = time.monotonic()
    while not holds(seen := look()):
        if time.monotonic() - began > seconds:
            raise _gave_up(seconds, seen)
        time.sleep(_pause(began, SHORTEST_PAUSE_SECONDS))
    return seen


async def until(look, holds=bool, *, seconds=PATIENCE_SECONDS, pause=SHORTEST_PAUSE_SECONDS):
    """`look` may return an awaitable. `pause` is the shortest pause between looks."""
    began, seen = time.monotonic(), None
    try:
        async with asyncio.timeout(seconds) as patience:
            while True:
                result = look()
                seen = await result if inspect.isawaitable(result) else result
                if holds(seen):
                    return seen
                await asyncio.sleep(_pause(began, pause))
    except TimeoutError:
        if patience.expired():
            raise _gave_up(seconds, seen) from None
        raise


def _pause(began, shortest):
    return max(shortest, min((time.monotonic() - began) / 50, LONGEST_PAUSE_SECONDS))


def _gave_up(seconds, seen):
    return AssertionError(f"gave up waiting after {seconds} s; last saw {seen!r}")
