"""Two operator processes that share a lease, and are killed and restarted over and over."""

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

from muster.kinds.custom_resources import CUSTOM_RESOURCES
from muster.local.processes.process import TETHER

FLAGS = [
    "--leader-elect",
    "--leader-elect-lease-duration=2s",
    "--leader-elect-renew-deadline=1500ms",
    "--leader-elect-retry-period=250ms",
    "--metrics-bind-address=0",
    "--health-probe-bind-address=0",
    "--no-capture-logs",  # There is no node to read logs from.
    "--log-format=json",
]
SUPERVISOR_URL = "--supervisor-url=http://127.0.0.1:1"
"""The played supervisors are given the operators' ports, so nothing calls this."""
LONGEST_LEADERSHIP_SECONDS = 4


class Operators:
    def __init__(self, kubeconfig: Path, faults: Counter[str], errors: list[str]) -> None:
        self._faults, self._errors = faults, errors
        operator = [sys.executable, "-m", "muster", "operator", f"--kubeconfig={kubeconfig}"]
        self._command = [*TETHER, str(os.getpid()), *operator]
        self._processes: set[Process] = set()
        self._leaders: asyncio.Queue[Process] = asyncio.Queue()

    async def keep_one_running(self, port: int) -> None:
        """Restart an operator whenever it exits, as a Deployment would, until cancelled."""
        address = f"127.0.0.1:{port}"
        flags = [*FLAGS, f"--supervisor-bind-address={address}", SUPERVISOR_URL]
        while True:
            process = await asyncio.create_subprocess_exec(*self._command, *flags, stderr=PIPE)
            self._processes.add(process)
            try:
                last_line = await self._read_log(process)
                code = await process.wait()
            finally:
                self._processes.remove(process)
                _kill(process)
                await process.wait()
            if code == 1 and "lease" in last_line:  # A starved leader is right to give up.
                self._faults["leases lost"] += 1
            elif code != -signal.SIGKILL:
                self._errors.append(f"an operator exited with {code}: {last_line}")

    async def keep_killing(self, random: Random) -> None:
        """Kill each leader after a moment of work, and every fifth time kill the standby first."""
        while leader := await self._leaders.get():
            await asyncio.sleep(random.uniform(0.5, LONGEST_LEADERSHIP_SECONDS))
            if self._faults["standbys killed"] * 5 <= self._faults["leaders killed"]:
                self._faults["standbys killed"] += sum(map(_kill, self._processes - {leader}))
            self._faults["leaders killed"] += _kill(leader)

    async def _read_log(self, process: Process) -> str:
        """Note errors and leadership from the operator's log, and return its last line."""
        assert process.stderr
        line, awaited = b"", {"leading", *(f"running {kind}s" for kind in CUSTOM_RESOURCES)}
        async for line in process.stderr:
            with suppress(msgspec.DecodeError):
                entry = msgspec.json.decode(line)
                # Killing a leader tests nothing until it has started on every kind.
                if awaited == {entry["event"]}:
                    self._leaders.put_nowait(process)
                awaited.discard(entry["event"])
                if entry["level"] == "error":
                    self._errors.append(f"an operator logged an error: {entry}")
        return line.decode().strip()


def _kill(process: Process) -> bool:
    """Kill the process, and return whether it was still alive."""
    try:
        process.kill()
    except ProcessLookupError:
        return False
    return True
