"""Telling whether the kernel has killed a process for lack of memory."""

from __future__ import annotations

import os
from contextlib import suppress


class MemoryKills:
    def __init__(self, proc: str = "/proc") -> None:
        self._cgroup = _counter_file(proc)
        self._machine = f"{proc}/vmstat"
        self.reset()

    def reset(self) -> None:
        self._before = _count(self._cgroup), _count(self._machine)

    def happened(self) -> bool | None:
        """Whether there was such a kill in the container since `reset`. None means unknown."""
        in_cgroup, on_machine = self._before
        if in_cgroup is not None and (now := _count(self._cgroup)) is not None:
            return now > in_cgroup
        if on_machine is not None and _count(self._machine) == on_machine:
            return False
        return None


def _count(path: str) -> int | None:
    for line in _lines(path):
        name, _, value = line.partition(" ")
        if name == "oom_kill":
            return int(value)
    return None


def _counter_file(proc: str) -> str:
    """Find our cgroup's counter. A container sees its cgroup as the root of the mount, or below."""
    cgroups = {}
    for line in _lines(f"{proc}/self/cgroup"):
        _, controllers, path = line.split(":", 2)
        cgroups.update(dict.fromkeys(controllers.split(","), path))
    for line in _lines(f"{proc}/self/mountinfo"):
        mount, _, source = line.partition(" - ")
        root, point = mount.split(" ")[3:5]
        kind, options = source.split(" ")[0], source.split(" ")[-1].split(",")
        if kind == "cgroup2" and "" in cgroups:
            path, name = cgroups[""], "memory.events"
        elif kind == "cgroup" and "memory" in options and "memory" in cgroups:
            path, name = cgroups["memory"], "memory.oom_control"
        else:
            continue
        below = os.path.relpath(path, root)
        file = os.path.join(point, below, name)
        if not below.startswith("..") and _count(file) is not None:
            return file
    return ""


def _lines(path: str) -> list[str]:
    with suppress(OSError), open(path, "rb") as file:
        return [os.fsdecode(line) for line in file.read().splitlines()]
    return []
