"""Becoming root in a user namespace, which lets anyone make the other kinds of namespace."""

import os
import socket
from pathlib import Path

from muster.local.node.shim import linux

SWITCH = "MUSTER_NO_NAMESPACES"
APPARMOR = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


def gain_privilege() -> str:
    """Enter a user namespace.

    Returns an empty string, or why that is impossible. Linux refuses this to a process that has
    started threads.
    """
    if os.environ.get(SWITCH):
        return f"{SWITCH} is set"
    if not _try_in_child():
        restricted = APPARMOR.exists() and APPARMOR.read_text().strip() == "1"
        return "AppArmor restricts them" if restricted else "this machine refuses them"
    _enter_user_namespace()
    return ""


def _enter_user_namespace() -> None:
    user, group = os.geteuid(), os.getegid()
    linux.unshare(linux.NEW_USER | linux.NEW_MOUNT)
    Path("/proc/self/setgroups").write_text("deny")
    Path("/proc/self/uid_map").write_text(f"0 {user} 1")
    Path("/proc/self/gid_map").write_text(f"0 {group} 1")


def _try_in_child() -> bool:
    """There is no way back out of a user namespace, so a child tries first.

    It tries what pods will need: AppArmor grants the namespace, and then denies its privileges.
    """
    if child := os.fork():
        return _succeeds(child)
    try:
        _enter_user_namespace()
        linux.unshare(linux.NEW_NET | linux.NEW_UTS | linux.NEW_IPC | linux.NEW_PID)
        socket.sethostname("rehearsal")
        if first := os.fork():
            os._exit(0 if _succeeds(first) else 1)
        linux.mount("proc", "/proc", linux.INERT, "proc")
        os._exit(0)
    finally:
        os._exit(1)


def _succeeds(child: int) -> bool:
    return os.waitpid(child, 0)[1] == 0
