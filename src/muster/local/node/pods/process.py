"""One run of a container, as the node sees it: a shim, and the socket that controls it."""

import asyncio
import itertools
import json
import os
import signal
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import asdict
from pathlib import Path

from muster.local.node import shim
from muster.local.node.errors import StartError
from muster.local.node.logs import BLOCK, Log
from muster.local.node.sandboxes.sandbox import Launch
from muster.local.node.shim.main import MAIN
from muster.local.node.tasks import meanwhile

SHIM = (
    *(sys.executable, "-I", "-S", "-X", "utf8", "-c"),
    "import sys; sys.path.append(sys.argv[1]); from shim.main import main; main()",
    str(Path(shim.__file__).parent.parent),
)
# Without a PID namespace, a process that got away can hold the output open for ever.
LAST_OUTPUT_SECONDS = 5


class Process:
    def __init__(self, child: asyncio.subprocess.Process, orders: asyncio.StreamWriter) -> None:
        self._child = child
        self._orders = orders
        self._ids = itertools.count(MAIN + 1)
        self._results: dict[int, asyncio.Future[int]] = {}

    async def exit_code(self) -> int:
        code = await self._child.wait()
        return code if code >= 0 else 128 - code

    def signal(self, number: int, command: int = MAIN) -> None:
        self._send({"id": command, "signal": number})

    def kill(self) -> None:
        """Close the control socket, which makes the shim kill everything in the container."""
        self._orders.close()

    async def execute(self, argv: list[str]) -> int:
        """Run a command beside the container's own, and return its exit code."""
        command = next(self._ids)
        self._results[command] = asyncio.get_running_loop().create_future()
        self._send({"id": command, "run": argv})
        try:
            return await self._results[command]
        finally:
            del self._results[command]
            self.signal(signal.SIGKILL, command)

    async def collect_results(self, replies: asyncio.StreamReader) -> None:
        with suppress(ConnectionError):
            async for line in replies:
                reply = json.loads(line)
                result = self._results.get(reply["id"])
                if result and not result.done() and "started" not in reply:
                    result.set_result(reply.get("code", 128))

    def _send(self, order: object) -> None:
        if not self._orders.is_closing():
            self._orders.write(_line(order))


@asynccontextmanager
async def running(launch: Launch, log: Log) -> AsyncIterator[Process]:
    """Start a container, or raise `StartError`.

    After the block, none of its processes is left, and all of its output is in `log`.
    """
    async with _output_into(log) as output:
        ours, theirs = socket.socketpair()
        replies, orders = await asyncio.open_connection(sock=ours, limit=1 << 22)
        with closing(orders):
            with theirs:
                child = await _start_shim(launch, theirs, output)
            process = Process(child, orders)
            try:
                orders.write(_line(asdict(launch)))
                await _confirm_start(replies)
                async with meanwhile(process.collect_results(replies)):
                    yield process
            finally:
                process.kill()
                await child.wait()


async def _start_shim(
    launch: Launch, control: socket.socket, output: int
) -> asyncio.subprocess.Process:
    try:
        return await asyncio.create_subprocess_exec(
            *SHIM,
            stdin=control.fileno(),
            stdout=output,
            stderr=output,
            pass_fds=launch.confinement.namespaces if launch.confinement else (),
            start_new_session=True,
        )
    except OSError as error:
        raise StartError(f"cannot start a process: {error}") from None


async def _confirm_start(replies: asyncio.StreamReader) -> None:
    reply = {"error": "the container's first process ended early; see its log"}
    with suppress(ConnectionError, ValueError):
        reply = json.loads(await replies.readline())
    if "error" in reply:
        raise StartError(reply["error"])


@asynccontextmanager
async def _output_into(log: Log) -> AsyncIterator[int]:
    """Yield a pipe that feeds `log`.

    Programs open /dev/stdout, which Linux refuses for a socket.
    """
    source, sink = os.pipe()
    reader = asyncio.StreamReader(BLOCK)
    pipe, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(source, "rb", buffering=0)
    )

    async def copy() -> None:
        while chunk := await reader.read(BLOCK):
            log.write(chunk)

    copying = asyncio.create_task(copy())
    try:
        yield sink
    finally:
        os.close(sink)
        with closing(pipe), suppress(TimeoutError):
            await asyncio.wait_for(copying, LAST_OUTPUT_SECONDS)


def _line(message: object) -> bytes:
    return json.dumps(message).encode() + b"\n"
