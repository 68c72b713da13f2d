"""Two operators that share a lease, and the hand that kills them."""

import asyncio
import os
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections import Counter
from contextlib import suppress
from pathlib import Path
from random import Random

import msgspec

from muster.kinds.registry import SERVED
from muster.local.processes.process import TETHER

FLAGS = [
    "--leader-elect",
    "--leader-elect-lease-duration=2s",
    "--leader-elect-renew-deadline=1500ms",
    "--leader-elect-retry-period=250ms",
    "--metrics-bind-address=0",
    "--health-probe-bind-address=0",
    "--no-capture-logs",  # There is no node to ask for them.
    "--log-format=json",
]
LONGEST_REIGN_SECONDS = 4


class Operators:
    def __init__(self, kubeconfig: Path, faults: Counter[str]) -> None:
        self._faults = faults
        self.errors: list[str] = []
        operator = [sys.executable, "-m", "muster", "operator", f"--kubeconfig={kubeconfig}"]
        self._command = [*TETHER, str(os.getpid()), *operator]
        self._processes: set[Process] = set()
        self._leaders: asyncio.Queue[Process] = asyncio.Queue()

    async def keep_one_running(self) -> None:
        """As a Deployment would, until cancelled."""
        while True:
            process = await asyncio.create_subprocess_exec(*self._command, *FLAGS, stderr=PIPE)
            self._processes.add(process)
            try:
                last_words = await self._listen(process)
                code = await process.wait()
            finally:
                self._processes.remove(process)
                _kill(process)
                await process.wait()
            if code == 1 and "lease" in last_words:  # A starved leader is right to give up.
                self._faults["leases lost"] += 1
            elif code != -signal.SIGKILL:
                self.errors.append(f"an operator exited with {code}: {last_words}")

    async def keep_killing(self, random: Random) -> None:
        """Each leader gets a moment to work. Every fifth one's standby goes first."""
        while leader := await self._leaders.get():
            await asyncio.sleep(random.uniform(0.5, LONGEST_REIGN_SECONDS))
            if self._faults["standbys killed"] * 5 <= self._faults["leaders killed"]:
                self._faults["standbys killed"] += sum(map(_kill, self._processes - {leader}))
            self._faults["leaders killed"] += _kill(leader)

    async def _listen(self, process: Process) -> str:
        """Returns its last line."""
        assert process.stderr
        line, awaited = b"", {"leading", *(f"running {kind}s" for kind in SERVED)}
        async for line in process.stderr:
            with suppress(msgspec.DecodeError):
                entry = msgspec.json.decode(line)
                if awaited == {entry["event"]}:  # A leader with empty caches has nothing to lose.
                    self._leaders.put_nowait(process)
                awaited.discard(entry["event"])
                if entry["level"] == "error":
                    self.errors.append(f"an operator logged an error: {entry}")
        return line.decode().strip()


def _kill(process: Process) -> bool:
    """Returns whether it was alive."""
    try:
        process.kill()
    except ProcessLookupError:
        return False
    return True
