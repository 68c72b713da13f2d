"""Moving a cluster out of the cache, where release 0.1.0 kept it."""

import asyncio
import itertools
import os
import shutil
import sys
from pathlib import Path

import pytest

from muster.kube.resources import PERSISTENT_VOLUME_CLAIMS, PERSISTENT_VOLUMES, PODS
from muster.local import cluster
from muster.local.cluster import Setup, down, status, up
from muster.local.errors import LocalError
from tests.local.machine import connect, names_in
from tests.support.waiting import until

CHANGES = {"os.chmod", "os.link", "os.mkdir", "os.remove", "os.rename", "os.rmdir", "os.symlink"}
KILLED = 9


async def run_with_the_claim(client, name, script):
    container = {
        "name": "main",
        "image": "none",
        "command": ["sh", "-c", script],
        "volumeMounts": [{"name": "out", "mountPath": "/out"}],
    }
    volume = {"name": "out", "persistentVolumeClaim": {"claimName": "out"}}
    spec = {"containers": [container], "volumes": [volume], "restartPolicy": "Never"}
    await client.create(PODS, "default", {"metadata": {"name": name}, "spec": spec})

    async def has_succeeded():
        return (await client.get(PODS, "default", name))["status"]["phase"] == "Succeeded"

    await until(has_succeeded)
    return await log_of(client, name)


async def log_of(client, name):
    return (await client.transport.request("GET", PODS.path("default", name, "log"))).decode()


async def test_a_cluster_that_runs_in_the_cache_is_found_and_then_moved_whole(
    default_folders, tmp_path, monkeypatch
):
    cache, data = default_folders
    setup = Setup(workdir=tmp_path)
    with monkeypatch.context() as former:
        former.setenv("MUSTER_HOME", str(cache))  # This gives the layout of release 0.1.0.
        old_config = (await up(setup)).kubeconfig
    async with connect(old_config) as client:
        room = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
        claim = {"metadata": {"name": "out"}, "spec": room}
        await client.create(PERSISTENT_VOLUME_CLAIMS, "default", claim)
        await run_with_the_claim(client, "before", "echo weights | tee /out/model")

    for found in (await status(), await up(setup)):
        assert (found.state, found.kubeconfig, found.problems) == ("up", old_config, {})
    await down()
    assert (data / "cluster/etcd").exists()
    config = (await up(setup)).kubeconfig
    assert old_config.read_text() == config.read_text()

    shutil.rmtree(cache)
    async with connect(config) as client:
        assert await log_of(client, "before") == "weights\n"
        assert await run_with_the_claim(client, "after", "cat /out/model") == "weights\n"
        [volume] = await client.list_all(PERSISTENT_VOLUMES)
        claim = await client.get(PERSISTENT_VOLUME_CLAIMS, "default", "out")
    assert (volume["status"]["phase"], claim["status"]["phase"]) == ("Bound", "Bound")
    assert names_in(Path(volume["spec"]["hostPath"]["path"])) == ["model"]


def make_cluster(folder, name="ours"):
    """The files of a stopped cluster, with each kind of entry that one can hold."""
    for path in ("kubeconfig", "pki/ca.crt", "etcd/member/db", "node/claims/pvc-1/model"):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(f"{name} {path}")
    (folder / "format").write_text("1\n")
    claim = folder / "node/claims/pvc-1"
    (claim / "latest").symlink_to("model")
    (claim / "best").hardlink_to(claim / "model")
    (claim / "model").chmod(0o400)
    os.mkfifo(folder / "keeper.pipe")
    return contents(folder)


def contents(folder):
    return {
        str(path.relative_to(folder)): (
            path.read_text(),
            path.lstat().st_mode,
            path.stat().st_nlink,
        )
        for path in folder.rglob("*")
        if path.is_file()
    }


def is_killed_at(step, command):
    """Run a command in a process that dies, with no cleaning up, before that change to a file."""
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, KILLED)
        return code == KILLED
    steps = itertools.count()

    def die_at_the_step(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in CHANGES) and next(steps) == step:
            os._exit(KILLED)

    try:
        sys.addaudithook(die_at_the_step)
        asyncio.run(command())
        os._exit(0)
    finally:
        os._exit(1)


