"""The host is out of reach. Here, the cluster's own namespaces play the host."""

import os
import subprocess
import sys
from pathlib import Path

from tests.cluster.isolation import PREFIX, own_cgroups
from tests.cluster.supplies import REPOSITORY
from tests.support.waiting import eventually

# As a container runtime would, it leaves a mount, and a daemon in a frozen cgroup.
LITTER = """
mkdir /run/litter /sys/fs/cgroup/freezer/pod
mount -t tmpfs litter /run/litter
setsid sleep infinity >/dev/null &
echo $! >/sys/fs/cgroup/freezer/pod/cgroup.procs
echo FROZEN >/sys/fs/cgroup/freezer/pod/freezer.state
echo littered
wait
"""


def cgroups():
    return [each for parent in own_cgroups() for each in parent.glob(f"{PREFIX}*")]


def test_the_hosts_files_and_settings_are_read_only():
    for path in ("/etc", "/proc/sys/kernel/pid_max", "/sys/module"):
        assert not os.access(path, os.W_OK)


def test_kill_9_leaves_nothing():
    program = f"""
from tests.cluster.isolation import run_isolated
run_isolated(["sh", "-ec", {LITTER!r}], "{REPOSITORY}")
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as caller:
        assert caller.stdout.readline() == b"littered\n"
        assert cgroups()
        caller.kill()

    # A cgroup cannot go while it has a process, nor a mount namespace stay without one.
    eventually(lambda: not cgroups())
    assert "litter" not in Path("/proc/mounts").read_text()
