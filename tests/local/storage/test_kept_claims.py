"""Which files are kept when a throwaway cluster's folder is removed, and where."""

import os

from muster.local.storage.scratch import scratch_folder, sweep
from tests.local.machine import names_in


def add_claim(cluster, uid, name=None, **files):
    folder = cluster / "node" / "claims" / f"pvc-{uid}"
    folder.mkdir(parents=True)
    if name:
        folder.with_suffix(".name").write_text(name)
    for file, text in files.items():
        (folder / file).write_text(text)
    return folder


async def test_claims_of_one_name_never_overwrite_each_other(own_home):
    kept = []
    for run in "ab":
        async with scratch_folder(kept.append) as cluster:
            add_claim(cluster, 1, "default/ckpt", model=f"{run}1")
            add_claim(cluster, 2, "team/ckpt", model=f"{run}2").chmod(0o500)

    assert [(claim.folder / "model").read_text() for claim in kept] == ["a1", "a2", "b1", "b2"]
    assert all(claim.folder.name.startswith("ckpt-20") for claim in kept)
    assert str(kept[1]).startswith("The files of claim ckpt in namespace team are kept in")


async def test_a_link_counts_as_a_file_and_the_longest_name_fits(own_home):
    kept = []
    async with scratch_folder(kept.append) as cluster:
        (add_claim(cluster, 1, "default/" + "n" * 253) / "latest").symlink_to(own_home)

    assert [names_in(claim.folder) for claim in kept] == [["latest"]]


async def test_files_that_cannot_be_moved_stay_until_they_can(own_home):
    kept = []
    (own_home / "claims").write_text("in the way")
    async with scratch_folder(kept.append) as cluster:
        folder = add_claim(cluster, 1, "default/ckpt", model="weights")
    assert "could not be moved" in str(kept[0])
    assert kept[0].folder == folder

    (own_home / "claims").unlink()
    await sweep(kept.append)

    assert (kept[1].folder / "model").read_text() == "weights"
    assert names_in(own_home / "runs") == []


async def test_a_run_in_progress_is_not_swept(own_home):
    kept = []
    async with scratch_folder() as cluster:
        folder = add_claim(cluster, 1, "default/ckpt", model="weights")
        await sweep(kept.append)
        assert (kept, names_in(folder)) == ([], ["model"])


async def test_a_killed_run_of_the_first_release_is_swept_out_of_the_cache(
    default_folders, other_file_system, monkeypatch
):
    cache, kept = default_folders[0], []
    monkeypatch.setenv("XDG_DATA_HOME", str(other_file_system))
    os.mkfifo(add_claim(cache / "runs" / "run-old", "123", model="weights") / "pipe")

    await sweep(kept.append)

    [folder] = (other_file_system / "muster" / "claims").iterdir()
    assert [claim.folder for claim in kept] == [folder]
    assert (folder.name.startswith("pvc-123-"), (folder / "model").read_text()) == (True, "weights")
    assert names_in(cache / "runs") == []
