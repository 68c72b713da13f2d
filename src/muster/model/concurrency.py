"""Whose turn it is in a concurrency group."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import NamedTuple, Self

from muster.api.objects import Metadata


class Waiter(NamedTuple):
    """A job that waits for a turn. Waiters sort in the order in which they get one."""

    created: datetime | None
    name: str
    kind: str
    limit: int

    @classmethod
    def of(cls, kind: str, metadata: Metadata, limit: int) -> Self:
        return cls(metadata.creation_timestamp, metadata.name, kind, limit)


def next_in_turn(waiters: Iterable[Waiter], turns_held: int) -> Iterator[Waiter]:
    """The first of these sorted waiters, as many as may all start now in whatever order.

    Each job has its own limit. One with a high limit does not pass an older one with a low limit.
    """
    limits = set()
    for others, waiter in enumerate(waiters, turns_held):
        limits.add(waiter.limit)
        if others >= min(limits):
            return
        yield waiter
