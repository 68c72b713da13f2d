"""The machine's NVIDIA GPUs, lent to one pod at a time."""

import asyncio
import os
import subprocess
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from itertools import islice

from muster.local.node.objects.container import Container
from muster.local.node.objects.pod import Pod
from muster.local.node.quantity import amount

RESOURCE = "nvidia.com/gpu"
VARIABLE = "CUDA_VISIBLE_DEVICES"


@cache
def devices() -> tuple[str, ...]:
    """Those that the user has kept to, or else all that the driver lists."""
    if VARIABLE in os.environ:
        return tuple(
            dict.fromkeys(
                e
                for each in os.environ[VARIABLE].split(",")
                if (e := each.strip()) not in ("", "-1")
            )
        )
    with suppress(OSError, subprocess.SubprocessError):
        listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, timeout=20, check=True)
        count = sum(line.startswith(b"GPU ") for line in listed.stdout.splitlines())
        return tuple(map(str, range(count)))
    return ()


class Gpus:
    def __init__(self) -> None:
        self._lent: set[str] = set()
        self._returned = asyncio.Condition()

    @asynccontextmanager
    async def lend(self, pod: Pod) -> AsyncIterator[dict[str, dict[str, str]]]:
        """The variables of each container. With no GPU on the machine, there are none."""
        spec = pod.spec
        together = [
            each for each in spec.all_containers if each in spec.containers or each.is_sidecar
        ]
        needed = max(sum(map(_wanted, together)), *map(_wanted, spec.all_containers))
        if needed > len(devices()):
            raise OSError(f"the pod asks for {needed} GPUs, and this machine has {len(devices())}")
        # The scheduler stops counting a pod that is force-deleted a moment before it has died.
        async with self._returned:
            await self._returned.wait_for(lambda: len(devices()) - len(self._lent) >= needed)
            own = [each for each in devices() if each not in self._lent][:needed]
            self._lent.update(own)
        shares, unshared = {}, iter(own)
        for each in spec.all_containers if devices() else ():
            source = unshared if each in together else iter(own)
            shares[each.name] = {VARIABLE: ",".join(islice(source, _wanted(each)))}
        try:
            yield shares
        finally:
            self._lent.difference_update(own)
            async with self._returned:
                self._returned.notify_all()


def _wanted(container: Container) -> int:
    return int(amount(container.resources.limits.get(RESOURCE, "0")))
