import tempfile
from pathlib import Path

import pytest

from muster.local import cluster, programs


@pytest.fixture
async def own_home(tmp_path, monkeypatch):
    """A MUSTER_HOME for this test alone, with the programs already in it."""
    prefix = (await programs.fetch()).parent
    home = tmp_path / "home"
    (home / "programs").mkdir(parents=True)
    (home / "programs" / prefix.name).symlink_to(prefix)
    monkeypatch.setenv("MUSTER_HOME", str(home))
    yield home
    await cluster.down()


@pytest.fixture
async def default_folders(tmp_path, monkeypatch):
    """A cache and a data folder for this test alone, as a user without MUSTER_HOME has."""
    prefix = (await programs.fetch()).parent
    cache, data = tmp_path / "cache" / "muster", tmp_path / "data" / "muster"
    (cache / "programs").mkdir(parents=True)
    (cache / "programs" / prefix.name).symlink_to(prefix)
    monkeypatch.delenv("MUSTER_HOME", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache.parent))
    monkeypatch.setenv("XDG_DATA_HOME", str(data.parent))
    yield cache, data
    await cluster.down()


@pytest.fixture
def other_file_system(tmp_path):
    """A folder to which nothing in `tmp_path` can be renamed."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        if Path(folder).stat().st_dev == tmp_path.stat().st_dev:
            pytest.skip("/dev/shm is on the same file system as the tests' folders")
        yield Path(folder)
