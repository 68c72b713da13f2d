"""Starting the command, and finding and ending every process that comes of it."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from contextlib import suppress
from typing import Iterator

_PR_SET_CHILD_SUBREAPER = 36
_IGNORED_BY_PYTHON = (signal.SIGPIPE, signal.SIGXFSZ)


class Processes:
    """Process 1 answers for its whole PID namespace. Any other signals only its own children.

    A child keeps its id until it is reaped, so such a signal cannot reach a stranger. The children
    of a child that dies become ours, and so their turn comes too.
    """

    def __init__(self, shells_ignored_signals: int) -> None:
        """Create this before any signal handler is installed."""
        self._is_first = os.getpid() == 1
        if not self._is_first and sys.platform == "linux":
            _adopt_orphans()
        self._dispositions = _inherited_dispositions(shells_ignored_signals)
        self._has_terminal = _is_in_foreground()
        self._command: subprocess.Popen[bytes] | None = None
        self._asked_to_end: set[int] = set()
        self.status: int | None = None
        """How the last command ended: its exit code, or its signal as a negative number."""

    @property
    def command_runs(self) -> bool:
        return self._command is not None

    def start(self, argv: list[bytes], variables: dict[bytes, bytes], out: int, err: int) -> None:
        self.status = None
        self._asked_to_end.clear()
        self._command = subprocess.Popen(
            argv, env=variables, stdout=out, stderr=err, close_fds=False, preexec_fn=self._in_child
        )

    def _in_child(self) -> None:
        # The command leads its own process group, so that its `kill 0` does not reach us.
        if self._has_terminal:
            os.setpgid(0, 0)
            signal.signal(signal.SIGTTOU, signal.SIG_IGN)
            os.tcsetpgrp(0, os.getpid())
        else:
            os.setsid()
        for number, disposition in self._dispositions.items():
            signal.signal(number, disposition)

    def reap(self) -> bool:
        """Collect the children that have ended. Return True if any is left."""
        while True:
            try:
                pid, status = os.waitpid(-1, os.WNOHANG)
            except ChildProcessError:
                return False
            if pid == 0:
                return True
            if self._command and pid == self._command.pid:
                was_killed = os.WIFSIGNALED(status)
                self.status = -os.WTERMSIG(status) if was_killed else os.WEXITSTATUS(status)
                self._command.returncode = self.status
                self._command = None
                if sys.platform != "linux":  # Only Linux lets us adopt orphans.
                    with suppress(OSError):
                        os.killpg(pid, signal.SIGKILL)

    def signal_command(self, number: int) -> None:
        if self._command:
            _send(self._command.pid, number)

    def terminate_orphans(self) -> None:
        """Send SIGTERM to each child that has not had it yet."""
        for pid in set(_children()) - self._asked_to_end:
            self._asked_to_end.add(pid)
            _send(pid, signal.SIGTERM)

    def kill_all(self) -> bool:
        """Send SIGKILL to all that can be reached now. Return True once nothing is left."""
        has_children = self.reap()
        if self._is_first:
            # This includes what `kubectl exec` started, as an MPI launcher does with its ranks.
            try:
                os.kill(-1, signal.SIGKILL)
            except ProcessLookupError:
                return True
            except PermissionError:
                pass
            return False
        if has_children:
            self.signal_command(signal.SIGKILL)
            for pid in _children():
                _send(pid, signal.SIGKILL)
        return not has_children


def _send(pid: int, number: int) -> None:
    # A process that `sudo` started may be out of reach. The stop is then never confirmed.
    with suppress(PermissionError, ProcessLookupError):
        os.kill(pid, number)


def _adopt_orphans() -> None:
    import ctypes  # Some images lack it, and process 1 does without.

    arguments = [ctypes.c_ulong(each) for each in (1, 0, 0, 0)]
    if ctypes.CDLL(None, use_errno=True).prctl(_PR_SET_CHILD_SUBREAPER, *arguments):
        raise OSError(ctypes.get_errno(), "cannot adopt orphaned processes")


def _inherited_dispositions(shells_ignored: int) -> dict[int, signal.Handlers]:
    dispositions: dict[int, signal.Handlers] = {}
    for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
        is_ignored = signal.getsignal(number) == signal.SIG_IGN
        if number in _IGNORED_BY_PYTHON:
            is_ignored = bool(shells_ignored >> (number - 1) & 1)
        dispositions[number] = signal.SIG_IGN if is_ignored else signal.SIG_DFL
    return dispositions


def _is_in_foreground() -> bool:
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:
        return False


def _children() -> Iterator[int]:
    """/proc may belong to an outer PID namespace, as on the local node, so ids are translated."""
    own = _ids("self")[1]
    for name in os.listdir("/proc") if own else ():
        parent, ids = _ids(name) if name.isdigit() else (0, [])
        if parent == own[0] and len(ids) >= len(own):
            yield ids[len(own) - 1]


def _ids(process: str) -> tuple[int, list[int]]:
    """The id of a process's parent, and its own id in each namespace from that of /proc inwards."""
    try:
        with open(f"/proc/{process}/status", "rb") as file:
            fields = dict(line.partition(b":")[::2] for line in file)
        ids = fields.get(b"NSpid") or fields[b"Pid"]
        return int(fields[b"PPid"]), [int(each) for each in ids.split()]
    except (OSError, KeyError):
        return 0, []
