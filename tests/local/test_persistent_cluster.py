import asyncio
import os
import signal
import socket
import sys

import pytest
from yarl import URL

from muster.kube import kubeconfig
from muster.kube.resources import CONFIG_MAPS
from muster.local.cluster import Setup, down, status, up
from muster.local.errors import LocalError
from tests.local.machine import connect, names_in, pid_of, processes_in, run_a_pod
from tests.support.waiting import until

BARE = Setup(node=False)


async def store_a_note(config):
    async with connect(config) as client:
        await client.create(CONFIG_MAPS, "default", {"metadata": {"name": "note"}})


async def has_the_note(config):
    async with connect(config) as client:
        return await client.get(CONFIG_MAPS, "default", "note") is not None


async def is_down():
    return (await status()).state == "down"


async def test_objects_and_the_kubeconfig_outlive_down_until_erased(own_home):
    assert (await status()).state == "absent"
    setup = Setup(workdir=own_home)
    first, second = await asyncio.gather(up(setup), up(setup))
    assert first == second
    assert (first.state, first.problems) == ("up", {})
    await store_a_note(first.kubeconfig)
    await run_a_pod(first.kubeconfig, "before")
    before = first.kubeconfig.read_text()

    await down()
    assert (await status()).state == "down"
    await until(lambda: not processes_in(own_home))
    await down()

    again = await up(setup)
    assert again.kubeconfig.read_text() == before
    assert await has_the_note(again.kubeconfig)
    await run_a_pod(again.kubeconfig, "after")

    await down(erase=True)
    assert (await status()).state == "absent"
    assert names_in(own_home) == ["locks", "programs"]


async def test_after_a_crash_it_comes_back_even_if_its_port_is_taken(own_home):
    config = (await up(BARE)).kubeconfig
    await store_a_note(config)
    port = URL(kubeconfig.load(config).cluster.server).port

    os.kill(pid_of("muster.local.keeper", own_home), signal.SIGKILL)
    await until(lambda: not processes_in(own_home))
    await until(is_down)

    with await until(lambda: listener_on(port)):
        assert await has_the_note((await up(BARE)).kubeconfig)


def listener_on(port):
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError:  # The killed API server has not quite let go.
        return None


async def test_parts_that_die_are_reported_and_restarted(own_home):
    config = (await up(BARE)).kubeconfig
    await store_a_note(config)

    async def reported():
        return "killed by signal 9" in (await status()).problems.get("etcd", "")

    async def healthy():
        return not (await status()).problems

    for program in ("bin/kube-apiserver", "bin/etcd"):
        os.kill(pid_of(program, own_home), signal.SIGKILL)
    await until(reported)
    await until(healthy)
    assert await has_the_note(config)


async def test_killing_up_before_it_is_done_leaves_no_process(own_home):
    script = "import asyncio; from muster.local.cluster import *; asyncio.run(up(Setup()))"
    command = await asyncio.create_subprocess_exec(sys.executable, "-c", script)
    await until(lambda: any("etcd" in line for line in processes_in(own_home).values()))
    command.kill()
    await command.wait()

    await until(lambda: not processes_in(own_home))
    await until(is_down)


async def test_a_start_that_fails_says_why(own_home):
    (own_home / "cluster").mkdir()
    (own_home / "cluster" / "etcd").write_text("not a database")

    with pytest.raises(LocalError, match=r"^the local cluster's etcd exited.*\n.*not a directory"):
        await up(BARE)
    await until(lambda: not processes_in(own_home))


async def test_a_folder_from_a_later_release_is_left_alone(own_home):
    (own_home / "cluster").mkdir()
    (own_home / "cluster" / "format").write_text("2\n")

    for attempt in (up(BARE), status(), down(erase=True)):
        with pytest.raises(LocalError, match=r"format '2'.*upgrade Muster"):
            await attempt

    assert names_in(own_home / "cluster") == ["format"]
    (own_home / "cluster" / "format").unlink()
