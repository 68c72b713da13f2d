"""The addresses of the pods' network."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from ipaddress import IPv4Address, IPv4Network
from itertools import islice

from muster.local.node.objects.pod import Pod

SUBNET = IPv4Network("10.244.0.0/16")
GATEWAY = SUBNET[1]


@dataclass(frozen=True)
class _Seat:
    address: IPv4Address
    taken: asyncio.Lock = field(default_factory=asyncio.Lock)


class Addresses:
    """An address belongs to a pod's name, so peers that resolved it once find a replacement too."""

    def __init__(self, subnet: IPv4Network = SUBNET) -> None:
        self._unused: Iterator[IPv4Address] = islice(subnet.hosts(), 1, None)
        self._seats: dict[tuple[str, str], _Seat] = {}

    def of(self, pod: Pod) -> IPv4Address:
        return self._seat(pod).address

    @asynccontextmanager
    async def held_by(self, pod: Pod) -> AsyncIterator[IPv4Address]:
        """Waits for any force-deleted namesake that is still being killed."""
        seat = self._seat(pod)
        async with seat.taken:
            yield seat.address

    def _seat(self, pod: Pod) -> _Seat:
        key = (pod.metadata.namespace, pod.metadata.name)
        if key not in self._seats:
            self._seats[key] = _Seat(next(self._unused, None) or self._reclaim_oldest())
        return self._seats[key]

    def _reclaim_oldest(self) -> IPv4Address:
        key = next(key for key, seat in self._seats.items() if not seat.taken.locked())
        return self._seats.pop(key).address
