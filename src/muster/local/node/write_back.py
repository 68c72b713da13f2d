"""Moving what a container wrote in a stand-in for a user's folder to the real folder.

Nothing here overwrites or deletes a file. What cannot go where it was written is kept elsewhere.
"""

import json
import os
import stat
import tempfile
import threading
import uuid
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from muster.local.files.folders import move_whole, unused
from muster.local.files.kept_files import keep_folder
from muster.local.node.shim.view import SHADOWS_FILE

# Ranks end together, and two of them must not choose the same free name.
_moving = threading.Lock()

# These folders stand in for the image. As on a real node, what a container writes there is
# discarded.
SYSTEM_FOLDERS = (
    "bin",
    "dev",
    "etc",
    "lib",
    "lib64",
    "opt",
    "proc",
    "run",
    "sbin",
    "sys",
    "usr",
    "var",
)


@dataclass(frozen=True)
class Shadow:
    cover: str
    """The private folder, inside the container's scratch folder."""
    real: str
    in_volume: bool
    made: dict[str, str]
    """The entries that we made in it, and for each symbolic link its target."""


def keep_shadowed_files(scratch: Path, workdir: Path | None) -> list[str]:
    """Move an ended container's files to the real folders.

    Returns a note on each that went elsewhere.
    """
    if not (scratch / SHADOWS_FILE).exists():
        return []
    notes: list[str] = []
    for shadow in (Shadow(**each) for each in json.loads((scratch / SHADOWS_FILE).read_text())):
        if _holds_users_files(shadow, workdir):
            made = {scratch / shadow.cover / name: link for name, link in shadow.made.items()}
            with _moving:
                for entry, real in _new_entries(scratch / shadow.cover, Path(shadow.real), made):
                    notes += _move(entry, real, scratch)
    return notes


def keep_files_of_killed_node(pod_folder: Path, workdir: Path | None = None) -> list[str]:
    """Call `keep_shadowed_files` for a pod's containers, which a killed node had no time to do."""
    records = pod_folder.glob(f"*/{SHADOWS_FILE}")
    return [note for record in records for note in keep_shadowed_files(record.parent, workdir)]


def _move(source: Path, target: Path, scratch: Path) -> Iterator[str]:
    """Move a file or folder, merging folders.

    A file that has appeared at `target` is not replaced.
    """
    try:
        if source.is_dir() and not source.is_symlink() and target.is_dir():
            source.chmod(stat.S_IRWXU)
            for entry in list(source.iterdir()):
                yield from _move(entry, target / entry.name, scratch)
        elif source.is_symlink() or source.is_dir() or source.is_file():  # A socket holds no data.
            place = target if source.is_symlink() and target.is_symlink() else unused(target)
            place.parent.mkdir(parents=True, exist_ok=True)
            move_whole(source, place, place.with_name(f".muster-{uuid.uuid4().hex}"))
            if place != target:
                yield f"another program has made {target}, so this container's is kept as {place}"
    except OSError as error:
        holder = Path(tempfile.mkdtemp(dir=scratch))
        move_whole(source, holder / source.name, holder / ".partial")
        kept = keep_folder(holder, "files") / source.name
        yield f"cannot write {target} ({error.strerror}), so it is kept as {kept}"


def _holds_users_files(shadow: Shadow, workdir: Path | None) -> bool:
    folder = Path(shadow.real)
    if not os.access(folder, os.W_OK):
        return False
    if (
        shadow.in_volume
        or folder == workdir
        or folder.is_relative_to("/var/tmp")
        or _is_in_home(folder)
    ):
        return True
    return len(folder.parts) > 1 and folder.parts[1] not in SYSTEM_FOLDERS


def _is_in_home(folder: Path) -> bool:
    home = Path.home().resolve()
    return len(home.parts) > 1 and folder.is_relative_to(home)


def _new_entries(cover: Path, real: Path, made: Mapping[Path, str]) -> Iterator[tuple[Path, Path]]:
    """Each entry that the container made, and where it belongs."""
    for entry in list(cover.iterdir()):
        if entry in made and entry.is_dir() and not entry.is_symlink():
            yield from _new_entries(entry, real / entry.name, made)
        elif entry not in made or _has_changed(entry, made[entry]):
            yield entry, real / entry.name


def _has_changed(placeholder: Path, link: str) -> bool:
    if placeholder.is_symlink():
        return str(placeholder.readlink()) != link
    return placeholder.stat().st_size > 0
