"""Files that a container wrote in a private folder reach the real one, and destroy nothing."""

import errno
import json
import stat
from pathlib import Path

import pytest

from muster.local.node.shim.view import SHADOWS_FILE
from muster.local.node.write_back import keep_shadowed_files
from muster.local.storage.scratch import sweep


@pytest.fixture
def real(tmp_path, monkeypatch):
    monkeypatch.setenv("MUSTER_HOME", str(tmp_path / "home"))
    (tmp_path / "real").mkdir()
    return tmp_path / "real"


@pytest.fixture(params=["one file system", "two"])
def file_systems(request, monkeypatch, real):
    rename = Path.rename

    def within_one(source, target):
        if source.is_relative_to(real) != target.is_relative_to(real):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return rename(source, target)

    if request.param == "two":
        monkeypatch.setattr(Path, "rename", within_one)


def container_wrote(scratch, real, files):
    for name, text in files.items():
        (scratch / "0" / name).parent.mkdir(parents=True, exist_ok=True)
        (scratch / "0" / name).write_text(text)
    shadow = {"cover": "0", "real": str(real), "in_volume": True, "made": {}}
    (scratch / SHADOWS_FILE).write_text(json.dumps([shadow]))
    return scratch


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_text() for path in files}


@pytest.mark.usefixtures("file_systems")
def test_two_ranks_that_made_the_same_file_both_keep_theirs(tmp_path, real):
    ranks = [container_wrote(tmp_path / n, real, {"out/results": n, f"out/{n}": ""}) for n in "ab"]
    notes = [keep_shadowed_files(scratch, None) for scratch in ranks]

    assert contents(real / "out") == {"results": "a", "results-2": "b", "a": "", "b": ""}
    assert notes[0] == []
    assert notes[1][0].endswith(f"kept as {real}/out/results-2")


@pytest.mark.usefixtures("file_systems")
def test_a_link_replaces_no_file_and_a_private_folder_stays_private(tmp_path, real):
    scratch = container_wrote(tmp_path / "scratch", real, {"private/key": "secret"})
    (scratch / "0/private").chmod(0o700)
    (scratch / "0/model").symlink_to("elsewhere")
    (real / "model").write_text("weights")

    keep_shadowed_files(scratch, None)
    assert contents(real) == {"model": "weights", "private/key": "secret"}
    assert stat.S_IMODE((real / "private").stat().st_mode) == 0o700


def test_a_file_that_finds_no_room_is_kept_elsewhere_and_the_rest_arrive(
    tmp_path, real, monkeypatch
):
    rename = Path.rename

    def no_room_for_the_model(source, target):
        if target == real / "model":
            raise OSError(errno.ENOSPC, "No space left on device")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", no_room_for_the_model)
    scratch = container_wrote(tmp_path / "scratch", real, {"a": "", "model": "weights", "z": ""})

    [note] = keep_shadowed_files(scratch, None)
    assert contents(real) == {"a": "", "z": ""}
    assert "No space left" in note
    assert Path(note.rpartition("kept as ")[2]).read_text() == "weights"


async def test_the_files_of_a_killed_run_are_moved_before_its_folder_goes(tmp_path, real):
    run = tmp_path / "home/runs/run-killed"
    container_wrote(run / "node/pods/uid/running/main", real, {"model": "weights"})

    await sweep(lambda claim: None)
    assert (contents(real), run.exists()) == ({"model": "weights"}, False)
