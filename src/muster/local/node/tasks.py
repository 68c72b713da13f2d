"""Running coroutines against each other: until the first finishes, or for the length of a block."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from typing import TypeVar

T = TypeVar("T")


async def first_of(*awaitables: Awaitable[T]) -> T:
    """The outcome of the first to finish, or on a tie the first listed. The rest are cancelled."""
    tasks = [asyncio.ensure_future(each) for each in awaitables]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        return next(task for task in tasks if task in done).result()
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


async def unless(event: asyncio.Event, work: Awaitable[T]) -> T | None:
    """The outcome of `work`, or None if `event` is set first."""

    async def interruption() -> None:
        await event.wait()

    return await first_of(interruption(), work)


@asynccontextmanager
async def meanwhile(*background: Awaitable[object]) -> AsyncIterator[None]:
    """Run `background` while the block lasts. If one of them fails, so does the block."""

    async def run(work: Awaitable[object]) -> None:
        await work

    async with asyncio.TaskGroup() as group:
        tasks = [asyncio.ensure_future(work) for work in background]
        for task in tasks:
            group.create_task(run(task))
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()


async def forever() -> None:
    await asyncio.Event().wait()
