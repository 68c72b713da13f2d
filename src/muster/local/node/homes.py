"""Stand-ins for the user's home folder, in which `.kube` leads to the local cluster.

Some programs open `~/.kube/config` whatever KUBECONFIG says. Without a mount namespace, the only
way to give them another file is another HOME. It has a link to each of the other entries of the
real one. The pods of a namespace share it, so that they see each other's new files.
"""

import asyncio
import os
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from muster.local.node.write_back import move

KUBE = ".kube"


class Homes:
    def __init__(self) -> None:
        self._users = Counter[Path]()
        self._changing = asyncio.Lock()

    @asynccontextmanager
    async def using(self, home: Path, kubeconfig: bytes) -> AsyncIterator[None]:
        """When the block ends, what is new in `home` is moved to the real home folder."""
        try:
            async with self._changing:
                self._users[home] += 1
                await asyncio.to_thread(_furnish, home, kubeconfig)
            yield
        finally:
            async with self._changing:
                self._users[home] -= 1
                await asyncio.to_thread(_keep_new_entries, home, bool(self._users[home]))


def _furnish(home: Path, kubeconfig: bytes) -> None:
    (home / KUBE).mkdir(parents=True, exist_ok=True)
    (fresh := home / KUBE / "config.new").write_bytes(kubeconfig)
    fresh.replace(home / KUBE / "config")
    names = {entry.name for entry in Path.home().iterdir()}
    for entry in home.iterdir():
        if _is_our_link(entry) and entry.name not in names:
            entry.unlink()
    for name in names - {entry.name for entry in home.iterdir()}:
        (home / name).symlink_to(Path.home() / name)


def _keep_new_entries(home: Path, in_use: bool) -> None:
    if not os.access(Path.home(), os.W_OK):
        return
    for entry in list(home.iterdir()):
        if entry.name == KUBE or _is_our_link(entry):
            continue
        real = Path.home() / entry.name
        # A running pod's open files survive a rename, but not a copy to another disk.
        if in_use and home.stat().st_dev != real.parent.stat().st_dev:
            continue
        move(entry, real)
        if not entry.exists():
            entry.symlink_to(real)


def _is_our_link(entry: Path) -> bool:
    return entry.is_symlink() and entry.readlink() == Path.home() / entry.name
