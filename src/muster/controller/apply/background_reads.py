"""Reads that no reconcile waits for, because they depend on more than the API server."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Generic, TypeVar

from muster.controller.reconciler import ObjectKey

ActionT = TypeVar("ActionT")


class BackgroundReads(ABC, Generic[ActionT]):
    """A job has one read at a time. Its result goes into the cache, and the job is enqueued."""

    def __init__(self, enqueue: Callable[[ObjectKey], None]) -> None:
        self.in_progress: dict[ObjectKey, asyncio.Task[None]] = {}
        self._enqueue = enqueue

    def start(self, key: ObjectKey, action: ActionT) -> None:
        if key not in self.in_progress:
            self.in_progress[key] = asyncio.create_task(self._run(key, action))

    async def aclose(self) -> None:
        tasks = list(self.in_progress.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    @abstractmethod
    async def _read_into_cache(self, key: ObjectKey, action: ActionT) -> None: ...

    async def _run(self, key: ObjectKey, action: ActionT) -> None:
        try:
            await self._read_into_cache(key, action)
            self._enqueue(key)
        finally:
            del self.in_progress[key]
