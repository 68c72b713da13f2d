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
class _Slot:
    address: IPv4Address
    taken: asyncio.Lock = field(default_factory=asyncio.Lock)


class Addresses:
    """Assigns addresses by pod name, so that a cached address also reaches a replacement pod."""

    def __init__(self, subnet: IPv4Network = SUBNET) -> None:
        self._unused: Iterator[IPv4Address] = islice(subnet.hosts(), 1, None)
        self._slots: dict[tuple[str, str], _Slot] = {}

    def of(self, pod: Pod) -> IPv4Address:
        return self._slot(pod).address

    @asynccontextmanager
    async def held_by(self, pod: Pod) -> AsyncIterator[IPv4Address]:
        """Hold the pod's address, once any force-deleted pod of the same name has died."""
        slot = self._slot(pod)
        async with slot.taken:
            yield slot.address

    def _slot(self, pod: Pod) -> _Slot:
        key = (pod.metadata.namespace, pod.metadata.name)
        if key not in self._slots:
            self._slots[key] = _Slot(next(self._unused, None) or self._reclaim_oldest())
        return self._slots[key]

    def _reclaim_oldest(self) -> IPv4Address:
        key = next(key for key, slot in self._slots.items() if not slot.taken.locked())
        return self._slots.pop(key).address
