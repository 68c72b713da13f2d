"""Moving what a container wrote in a stand-in for a user's folder to the real folder."""

import errno
import itertools
import json
import os
import shutil
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from muster.local.node.shim.view import SHADOWS_FILE

# These stand for the image. What a container writes there goes with it, as on a real node.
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


def keep_shadowed_files(scratch: Path, workdir: Path) -> None:
    """Call it when the container has ended."""
    if not (scratch / SHADOWS_FILE).exists():
        return
    for shadow in (Shadow(**each) for each in json.loads((scratch / SHADOWS_FILE).read_text())):
        if _holds_users_files(shadow, workdir):
            made = {scratch / shadow.cover / name: link for name, link in shadow.made.items()}
            _keep_new_entries(scratch / shadow.cover, Path(shadow.real), made)


def keep_files_of_killed_node(pod_folder: Path, workdir: Path) -> None:
    """A node that was killed had no time to do this for its containers."""
    for record in pod_folder.glob(f"*/{SHADOWS_FILE}"):
        keep_shadowed_files(record.parent, workdir)


def move(source: Path, target: Path) -> None:
    """Folders are merged, and a file replaces its namesake, as if it had been written in place."""
    is_folder = source.is_dir() and not source.is_symlink()
    if os.path.lexists(target) and is_folder != (
        target.is_dir() and not _both_links(source, target)
    ):
        target = _unused_name(target)
    if not (is_folder and target.exists()):
        try:
            source.replace(target)
            return
        except OSError as error:
            if error.errno not in (errno.EXDEV, errno.ENOTEMPTY, errno.EEXIST):
                raise
    if is_folder:
        target.mkdir(exist_ok=True)
        for entry in source.iterdir():
            move(entry, target / entry.name)
        shutil.rmtree(source)
    elif source.is_symlink() or source.is_file():  # A socket or a pipe holds no data.
        # If the disk fills up, the file that was there must survive.
        copy = target.with_name(f".muster-{uuid.uuid4().hex}")
        try:
            shutil.copy2(source, copy, follow_symlinks=False)
            copy.replace(target)
        finally:
            copy.unlink(missing_ok=True)
        source.unlink()


def _holds_users_files(shadow: Shadow, workdir: Path) -> bool:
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


def _keep_new_entries(cover: Path, real: Path, made: Mapping[Path, str]) -> None:
    for entry in cover.iterdir():
        if entry in made and entry.is_dir() and not entry.is_symlink():
            _keep_new_entries(entry, real / entry.name, made)
        elif entry not in made or _has_changed(entry, made[entry]):
            real.mkdir(parents=True, exist_ok=True)
            move(entry, real / entry.name)


def _has_changed(placeholder: Path, link: str) -> bool:
    if placeholder.is_symlink():
        return str(placeholder.readlink()) != link
    return placeholder.stat().st_size > 0


def _both_links(source: Path, target: Path) -> bool:
    return source.is_symlink() and target.is_symlink()


def _unused_name(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.{number}") for number in itertools.count(1))
    return next(name for name in names if not os.path.lexists(name))
