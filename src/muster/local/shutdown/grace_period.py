"""Waiting for a cluster's pods to use their grace period, and telling the user about it."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from muster.local.node.machine import NODE_FOLDER
from muster.local.node.shutdown import StoppingPod, StoppingPods
from muster.local.processes.component_set import POLL_SECONDS

# Most pods stop at once, so a wait is reported only after this long.
QUIET_SECONDS = 0.3
TIMEOUT_SECONDS = 60
MOST_NAMED = 5

OnWaiting = Callable[[Sequence[StoppingPod]], None]


def stopping_pods(cluster: Path) -> StoppingPods:
    return StoppingPods(cluster / NODE_FOLDER)


async def wait_for_stop(cluster: Path, stopped: Callable[[], bool], on_waiting: OnWaiting) -> bool:
    """Wait until `stopped` is true.

    Returns False if it is not, a minute after the last grace period.

    `on_waiting` is called at most once, with the pods that are slow to stop.
    """
    began = deadline = time.monotonic()
    has_reported = False
    while not stopped():
        pods = stopping_pods(cluster).read() or []
        deadline = max([deadline, *(pod.deadline for pod in pods)])
        if time.monotonic() > deadline + TIMEOUT_SECONDS:
            return False
        if pods and not has_reported and time.monotonic() > began + QUIET_SECONDS:
            on_waiting(pods)
            has_reported = True
        await asyncio.sleep(POLL_SECONDS)
    return True


def describe_wait(pods: Sequence[StoppingPod], *, interrupted: bool) -> str:
    """`interrupted` is whether the user has pressed Ctrl-C once already."""
    return f"{describe_pods(pods)}; {how_to_kill(interrupted=interrupted)}"


def describe_pods(pods: Sequence[StoppingPod]) -> str:
    seconds = max(math.ceil(max(pod.deadline for pod in pods) - time.monotonic()), 0)
    names = ", ".join(sorted(pod.name for pod in pods)[:MOST_NAMED])
    if len(pods) > MOST_NAMED:
        names += f" and {len(pods) - MOST_NAMED} more"
    return f"waiting up to {seconds} s for {names} to stop"


def how_to_kill(*, interrupted: bool) -> str:
    return f"press Ctrl-C {'again' if interrupted else 'twice'} to kill the pods"
