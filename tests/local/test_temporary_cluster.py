import asyncio
import os
import signal
import sys
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import pytest

from muster.local.cluster import Setup, temporary_cluster
from muster.local.errors import LocalError
from muster.local.storage.scratch import scratch_folder
from tests.local.machine import names_in, processes_in, run_a_pod
from tests.support.waiting import until

HOLD_A_CLUSTER = """
import asyncio
from muster.local.cluster import Setup, temporary_cluster
from muster.local.files.home import data_home

async def main():
    setup = Setup(addons={"idler": ["sleep", "9999"]}, workdir=data_home())
    async with temporary_cluster(setup) as cluster:
        print(cluster.kubeconfig, flush=True)
        await asyncio.Future()

asyncio.run(main())
"""


@asynccontextmanager
async def command_with_a_cluster():
    command = await asyncio.create_subprocess_exec(
        sys.executable, "-c", HOLD_A_CLUSTER, stdout=asyncio.subprocess.PIPE, process_group=0
    )
    try:
        yield command
    finally:
        if command.returncode is None:
            command.kill()
        await command.communicate()


async def test_two_at_once_share_nothing_and_leave_nothing(own_home):
    setup = Setup(workdir=own_home)
    async with AsyncExitStack() as stack:
        starts = [stack.enter_async_context(temporary_cluster(setup)) for _ in range(2)]
        first, second = await asyncio.gather(*starts)
        await run_a_pod(first.kubeconfig, "same-name")
        await run_a_pod(second.kubeconfig, "same-name")
        assert "not pulled" in first.notices["images"]

    assert processes_in(own_home) == {}
    assert names_in(own_home / "runs") == []


async def test_kill_9_leaves_no_process_and_the_next_run_sweeps_up(own_home):
    async with command_with_a_cluster() as command:
        config = Path((await command.stdout.readline()).decode().strip())
        await run_a_pod(config, "sleeper")
        assert any("echo hi" in line for line in processes_in(own_home).values())
        command.kill()

    await until(lambda: not processes_in(own_home))
    async with scratch_folder() as folder:
        assert names_in(own_home / "runs") == [folder.name]


async def test_ctrl_c_in_the_middle_of_starting_leaves_nothing(own_home):
    async with command_with_a_cluster() as command:
        await until(lambda: len(processes_in(own_home)) >= 2)
        os.killpg(command.pid, signal.SIGINT)
        await command.wait()

    assert processes_in(own_home) == {}
    assert names_in(own_home / "runs") == []


async def test_a_part_that_ends_is_named_with_its_last_words(own_home):
    quitter = ["sh", "-c", 'echo "no use for $KUBECONFIG"; exit 3']
    async with temporary_cluster(Setup(addons={"quitter": quitter}, node=False)) as cluster:
        assert str(await cluster.broken()).splitlines() == [
            "the local cluster's quitter exited with status 3",
            f"    no use for {cluster.kubeconfig}",
        ]


async def test_a_home_that_cannot_be_used_is_one_line(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("MUSTER_HOME", str(tmp_path / "file"))
    with pytest.raises(LocalError, match=r"^cannot use .*set MUSTER_HOME.*$"):
        async with temporary_cluster(Setup()):
            pass


async def test_removal_takes_read_only_folders_but_follows_no_link(own_home, tmp_path):
    precious = tmp_path / "precious"
    precious.mkdir(mode=0o750)
    (precious / "data").touch()
    async with scratch_folder() as folder:
        (folder / "volume").mkdir()
        (folder / "volume" / "link").symlink_to(precious)
        (folder / "volume").chmod(0o500)

    assert not folder.exists()
    assert (names_in(precious), precious.stat().st_mode & 0o777) == (["data"], 0o750)
