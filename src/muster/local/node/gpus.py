"""The machine's GPUs, each allocated to one pod at a time."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Self

from muster import quantities
from muster.local.node.nvidia import VISIBLE_DEVICES, DriverError, chosen_from, find_devices
from muster.local.node.objects.container import Container
from muster.local.node.objects.pod import Pod

RESOURCE = "nvidia.com/gpu"


@dataclass(frozen=True)
class Allocation:
    by_container: Mapping[str, Sequence[str]]
    """Each container's devices. Empty on a machine with no GPU, where there is nothing to hide."""

    def variables(self, container: Container, declared: Mapping[str, str]) -> dict[str, str]:
        """Set CUDA_VISIBLE_DEVICES.

        As on a real node, a value in the spec picks among the container's GPUs.
        """
        if (devices := self.by_container.get(container.name)) is None:
            return {}
        if VISIBLE_DEVICES in declared:
            devices = chosen_from(devices, declared[VISIBLE_DEVICES])
        return {VISIBLE_DEVICES: ",".join(devices)}


class Gpus:
    def __init__(self, devices: Sequence[str], notice: str = "") -> None:
        self.devices = devices
        self.notices = {"gpus": notice} if notice else {}
        self._allocated: set[str] = set()
        self._returned = asyncio.Condition()

    @classmethod
    def of_this_machine(cls) -> Self:
        try:
            return cls(find_devices())
        except DriverError as error:
            advice = f"Mend the driver, or name them in {VISIBLE_DEVICES}."
            return cls([], f"No GPUs are offered: nvidia-smi {error}. {advice}")

    @asynccontextmanager
    async def allocate(self, pod: Pod) -> AsyncIterator[Allocation]:
        shares = _shares(pod)
        own = await self._take(max(share.stop for share in shares.values()))
        try:
            yield Allocation(
                {name: own[share] for name, share in shares.items()} if self.devices else {}
            )
        finally:
            self._allocated.difference_update(own)
            async with self._returned:
                self._returned.notify_all()

    async def _take(self, count: int) -> list[str]:
        if count > len(self.devices):
            raise OSError(
                f"the pod asks for {count} GPUs, and this machine has {len(self.devices)}"
            )
        # The scheduler stops counting a pod that is force-deleted a moment before it has died.
        async with self._returned:
            await self._returned.wait_for(lambda: len(self._free()) >= count)
            taken = self._free()[:count]
            self._allocated.update(taken)
        return taken

    def _free(self) -> list[str]:
        return [device for device in self.devices if device not in self._allocated]


def _shares(pod: Pod) -> dict[str, slice]:
    """Each container's slice of the pod's GPUs.

    An init container's slice is reused after it exits.
    """
    shares, kept = {}, 0
    for container in pod.spec.all_containers:
        wanted = int(quantities.parse(container.resources.limits.get(RESOURCE, "0")))
        shares[container.name] = slice(kept, kept + wanted)
        if container in pod.spec.lasting_containers:
            kept += wanted
    return shares
