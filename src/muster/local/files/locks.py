"""Locks on files. The kernel releases them however their holder ends, so none is ever stale."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from muster.local.files.home import make_private

RETRY_SECONDS = 0.02


def try_lock(path: Path) -> FileLock | None:
    """Take the lock, which the caller must then release. None if someone else holds it."""
    lock = FileLock(path, blocking=False, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        return None
    return lock


@asynccontextmanager
async def locked(home: Path, name: str) -> AsyncIterator[None]:
    """Hold an exclusive lock of this name in the cache or the data folder, waiting if need be."""
    path = make_private(home / "locks") / f"{name}.lock"
    while (lock := try_lock(path)) is None:  # noqa: ASYNC110 (a blocked flock cannot be cancelled)
        await asyncio.sleep(RETRY_SECONDS)
    try:
        yield
    finally:
        lock.release()
