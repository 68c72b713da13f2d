import os
import ssl
from contextlib import suppress
from pathlib import Path

import aiohttp
import pytest
import pytest_asyncio
from yarl import URL

from muster.kube import kubeconfig
from muster.kube.resources import CONFIG_MAPS, CRDS, Resource
from muster.local.control_plane import control_plane
from muster.local.control_plane.pki import ensure_pki
from tests.local.machine import connect, processes_in
from tests.support.waiting import until

WIDGETS = Resource("test.muster.dev/v1", "Widget", "widgets")
WIDGET = {"apiVersion": WIDGETS.api_version, "kind": "Widget", "metadata": {"name": "first"}}
DEFINITION = {
    "apiVersion": CRDS.api_version,
    "kind": CRDS.kind,
    "metadata": {"name": "widgets.test.muster.dev"},
    "spec": {
        "group": "test.muster.dev",
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {"openAPIV3Schema": {"type": "object"}},
            }
        ],
    },
}


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def plane(tmp_path_factory):
    # The path is longer than a socket's may be.
    folder = tmp_path_factory.mktemp("plane") / ("deep" * 30)
    async with control_plane(folder, objects=[(WIDGETS, WIDGET), (CRDS, DEFINITION)]) as plane:
        yield plane


async def test_the_garbage_collector_knows_the_kinds_of_the_setup(plane):
    async with connect(plane.kubeconfig) as client:
        uid = (await client.get(WIDGETS, "default", "first"))["metadata"]["uid"]
        owner = {"apiVersion": WIDGETS.api_version, "kind": "Widget", "name": "first", "uid": uid}
        owned = {"metadata": {"name": "owned", "ownerReferences": [owner]}}
        await client.create(CONFIG_MAPS, "default", owned)

        await client.delete(WIDGETS, "default", "first", uid=uid)

        async def collected():
            return await client.get(CONFIG_MAPS, "default", "owned") is None

        await until(collected)


async def test_a_watch_that_names_no_version_works(plane):
    async with connect(plane.kubeconfig) as client:
        watch = client.watch(CRDS, since="", seconds=1)
        assert [event.type async for event in watch] == ["ADDED"]


@pytest.mark.parametrize("from_another_cluster", [False, True])
async def test_a_client_without_this_clusters_key_is_refused(plane, from_another_cluster, tmp_path):
    cluster = kubeconfig.load(plane.kubeconfig).cluster
    tls = ssl.create_default_context(cadata=cluster.certificate_authority_data.decode())
    if from_another_cluster:
        ensure_pki(pki := tmp_path / "pki")
        tls.load_cert_chain(pki / "admin.crt", pki / "admin.key")
    async with aiohttp.ClientSession(cluster.server) as session:
        for path in ("/version", "/healthz", "/api/v1/secrets"):
            async with session.get(path, ssl=tls) as response:
                assert response.status == 401


async def test_the_only_way_in_is_the_api_port_on_loopback(plane):
    folder = plane.kubeconfig.parent
    async with connect(plane.kubeconfig) as client:  # The controller manager makes this.
        await until(lambda: client.get(CONFIG_MAPS, "default", "kube-root-ca.crt"))
    port = URL(kubeconfig.load(plane.kubeconfig).cluster.server).port

    assert listening_addresses(folder) == [f"0100007F:{port:04X}"]
    assert folder.stat().st_mode & 0o777 == 0o700


def listening_addresses(folder: Path) -> list[str]:
    """The TCP addresses, in the kernel's notation, on which the folder's processes listen."""
    held = set()
    for pid in processes_in(folder):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                held.add(os.fspath(descriptor.readlink()))
    tables = [path.read_text().splitlines()[1:] for path in Path("/proc/net").glob("tcp*")]
    rows = [line.split() for table in tables for line in table]
    return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in held]
