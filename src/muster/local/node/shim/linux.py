"""The Linux system calls that Python 3.11 does not offer."""

import ctypes
import os
from pathlib import Path

NEW_MOUNT = 0x00020000
NEW_UTS = 0x04000000
NEW_IPC = 0x08000000
NEW_USER = 0x10000000
NEW_PID = 0x20000000
NEW_NET = 0x40000000

READ_ONLY = 0x1
INERT = 0x2 | 0x4 | 0x8  # nosuid, nodev and noexec
REMOUNT = 0x20
BIND = 0x1000
MOVE = 0x2000
RECURSIVE = 0x4000
UNBINDABLE = 0x20000
SLAVE = 0x80000

_DETACH = 2
_SET_CHILD_SUBREAPER = 36

_libc = ctypes.CDLL(None, use_errno=True)


def unshare(flags: int) -> None:
    _check(_libc.unshare(flags), "unshare")


def join(namespace: int) -> None:
    _check(_libc.setns(namespace, 0), "setns")


def mount(
    source: str | Path, target: str | Path, flags: int = 0, kind: str = "", options: str = ""
) -> None:
    paths = os.fsencode(source), os.fsencode(target)
    _check(_libc.mount(*paths, kind.encode(), ctypes.c_ulong(flags), options.encode()), target)


def unmount(target: Path) -> None:
    _check(_libc.umount2(os.fsencode(target), _DETACH), target)


def adopt_orphans() -> None:
    _check(_libc.prctl(_SET_CHILD_SUBREAPER, ctypes.c_ulong(1)), "prctl")


def _check(result: int, subject: str | Path) -> None:
    if result != 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number), subject)
