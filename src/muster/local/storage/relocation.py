"""Moving the persistent cluster out of the cache, where release 0.1.0 kept it.

The move may be killed at any moment, so a whole cluster is always in one of these places:

1. `cluster` in the cache. If the data folder is on another file system, it is copied from here,
   and it is discarded only once the copy is whole.
2. `cluster.arrived` in the data folder, while a link to the kubeconfig is left in the cache.
3. `cluster` in the data folder.
"""

import errno
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from muster.local.errors import LocalError
from muster.local.files.folders import copy_whole, flush, remove, unused
from muster.local.files.home import data_home, former_home
from muster.local.storage.persistent import PersistentCluster


@dataclass(frozen=True)
class Relocation:
    old: PersistentCluster
    new: PersistentCluster

    @staticmethod
    def find() -> "Relocation | None":
        """None if the cache and the data folder are one, as they are under MUSTER_HOME."""
        if (former := former_home()) is None:
            return None
        old, new = former / "cluster", data_home() / "cluster"
        same = old.resolve() == new.resolve()
        return None if same else Relocation(PersistentCluster(old), PersistentCluster(new))

    @property
    def is_due(self) -> bool:
        return self._can_begin or self._arrived.folder.exists()

    @property
    def _can_begin(self) -> bool:
        """A cluster that is running knows its files by their paths, so it stays where it is."""
        return self.old.is_there() and not self.old.keeper_is_alive()

    @property
    def _arrived(self) -> PersistentCluster:
        return PersistentCluster(self.new.folder.with_suffix(".arrived"))

    @property
    def _partial(self) -> Path:
        return self.new.folder.with_suffix(".partial")

    def recover(self, notify: Callable[[str], None]) -> None:
        """Finish or undo a move that was interrupted. The caller holds the locks of both homes."""
        if self.old.is_there():
            remove(self._partial)
            if self._arrived.is_copy_of(self.old):
                self._arrived.erase()  # The original may have run since it was copied.
        if self._arrived.folder.exists():
            self._put_in_place(notify)
        self.old.finish_erasing()
        self._arrived.finish_erasing()

    def move(self, notify: Callable[[str], None]) -> None:
        """Move a stopped cluster out of the cache, if there is one. Call `recover` first."""
        if not self._can_begin:
            return
        self.old.check_format()
        try:
            self._leave_the_cache(notify)
        except OSError as error:
            raise LocalError(
                f"cannot move the local cluster from {self.old.folder} to {self.new.folder}: "
                f"{error}; mend that, or set MUSTER_HOME={self.old.folder.parent} to use it there"
            ) from None
        self._put_in_place(notify)

    def _leave_the_cache(self, notify: Callable[[str], None]) -> None:
        old, arrived = self.old.folder, self._arrived.folder
        if old.is_symlink():  # The user has put the cluster on a disk of their choice.
            arrived.symlink_to(old.resolve())
            old.unlink()
            return
        try:
            old.rename(arrived)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            notify(f"Copying the local cluster from {old} to another file system.")
            copy_whole(old, arrived, self._partial)
            self.old.erase()

    def _put_in_place(self, notify: Callable[[str], None]) -> None:
        self.new.check_format()
        if not self.new.is_there():
            self.new.erase()  # A folder with no objects or files is no second cluster.
        target = self.new.folder
        if target.exists():
            target = unused(target.with_name("earlier-home")) / "cluster"
            target.parent.mkdir(mode=0o700)
        if not self.old.is_there():
            with suppress(OSError):  # The cluster matters more than the link to its kubeconfig.
                self.old.point_to(PersistentCluster(target))
        self._arrived.folder.rename(target)
        flush(target.parent)
        if target == self.new.folder:
            notify(f"The local cluster has moved out of the cache, to {target}.")
        else:
            notify(
                f"A second local cluster was in the cache, and has moved to {target}. "
                f"To use it, set MUSTER_HOME={target.parent}"
            )
