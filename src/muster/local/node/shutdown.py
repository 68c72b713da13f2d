"""How other processes tell the node to stop its pods, and how it tells them which are left.

They use signals and a file, so that pods get their grace period even if the API server has died.
"""

import asyncio
import signal
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

# These are names rather than numbers, because commands import this file before they refuse an
# unsupported system, which may lack the signals.
STOP_PODS = "SIGUSR1"
"""Stop every pod within its grace period, start no other, and go on serving logs."""
KILL_PODS_AND_EXIT = "SIGUSR2"


class Shutdown:
    """What the node has been told to do. On SIGTERM it stops its pods and then exits."""

    def __init__(self) -> None:
        self.stop_pods = asyncio.Event()
        self.kill_pods = asyncio.Event()
        self.exit = asyncio.Event()

    def listen(self) -> None:
        orders = {
            STOP_PODS: [self.stop_pods],
            "SIGINT": [self.stop_pods, self.exit],
            "SIGTERM": [self.stop_pods, self.exit],
            KILL_PODS_AND_EXIT: [self.stop_pods, self.kill_pods, self.exit],
        }
        for name, events in orders.items():
            asyncio.get_running_loop().add_signal_handler(signal.Signals[name], _set_all, events)


def _set_all(events: Sequence[asyncio.Event]) -> None:
    for event in events:
        event.set()


class StoppingPod(msgspec.Struct, frozen=True):
    namespace: str
    name: str
    containers: tuple[str, ...]
    deadline: float
    """When its grace period ends, by `time.monotonic`, which all processes share on Linux."""


class StoppingPods:
    """The file that lists the pods that are still running, from the moment of `STOP_PODS`."""

    def __init__(self, node_folder: Path) -> None:
        self._path = node_folder / "stopping.json"

    def read(self) -> list[StoppingPod] | None:
        """None until the node has begun to stop its pods, and empty once all have ended."""
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=list[StoppingPod])
        except (OSError, msgspec.DecodeError):
            return None

    def write(self, pods: Sequence[StoppingPod]) -> None:
        partial = self._path.with_suffix(".partial")
        with suppress(OSError):  # If the node failed over a full disk, its pods would die with it.
            partial.write_bytes(msgspec.json.encode(pods))
            partial.replace(self._path)

    def forget(self) -> None:
        self._path.unlink(missing_ok=True)