@pytest.fixture(params=["one file system", "two file systems"])
def folders(request, default_folders, monkeypatch):
    cache, data = default_folders
    if request.param == "two file systems":
        data = request.getfixturevalue("other_file_system") / "muster"
        monkeypatch.setenv("XDG_DATA_HOME", str(data.parent))
    return cache, data


def interruptions(cache, data, command=down):
    """For each step of the command in turn, the contents of a cluster whose move died there."""
    for step in itertools.count():
        for folder in (cache, data):
            shutil.rmtree(folder, ignore_errors=True)
        original = make_cluster(cache / "cluster")
        if not is_killed_at(step, command):
            assert step > 10
            return
        yield original


def test_a_move_that_is_killed_at_any_step_is_finished_by_the_next_command(folders):
    cache, data = folders
    for original in interruptions(cache, data):
        asyncio.run(down())

        assert contents(data / "cluster") == original
        assert (cache / "cluster/kubeconfig").read_text() == "ours kubeconfig"
        assert names_in(data) == names_in(cache) == ["cluster", "locks"]
        assert names_in(cache / "cluster") == ["format", "kubeconfig"]


def test_what_the_first_release_does_after_a_killed_move_is_kept_too(folders):
    cache, data = folders
    for _ in interruptions(cache, data):
        old, expected = cache / "cluster", ["ours etcd/member/db"]
        if (old / "etcd").exists():
            (old / "etcd/member/db").write_text(expected[0] + ", changed")
            expected = [expected[0] + ", changed"]
        elif not (old / "format").exists():  # Otherwise that release refuses the folder.
            make_cluster(old, "second")
            expected.append("second etcd/member/db")

        asyncio.run(down())

        assert sorted(path.read_text() for path in data.rglob("db")) == expected


def test_erasing_that_is_killed_at_any_step_leaves_all_or_nothing(default_folders):
    cache, data = default_folders
    for original in interruptions(cache, data, lambda: down(erase=True)):
        asyncio.run(down())

        assert contents(data / "cluster") in (original, {})
        assert list(cache.rglob("model")) == []


async def test_commands_that_race_move_it_once(folders):
    cache, data = folders
    original = make_cluster(cache / "cluster")
    commands = [
        await asyncio.create_subprocess_exec(
            sys.executable, "-m", "muster", "local", verb, stdout=asyncio.subprocess.PIPE
        )
        for verb in ("down", "status")
    ]
    output = b"".join([(await command.communicate())[0] for command in commands]).decode()

    assert (output.count("has moved"), output.count("is down")) == (1, 2)
    assert contents(data / "cluster") == original


@pytest.mark.parametrize("erase", [False, True])
async def test_a_second_cluster_in_the_cache_is_set_aside_whole(folders, erase):
    (cache, data), news = folders, []
    ours, second = make_cluster(data / "cluster"), make_cluster(cache / "cluster", "second")

    await down(cluster.Callbacks(on_message=news.append), erase=erase)

    assert contents(data / "cluster") == ({} if erase else ours)
    assert contents(data / "earlier-home/cluster") == second
    assert news[-1].endswith(f"set MUSTER_HOME={data / 'earlier-home'}")


async def test_a_cluster_that_the_user_has_linked_to_another_disk_stays_there(folders, tmp_path):
    cache, data = folders
    original = make_cluster(tmp_path / "disk")
    (cache / "cluster").symlink_to("../../disk")

    await status()

    assert (data / "cluster").readlink() == tmp_path / "disk"
    assert contents(tmp_path / "disk") == original


async def test_a_copy_that_fails_leaves_the_cluster_where_it_was(
    default_folders, other_file_system, monkeypatch
):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    cache = default_folders[0]
    original = make_cluster(cache / "cluster")
    monkeypatch.setenv("XDG_DATA_HOME", str(other_file_system))
    monkeypatch.setattr(shutil, "copy2", full_disk)

    with pytest.raises(LocalError, match=f"No space left.*set MUSTER_HOME={cache} to use it"):
        await down()

    assert contents(cache / "cluster") == original
    assert names_in(other_file_system / "muster") == ["locks"]
    await down(erase=True)
    assert (await status()).state == "absent"


async def test_muster_home_moves_nothing(default_folders, monkeypatch):
    cache, data = default_folders
    original = make_cluster(cache / "cluster")
    monkeypatch.setenv("MUSTER_HOME", str(cache))

    await down()

    assert (contents(cache / "cluster"), data.exists()) == (original, False)
