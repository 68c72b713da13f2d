"""Which of a pod's Python processes are ranks.

A rank is a Python process that only launchers and other programs, such as shells, stand above.
Whatever a rank starts, such as a data loader's workers, is its helper, and is never disturbed.
"""

from __future__ import annotations

import re
from itertools import takewhile
from typing import Iterator

from . import process_tree
from .process_tree import Process
from .pythons import Pythons, Stack

_LAUNCHER = re.compile(
    r"/(torch/distributed/(run|launch|launcher/api)\.py|torch/multiprocessing/spawn\.py"
    r"|accelerate/commands/|deepspeed/launcher/|horovod/runner/|paddle/distributed/launch/"
    r"|multiprocessing/(forkserver|resource_tracker)\.py)"
)
_RANK_VARIABLES = (b"RANK", b"OMPI_COMM_WORLD_RANK", b"PMI_RANK", b"PROCESS_ID")
_MOST_RANKS = 100_000


def find(pythons: Pythons) -> list[tuple[Process, Stack]]:
    """Each rank with its stack. A launcher that has no ranks stands in for them."""
    ranks: list[tuple[Process, Stack]] = []
    level = pythons.stacks(list(_topmost(pythons, process_tree.children())))
    outermost = level
    while level:
        ranks += [each for each in level if not _is_launcher(each[1])]
        below = [c for process, stack in level if _is_launcher(stack) for c in process.children]
        level = pythons.stacks(list(_topmost(pythons, below)))
    return ranks or outermost


def number_of(process: Process) -> int | None:
    variables = dict(each.partition(b"=")[::2] for each in process.read("environ").split(b"\0"))
    value = next((variables[name] for name in _RANK_VARIABLES if name in variables), b"")
    return int(value) if value.isdigit() and len(value) < len(str(_MOST_RANKS)) else None


def _topmost(pythons: Pythons, processes: list[Process]) -> Iterator[Process]:
    for process in processes:
        if pythons.is_registered(process):
            yield process
        else:
            yield from _topmost(pythons, process.children)


def _is_launcher(stack: Stack) -> bool:
    # A forked process still has its parent's frames, outside those that multiprocessing began.
    own = takewhile(lambda frame: frame.function != "_bootstrap", stack.frames)
    return any(_LAUNCHER.search(frame.file) and frame.function != "_wrap" for frame in own)
