import asyncio
import hashlib
import io
import os
import platform
import ssl
import sys
import tarfile
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from muster.local import programs
from muster.local.control_plane.pki import ensure_pki
from muster.local.errors import LocalError
from muster.local.programs import fetch_packages, mirror
from muster.local.programs.packages import Package
from tests.local.machine import names_in


def archive_of(program: str) -> bytes:
    contents = io.BytesIO()
    with tarfile.open(fileobj=contents, mode="w:bz2") as archive:
        archive.addfile(tarfile.TarInfo(f"bin/{program}"), io.BytesIO())
    return contents.getvalue()


ARCHIVES = {f"linux-64/{name}-1-0.tar.bz2": archive_of(name) for name in ("salt", "pepper")}
PACKAGES = [
    Package(name, len(data), hashlib.sha256(data).hexdigest()) for name, data in ARCHIVES.items()
]


class Channel:
    """A mirror of conda-forge on loopback."""

    def __init__(self):
        self.asked = []
        self.answering = asyncio.Event()
        self.answering.set()
        self.requested = asyncio.Event()

    @asynccontextmanager
    async def serving(self, tls=None):
        server = RawTestServer(self._answer)
        await server.start_server(ssl=tls)
        async with server:
            self.server = str(server.make_url("")).rstrip("/")
            self.url = f"{self.server}/conda-forge"
            yield self

    async def _answer(self, request):
        self.asked.append(request)
        self.requested.set()
        await self.answering.wait()
        data = ARCHIVES.get(request.path.removeprefix("/conda-forge/"))
        return web.Response(body=data, status=200 if data else 404)


@pytest.fixture(autouse=True)
def condarc(tmp_path, monkeypatch):
    """No setting of this machine's, and an empty home."""
    for name in os.environ:
        if name.lower().endswith("_proxy") or name.startswith(("CONDA", "MUSTER")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("MUSTER_HOME", str(tmp_path / "home"))
    monkeypatch.setattr(mirror, "CONDARCS", [str(tmp_path / "condarc")])
    return tmp_path / "condarc"


@pytest.fixture
async def channel(monkeypatch):
    async with Channel().serving() as channel:
        monkeypatch.setenv("MUSTER_CONDA_FORGE", channel.url)
        yield channel


async def test_packages_are_fetched_once_even_when_two_ask_together(channel):
    reports = []

    def fetch():
        return fetch_packages("spices", PACKAGES, lambda *report: reports.append(report))

    first, second = await asyncio.gather(fetch(), fetch())

    assert first == second == await fetch()
    assert names_in(first) == ["pepper", "salt"]
    assert len(channel.asked) == len(PACKAGES)
    assert reports[-1] == (sum(map(len, ARCHIVES.values())),) * 2


async def test_a_killed_download_is_begun_again_and_its_remains_removed(channel):
    channel.answering.clear()
    script = (
        "import asyncio; from muster.local.programs import Package, fetch_packages; "
        f"asyncio.run(fetch_packages('spices', {PACKAGES}))"
    )
    killed = await asyncio.create_subprocess_exec(sys.executable, "-c", script)
    await channel.requested.wait()
    killed.kill()
    await killed.wait()
    channel.answering.set()

    folder = await fetch_packages("spices", PACKAGES)

    assert names_in(folder) == ["pepper", "salt"]
    assert names_in(folder.parent.parent) == ["spices"]


async def test_another_build_than_the_pinned_one_is_refused(channel, tmp_path):
    with pytest.raises(LocalError, match="not the pinned build"):
        await fetch_packages("spices", [replace(PACKAGES[0], sha256="0" * 64)])
    assert names_in(tmp_path / "home" / "programs") == []


async def test_a_failure_is_one_line_without_the_mirrors_secrets(channel, monkeypatch):
    secretive = channel.server.replace("://", "://me:hunter2@") + "/t/token123/conda-forge"
    monkeypatch.setenv("MUSTER_CONDA_FORGE", secretive)

    with pytest.raises(LocalError, match=r"404.*MUSTER_CONDA_FORGE") as failure:
        await fetch_packages("spices", PACKAGES)

    assert not any(word in str(failure.value) for word in ("\n", "hunter2", "token123"))


async def test_the_users_proxy_is_used(channel, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", channel.server)
    async with Channel().serving() as behind_proxy:
        monkeypatch.setenv("MUSTER_CONDA_FORGE", behind_proxy.url)
        await fetch_packages("spices", PACKAGES)
    assert (len(channel.asked), behind_proxy.asked) == (len(PACKAGES), [])


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CONDA_SSL_VERIFY"])
async def test_a_private_authority_is_trusted_once_it_is_named(variable, tmp_path, monkeypatch):
    ensure_pki(pki := tmp_path / "pki")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(pki / "node.crt", pki / "node.key")
    async with Channel().serving(tls) as channel:
        monkeypatch.setenv("MUSTER_CONDA_FORGE", channel.url)
        with pytest.raises(LocalError, match="certificate verify failed"):
            await fetch_packages("spices", PACKAGES)

        monkeypatch.setenv(variable, str(pki / "ca.crt"))
        await fetch_packages("spices", PACKAGES)


@pytest.mark.parametrize(
    "settings",
    [
        "channel_alias: https://mirror.example/all",
        "custom_channels: {conda-forge: https://mirror.example/all/}",
        "mirrored_channels: {conda-forge: [https://mirror.example/all/conda-forge]}",
        "{channels: [defaults, https://mirror.example/all/conda-forge], proxy_servers: null}",
    ],
)
def test_condas_own_mirror_settings_are_followed(settings, condarc):
    condarc.write_text(settings)
    assert str(mirror.Mirror.from_settings().url) == "https://mirror.example/all/conda-forge"


def test_broken_conda_settings_are_named(condarc):
    condarc.write_text("channels: 3")
    with pytest.raises(LocalError, match=f"{condarc}.*channels"):
        mirror.Mirror.from_settings()


async def test_a_platform_without_a_build_is_refused_in_one_line(monkeypatch):
    monkeypatch.setattr(platform, "machine", lambda: "riscv64")
    with pytest.raises(LocalError, match=r"^the local cluster needs Linux on x86-64.*riscv64.*$"):
        await programs.fetch()


async def test_programs_that_a_cache_cleaner_has_deleted_are_fetched_again(channel):
    folder = await fetch_packages("spices", PACKAGES, programs=["salt"])
    (folder / "salt").unlink()

    assert names_in(await fetch_packages("spices", PACKAGES, programs=["salt"])) == [
        "pepper",
        "salt",
    ]
