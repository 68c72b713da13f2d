"""`muster local up` carries on from the folder of a local cluster that release 0.1.0 left.

`record_folders.py` has the jobs that are in it, and their scripts.
"""

import tarfile
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from muster.kube import kubeconfig
from muster.local import programs
from muster.local.control_plane.pki import ensure_pki
from tests.support.command import muster
from tests.support.in_process import cli
from tests.support.real import Api, eventually
from tests.upgrade.recording import FORMAT_1, handle


@pytest.fixture
def cache(background, tmp_path):
    """The cache folder, where that release kept its cluster, with the programs already in it."""
    prefix = background(programs.fetch()).parent
    cache = tmp_path / "cache" / "muster"
    (cache / "programs").mkdir(parents=True)
    (cache / "programs" / prefix.name).symlink_to(prefix)
    return cache


@pytest.fixture
def local(cache, tmp_path, monkeypatch):
    monkeypatch.delenv("MUSTER_HOME")
    folders = {"XDG_CACHE_HOME": cache.parent, "XDG_DATA_HOME": tmp_path / "data"}
    local = partial(muster, "local", cwd=tmp_path, **folders)
    yield local
    local("down", "--erase")


def unpack(name, cache, spare_keys):
    """The archive's key files are empty. Those files, and no others, get new contents."""
    with tarfile.open(FORMAT_1 / "folders" / f"{name}.tar.xz") as archive:
        archive.extractall(cache, filter="tar")
    ensure_pki(spare_keys)
    for file in (cache / "cluster/pki").iterdir():
        file.write_bytes((spare_keys / file.name).read_bytes())


@pytest.mark.parametrize("ending", ["stopped", "killed"])
def test_the_jobs_in_a_folder_of_format_1_finish(ending, cache, local, background, tmp_path):
    unpack(ending, cache, tmp_path / "keys")
    [claim] = cache.glob("cluster/node/claims/*")
    (claim / "upgraded").touch()

    up = local("up")
    assert up.status == 0
    config = Path(up.output.splitlines()[-1])

    def logs(*arguments):
        return cli("logs", *arguments, f"--kubeconfig={config}").text

    with closing(Api(background, kubeconfig.load(config), "default")) as api:
        running, restarting, finished = (
            handle(api, "JAXJob", name) for name in ("running", "restarting", "finished")
        )
        eventually(lambda: running.status.ending and restarting.status.ending)

        assert (running.status.ending, running.status.retries) == ("Succeeded", 0)
        for rank in (0, 1):
            assert f"resumed from step 4{rank}" in logs("running", f"--rank={rank}")

        status = restarting.status
        assert status.ending == "Succeeded"
        assert restarting.pods() == restarting.pods(attempt=2) == ["worker-0", "worker-1"]
        assert "failed after the upgrade" in logs("restarting", "--attempt=1")
        if ending == "stopped":
            assert (status.retries, status.disruptions) == (2, 0)
            assert "failed before the upgrade" in logs("restarting", "--attempt=0")
        else:  # Attempt 0 lost a rank with its node before it was judged, so its restart is free.
            assert (status.retries, status.disruptions) == (1, 1)

        assert (finished.state, finished.status.retries) == (("Failed", "BackoffLimitExceeded"), 1)
        assert "failed in attempt 0" in logs("finished", "--attempt=0")
        assert "failed in attempt 1" in logs("finished")
