"""Running a command in namespaces and cgroups of its own, of which nothing outlives the caller.

Linux ends a PID namespace's processes with its first one, and its mounts and network with them.
Only the cgroups need removing. This file, run as a script, does that once the caller is gone.
"""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from muster.local.processes.process import TETHER

CGROUPS = Path("/sys/fs/cgroup")
PREFIX = "muster-test-"
UNSHARE = ["unshare", "--net", "--mount", "--uts", "--ipc", "--cgroup", "--pid", "--kill-child"]
FURNISH = Path(__file__).with_name("furnish.sh")
REPLACED = ("/run", "/var/lib", "/var/log", "/dev/shm")
REMOVAL_SECONDS = 60


def obstacle(*needed):
    """Why this machine cannot do it, if it cannot. The command must see the `needed` folders."""
    if os.geteuid() != 0:
        return "it needs root"
    if not (CGROUPS / "memory/memory.limit_in_bytes").exists():
        return f"it needs cgroup v1 at {CGROUPS}"
    if hidden := [each for each in needed if any(map(each.resolve().is_relative_to, REPLACED))]:
        return f"it needs {hidden[0]}, but has its own {', '.join(REPLACED)}"
    if refused := [each for each in own_cgroups() if not os.access(each, os.W_OK)]:
        return f"it cannot make a cgroup in {refused[0]}"
    trial = subprocess.run([*UNSHARE, "true"], capture_output=True, text=True)
    return f"it cannot make namespaces: {trial.stderr.strip()}" if trial.returncode else None


def own_cgroups():
    """Ours go beneath these, so that the caller's limits hold for them too."""
    entries = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return [
        CGROUPS / controllers.removeprefix("name=") / path.lstrip("/")
        for _, controllers, path in entries
        if controllers
    ]


def run_isolated(command, logs):
    """Return its exit status. To it, the root file system is read-only, and `logs` is /run/logs."""
    _remove_abandoned()
    cgroups = [parent / f"{PREFIX}{os.getpid()}" for parent in own_cgroups()]
    sweeper = [sys.executable, __file__, *cgroups]
    with subprocess.Popen(sweeper, stdin=subprocess.PIPE, start_new_session=True):
        for cgroup in cgroups:
            _create(cgroup)
        return subprocess.call(
            [*TETHER, str(os.getpid()), *UNSHARE, "sh", FURNISH, logs, *command],
            preexec_fn=lambda: [(each / "cgroup.procs").write_text("0") for each in cgroups],
        )


def _create(cgroup):
    cgroup.mkdir()
    for name in ("cpuset.cpus", "cpuset.mems"):  # A new cpuset has none, and admits no process.
        if (cgroup / name).exists():
            (cgroup / name).write_text((cgroup.parent / name).read_text())


def _remove_abandoned():
    """Those of a run whose sweeper was killed too."""
    found = [each for parent in own_cgroups() for each in parent.glob(f"{PREFIX}*")]
    _remove([each for each in found if not Path("/proc", each.name.removeprefix(PREFIX)).exists()])


def _remove(cgroups):
    deadline = time.monotonic() + REMOVAL_SECONDS
    while left := [Path(each) for top in cgroups for each, _, _ in os.walk(top, topdown=False)]:
        if time.monotonic() > deadline:
            sys.exit(f"cannot remove the cgroup {left[0]}")
        for cgroup in left:
            with suppress(OSError):  # It is busy until its last process has died.
                # runc freezes a container for a moment to update it, and the frozen cannot die.
                if (cgroup / "freezer.state").exists():
                    (cgroup / "freezer.state").write_text("THAWED")
                cgroup.rmdir()
        time.sleep(0.05)


if __name__ == "__main__":
    sys.stdin.read()
    _remove(sys.argv[1:])
