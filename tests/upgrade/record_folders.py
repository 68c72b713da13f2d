"""Records the folder that this checkout's `muster local up` leaves, with jobs under way in it.

    RECORD_INTO=tests/upgrade/format2 pytest tests/upgrade/record_folders.py

A folder holds the path of the Python that ran it and the machine's host name, so
`format1/README.md` shows how to make both neutral. The recording fails if they are not.
"""

import io
import os
import shutil
import signal
import socket
import subprocess
import sys
import tarfile
from functools import partial
from pathlib import Path

import pytest
import yaml

from muster.kube import kubeconfig
from muster.local import programs
from tests.local.machine import pid_of, processes_in
from tests.support.command import ROOT, muster, script
from tests.support.jobs import jax_job
from tests.support.real import Api, eventually
from tests.support.world import JobHandle

PLACE = Path("/tmp/muster-recording")
CLAIM = {
    "apiVersion": "v1",
    "kind": "PersistentVolumeClaim",
    "metadata": {"name": "checkpoints"},
    "spec": {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}},
}
WITH_CLAIM = {
    "volumeMounts": [{"name": "out", "mountPath": "/out"}],
    "pod": {
        "volumes": [{"name": "out", "persistentVolumeClaim": {"claimName": "checkpoints"}}],
        "terminationGracePeriodSeconds": 20,  # `down` may wait this long for the deaf rank.
    },
}

# Each rank saves a checkpoint and runs on. A rank that finds its checkpoint finishes.
RUNNING = """
if [ -e /out/rank-$PROCESS_ID ]; then echo "resumed from $(cat /out/rank-$PROCESS_ID)"; exit; fi
echo "step 4$PROCESS_ID" > /out/rank-$PROCESS_ID
exec sleep 9999
"""
# In attempt 0, rank 0 fails and rank 1 ignores SIGTERM. Rank 0 fails again in the first attempt
# that finds the file `upgraded`, and the attempt after that succeeds.
RESTARTING = """
case $MUSTER_ATTEMPT/$PROCESS_ID in
0/0) until [ -e /out/deaf ]; do sleep 0.1; done; echo "failed before the upgrade"; exit 1;;
0/1) trap '' TERM; touch /out/deaf; exec sleep 9999;;
*/0) if rm /out/upgraded; then echo "failed after the upgrade"; exit 1; fi;;
esac
"""
FINISHED = 'echo "failed in attempt $MUSTER_ATTEMPT"; exit 1'
JOBS = [
    jax_job("running", Worker=script(RUNNING, 2, "OnFailure", **WITH_CLAIM), backoffLimit=1),
    jax_job(
        "restarting",
        Worker=script(RESTARTING, 2, "OnFailure", **WITH_CLAIM),
        restartScope="Group",
        backoffLimit=2,
    ),
    jax_job(
        "finished", Worker=script(FINISHED, 1, "OnFailure"), restartScope="Group", backoffLimit=1
    ),
]


@pytest.fixture
def tools(background):
    """The cluster's programs, copied to a neutral path."""
    prefix = background(programs.fetch()).parent
    PLACE.mkdir()
    yield shutil.copytree(prefix.resolve(), PLACE / "programs" / prefix.name, symlinks=True) / "bin"
    shutil.rmtree(PLACE)


@pytest.fixture
def local(tools):
    local = partial(muster, "local", cwd=PLACE, MUSTER_HOME=PLACE)
    yield local
    local("down")


@pytest.mark.parametrize("ending", ["stopped", "killed"])
def test_record(local, tools, background, ending):
    assert local("up").status == 0
    cluster = PLACE / "cluster"
    kubectl = [tools / "kubectl", "--kubeconfig", cluster / "kubeconfig", "--cache-dir="]
    manifests = yaml.safe_dump_all([CLAIM, *JOBS])
    subprocess.run([*kubectl, "create", "-f-"], input=manifests, text=True, check=True)

    api = Api(background, kubeconfig.load(cluster / "kubeconfig"), "default")
    running, restarting, finished = (
        JobHandle(api, "JAXJob", name, api.get("JAXJob", name)["metadata"]["uid"])
        for name in ("running", "restarting", "finished")
    )
    eventually(lambda: len(list(cluster.glob("node/claims/*/rank-*"))) == 2)
    eventually(lambda: running.status.reason == "Running")
    eventually(lambda: restarting.status.tracking.ended_by and restarting.pods() == ["worker-1"])
    eventually(lambda: finished.status.ending == "Failed")
    eventually(lambda: len(finished.owned("ConfigMap")["jaxjob-logs"]["data"]) == 2)
    api.close()

    if ending == "stopped":
        assert local("down").status == 0
    else:
        os.kill(pid_of("muster.local.keeper", cluster), signal.SIGKILL)
    eventually(lambda: not processes_in(PLACE))
    pack(cluster, Path(os.environ["RECORD_INTO"], "folders", f"{ending}.tar.xz"))


def pack(cluster, path):
    """Archive the folder, less its keys and whatever describes the machine that it ran on."""
    private = [socket.gethostname(), Path.home(), ROOT, sys.base_prefix, "PRIVATE KEY"]
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "x:xz") as archive:
        for file in [cluster, *sorted(cluster.rglob("*"))]:
            if not (entry := archive.gettarinfo(file, file.relative_to(cluster.parent).as_posix())):
                continue  # An archive cannot hold etcd's sockets.
            if "/running/" in entry.name:
                continue  # A live pod's mount points mirror the machine's file system.
            is_secret = entry.name.startswith(("cluster/pki/", "cluster/kubeconfig"))
            contents = file.read_bytes() if entry.isfile() and not is_secret else b""
            for text in set(map(str, private)) - {"localhost"}:
                assert text.encode() not in contents + entry.linkname.encode(), (text, file)
            entry.size, entry.uname, entry.gname = len(contents), "", ""
            archive.addfile(entry, io.BytesIO(contents))
