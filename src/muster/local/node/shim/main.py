"""Runs one container for the node, and ends everything in it when the command or the node ends.

Standard input is a socket to the node, with one JSON object a line. The first is a `Launch`. Each
later one is `{"id": N, "run": ARGV}` or `{"id": N, "signal": NUMBER}`, and id 0 is the container's
own command. The replies are `{"id": N, "started": true}`, `{"id": N, "error": TEXT}` and
`{"id": N, "code": EXIT_CODE}`.
"""

import json
import os
import select
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from . import linux
from .view import View, hold

NODE = 0  # The file descriptor of the socket to the node.
MAIN = 0  # The id of the container's own command.
FORWARDED = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)

Message = dict[str, Any]


def main() -> None:
    inbox = Inbox()
    while not (first := inbox.read()):
        pass
    [launch] = first
    try:
        if launch["confinement"]:
            confine(launch["confinement"], launch["mounts"], launch["folder"])
        else:
            linux.adopt_orphans()
        os.chdir(launch["folder"])
    except OSError as error:
        fail(f"cannot set up {error.filename}: {error.strerror}")
    commands = Commands(launch["variables"])
    try:
        commands.start(MAIN, launch["argv"])
        commands.serve(inbox)
    finally:
        commands.kill_all()


def confine(confinement: Message, mounts: list[Message], folder: str) -> None:
    """Return as process 1 of the container. The process that the node started waits outside."""
    for namespace in confinement["namespaces"]:
        linux.join(namespace)
        os.close(namespace)
    linux.unshare(linux.NEW_MOUNT | linux.NEW_PID)
    if inside := os.fork():
        os._exit(exit_code(os.waitpid(inside, 0)[1]))
    linux.mount("", "/", linux.SLAVE | linux.RECURSIVE)
    sources = [hold(Path(mount["source"])) for mount in mounts]
    view = View(Path(confinement["scratch"]))
    for source, mount in zip(sources, mounts, strict=True):
        try:
            place(view, source, mount)
        except OSError as error:
            fail(f"cannot mount at {mount['target']}: {error.strerror}")
    view.ensure(Path(folder), folder=True)
    view.record_shadows()


def place(view: View, source: Path, mount: Message) -> None:
    target = Path(mount["target"])
    if mount["copy_on_write"]:
        view.mount_copy_on_write(source, target)
    elif not mount["if_present"] or view.shows_host_folder(target):
        real = None if mount["read_only"] else Path(mount["source"])
        view.mount(source, target, real, mount["ours"])


class Inbox:
    def __init__(self) -> None:
        self._unfinished = b""

    def read(self) -> list[Message]:
        """Read the node's messages. Exit if the socket closes, as it does however the node dies."""
        with suppress(ConnectionError):
            if chunk := os.read(NODE, 1 << 16):
                *lines, self._unfinished = (self._unfinished + chunk).split(b"\n")
                return [json.loads(line) for line in lines]
        sys.exit(128 + signal.SIGKILL)


class Commands:
    """The container's own command, and the probes and hooks that run beside it."""

    def __init__(self, variables: dict[str, str]) -> None:
        self._variables = variables
        self._pids: dict[int, int] = {}
        # posix_spawnp searches this process's PATH, not the child's.
        os.environ["PATH"] = variables["PATH"]
        self._signals, wake = os.pipe()
        os.set_blocking(wake, False)
        signal.set_wakeup_fd(wake)
        for number in (signal.SIGCHLD, *FORWARDED):
            signal.signal(number, lambda *_: None)

    def start(self, command: int, argv: list[str]) -> None:
        silenced = [0] if command == MAIN else [0, 1, 2]
        try:
            self._pids[command] = os.posix_spawnp(
                argv[0],
                argv,
                self._variables,
                file_actions=[
                    (os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_RDWR, 0) for fd in silenced
                ],
                setpgroup=0,
                setsigdef=signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP},
            )
        except (OSError, ValueError) as error:
            problem = f'exec: "{argv[0]}": {why_not(argv[0], error)}'
            if command == MAIN:
                fail(problem)
            reply(id=command, error=problem)
        else:
            reply(id=command, started=True)

    def serve(self, inbox: Inbox) -> NoReturn:
        while True:
            ready = select.select([NODE, self._signals], [], [])[0]
            if self._signals in ready:
                for number in set(os.read(self._signals, 256)).intersection(FORWARDED):
                    self._signal(MAIN, number)
                self._reap()
            if NODE in ready:
                for order in inbox.read():
                    self._obey(order)

    def kill_all(self) -> None:
        if os.getpid() == 1:
            return  # Linux ends a PID namespace with its first process.
        for command in self._pids:
            self._signal(command, signal.SIGKILL)
        # The children of those that die become ours, so this reaches daemons too.
        while orphans := list(children()):
            for pid in orphans:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)

    def _obey(self, order: Message) -> None:
        if "run" in order:
            self.start(order["id"], order["run"])
        else:
            self._signal(order["id"], order["signal"])

    def _signal(self, command: int, number: int) -> None:
        if pid := self._pids.get(command):
            with suppress(ProcessLookupError, PermissionError):
                send = os.killpg if number == signal.SIGKILL else os.kill
                send(pid, number)

    def _reap(self) -> None:
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            pid, status = ended
            if pid == self._pids[MAIN]:
                sys.exit(exit_code(status))
            for command in [command for command, its in self._pids.items() if its == pid]:
                del self._pids[command]
                reply(id=command, code=exit_code(status))


def children() -> Iterator[int]:
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            _state, parent, *_ = (process / "stat").read_bytes().rpartition(b")")[2].split()
            if int(parent) == os.getpid():
                yield int(process.name)


def why_not(program: str, error: Exception) -> str:
    if isinstance(error, FileNotFoundError) and "/" not in program:
        return "executable file not found in $PATH"
    return getattr(error, "strerror", None) or str(error)


def exit_code(status: int) -> int:
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def reply(**message: object) -> None:
    os.write(NODE, json.dumps(message).encode() + b"\n")


def fail(problem: str) -> NoReturn:
    reply(id=MAIN, error=problem)
    sys.exit(128)
