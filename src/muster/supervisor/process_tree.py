"""The processes that descend from the supervisor, as /proc shows them."""

from __future__ import annotations

import os
from typing import Iterator, NamedTuple


class Process(NamedTuple):
    pid: int
    folder: str
    """/proc may belong to an outer PID namespace, so the folder's name may differ from `pid`."""
    children: list[Process]

    def read(self, name: str) -> bytes:
        try:
            with open(f"{self.folder}/{name}", "rb") as file:
                return file.read()
        except OSError:
            return b""

    def status(self) -> Status:
        lines = self.read("status").decode(errors="replace").split("\n")
        return Status(dict(line.partition(":")[::2] for line in lines))


class Status(NamedTuple):
    """What the kernel says about a process's main thread."""

    fields: dict[str, str]

    @property
    def state(self) -> str:
        """A letter, as `ps` shows it. It is empty if the process has gone."""
        return self.fields.get("State", "").strip()[:1]

    def has(self, mask: str, signal: int) -> bool:
        return bool(int(self.fields.get(mask, "0"), 16) >> (signal - 1) & 1)

    @property
    def ids(self) -> list[int]:
        """The process's id in each namespace, from that of /proc inwards."""
        return [
            int(each) for each in (self.fields.get("NSpid") or self.fields.get("Pid", "")).split()
        ]


def children() -> list[Process]:
    """The supervisor's children, each with its own."""
    own = Process(0, "/proc/self", []).status().ids
    by_parent: dict[int, list[Process]] = {}
    for name in filter(str.isdigit, os.listdir("/proc") if own else ()):
        found = Process(0, f"/proc/{name}", by_parent.setdefault(int(name), []))
        status = found.status()
        if len(ids := status.ids) == len(own):
            by_parent.setdefault(int(status.fields["PPid"]), []).append(found._replace(pid=ids[-1]))
    return by_parent.get(own[0], []) if own else []


def with_descendants(processes: list[Process]) -> Iterator[Process]:
    left = list(processes)
    while left:
        yield (process := left.pop())
        left += process.children
