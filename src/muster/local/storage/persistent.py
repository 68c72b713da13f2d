"""The folder of the persistent cluster, through which commands talk to its keeper process."""

import errno
import os
from dataclasses import dataclass
from pathlib import Path

import msgspec

from muster.local.control_plane.commands import ETCD_DATA
from muster.local.errors import LocalError
from muster.local.files.folders import remove, unused, write_whole
from muster.local.files.home import make_private
from muster.local.node.machine import NODE_FOLDER

FORMAT = 1
STOP, KILL = b"\n", b"k"
"""What commands write to the keeper's pipe. After KILL, pods do not get their grace period."""


class Report(msgspec.Struct):
    """The keeper's status file, which it first writes when the cluster is ready."""

    programs: str
    workdir: str
    notices: dict[str, str]
    problems: dict[str, str] = {}


@dataclass(frozen=True)
class PersistentCluster:
    """The cluster's folder. Its keeper process holds the reading end of a named pipe there.

    The pipe shows whether the keeper is alive, and a byte written to it stops the keeper. No pid
    is stored, because after a crash it might be another program's.
    """

    folder: Path

    @property
    def kubeconfig(self) -> Path:
        return self.folder / "kubeconfig"

    @property
    def keeper_log(self) -> Path:
        return self.folder / "logs" / "keeper.log"

    @property
    def _format(self) -> Path:
        return self.folder / "format"

    @property
    def _pipe(self) -> Path:
        return self.folder / "keeper.pipe"

    @property
    def _report(self) -> Path:
        return self.folder / "report.json"

    @property
    def _discarded(self) -> Path:
        return self.folder.with_name(f"{self.folder.name}.discarded")

    def is_there(self) -> bool:
        """False for a folder that has no objects or files, such as one that `point_to` made."""
        has_contents = any((self.folder / name).exists() for name in (ETCD_DATA, NODE_FOLDER))
        return has_contents or self.keeper_is_alive()

    def is_copy_of(self, other: "PersistentCluster") -> bool:
        """True if both have the same certificate authority, which is unique to a cluster."""
        ours, theirs = (each.folder / "pki" / "ca.crt" for each in (self, other))
        return ours.exists() and theirs.exists() and ours.read_bytes() == theirs.read_bytes()

    def point_to(self, moved: "PersistentCluster") -> None:
        """Keep the path of the kubeconfig working, in the place of a cluster that has moved.

        Only that file is linked, so that no tool that cleans this folder can reach the cluster.
        The format keeps release 0.1.0 from starting a second cluster here.
        """
        make_private(self.folder)
        write_whole(self._format, os.fsencode(f"moved to {moved.folder}\n"))
        self.kubeconfig.unlink(missing_ok=True)
        self.kubeconfig.symlink_to(moved.kubeconfig)

    def erase(self) -> None:
        """Delete the folder.

        It is renamed first, so that an interruption cannot leave half a cluster.
        """
        if self.folder.exists():
            remove(self.folder.rename(unused(self._discarded)))

    def finish_erasing(self) -> None:
        for leftover in self.folder.parent.glob(f"{self._discarded.name}*"):
            remove(leftover)

    def check_format(self) -> None:
        found = self._format.read_text().strip() if self._format.exists() else str(FORMAT)
        if found != str(FORMAT):
            raise LocalError(
                f"{self.folder} has format {found!r}, and this Muster reads only format {FORMAT}; "
                "upgrade Muster, or set MUSTER_HOME to another folder"
            )

    def prepare_for_keeper(self) -> int:
        """Make the folder if need be, and return the end of the pipe for a new keeper to hold."""
        make_private(self.folder)
        if not self._format.exists():
            write_whole(self._format, f"{FORMAT}\n".encode())
        self._report.unlink(missing_ok=True)
        self._pipe.unlink(missing_ok=True)
        os.mkfifo(self._pipe, 0o600)
        # Open for writing too, or each command that closed the pipe would wake the keeper.
        return os.open(self._pipe, os.O_RDWR)

    def keeper_is_alive(self) -> bool:
        return self._send_to_keeper(b"")

    def ask_keeper_to_stop(self) -> None:
        self._send_to_keeper(STOP)

    def ask_keeper_to_kill(self) -> None:
        self._send_to_keeper(KILL)

    def read_report(self) -> Report | None:
        """Read the keeper's report.

        None unless the keeper is alive and the cluster has become ready.
        """
        try:
            contents = self._report.read_bytes()
        except FileNotFoundError:
            return None
        return msgspec.json.decode(contents, type=Report) if self.keeper_is_alive() else None

    def write_report(self, report: Report) -> None:
        write_whole(self._report, msgspec.json.encode(report))

    def withdraw_report(self) -> None:
        self._report.unlink(missing_ok=True)

    def _send_to_keeper(self, message: bytes) -> bool:
        if not self._pipe.is_fifo():
            return False
        try:
            pipe = os.open(self._pipe, os.O_WRONLY | os.O_NONBLOCK)
            with os.fdopen(pipe, "wb", buffering=0) as writer:
                writer.write(message)
        except OSError as error:
            if error.errno in (errno.ENOENT, errno.ENXIO, errno.EPIPE):
                return False
            raise
        return True
