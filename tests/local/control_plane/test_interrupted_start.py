"""A first start can be interrupted anywhere, and the next one must work."""

import asyncio
import shutil
import subprocess

import pytest

from muster.kube.errors import KubeError
from muster.kube.resources import CONFIG_MAPS, CRDS
from muster.local import programs
from muster.local.control_plane import control_plane, true_condition
from muster.local.control_plane.commands import ControlPlaneCommands
from muster.local.processes import component_set
from tests.local.control_plane.test_control_plane import DEFINITION
from tests.local.machine import connect

NAME = DEFINITION["metadata"]["name"]


@pytest.fixture(autouse=True)
def _shorter_timeout(monkeypatch):
    monkeypatch.setattr(component_set, "TIMEOUT_SECONDS", 60)


def bare_plane(folder):
    return control_plane(folder, False, objects=[(CRDS, DEFINITION)], controllers=(), durable=True)


def store_in_etcd(folder, old, new):
    """The API server would establish the CRD at once, so its stored status is changed directly."""
    etcd = ControlPlaneCommands(asyncio.run(programs.fetch()), folder).etcd(durable=True)
    for socket in etcd.leftovers:
        socket.unlink(missing_ok=True)
    etcdctl = [etcd.command[0] + "ctl", "--endpoints=unix://etcd.sock:0", "--dial-timeout=60s"]
    key = f"/registry/apiextensions.k8s.io/customresourcedefinitions/{NAME}"
    with subprocess.Popen(etcd.command, cwd=folder) as server:
        try:
            get = [*etcdctl, "--command-timeout=60s", "get", "--print-value-only", key]
            # With etcdctl's own newline left on, the next start would rewrite the CRD and wake it.
            stored = subprocess.check_output(get, cwd=folder, text=True).removesuffix("\n")
            assert old in stored
            subprocess.check_call([*etcdctl, "put", key, stored.replace(old, new)], cwd=folder)
        finally:
            server.terminate()


async def test_a_crd_that_was_left_unestablished_does_not_block_the_next_start(tmp_path):
    async with bare_plane(tmp_path):
        pass
    condition = '"type":"Established","status":"{}"'.format
    await asyncio.to_thread(store_in_etcd, tmp_path, condition(True), condition(False))

    async with bare_plane(tmp_path) as plane, connect(plane.kubeconfig) as client:
        assert true_condition(await client.get(CRDS, None, NAME), "Established")


def kill_etcd_while_it_sets_up(folder):
    """It is then killed before it has stored its own membership, nearly every time."""
    etcd = ControlPlaneCommands(asyncio.run(programs.fetch()), folder).etcd(durable=True)
    with subprocess.Popen(etcd.command, cwd=folder) as server:
        while server.poll() is None and not (folder / "etcd/member/wal").exists():
            pass
        server.kill()


async def test_an_etcd_that_was_killed_while_it_set_up_does_not_block_the_next_start(tmp_path):
    await asyncio.to_thread(kill_etcd_while_it_sets_up, tmp_path)

    async with bare_plane(tmp_path) as plane, connect(plane.kubeconfig) as client:
        assert await client.get(CRDS, None, NAME)


async def test_new_keys_lock_out_a_leaked_kubeconfig_and_keep_the_objects(tmp_path):
    async with bare_plane(tmp_path) as plane, connect(plane.kubeconfig) as client:
        await client.create(CONFIG_MAPS, "default", {"metadata": {"name": "note"}})
        leaked = shutil.copy(plane.kubeconfig, tmp_path / "leaked")
    shutil.rmtree(tmp_path / "pki")

    async with bare_plane(tmp_path) as plane, connect(plane.kubeconfig) as client:
        assert await client.get(CONFIG_MAPS, "default", "note")
        async with connect(leaked) as thief:
            with pytest.raises(KubeError):
                await thief.get(CONFIG_MAPS, "default", "note")
