"""Deleting, copying and writing files so that an interruption leaves nothing half written."""

import errno
import itertools
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path


def remove(folder: Path) -> None:
    """Delete as much of a folder as can be deleted, with any read-only folders that pods made."""
    if folder.is_symlink() or folder.is_file():
        folder.unlink(missing_ok=True)
        return
    for parent, children, _ in os.walk(folder):
        for child in (Path(parent, name) for name in children):
            with suppress(OSError):
                if not child.is_symlink():
                    child.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)


def move_whole(source: Path, target: Path, partial: Path) -> None:
    """Rename a file or folder. To another file system, copy it by way of `partial`."""
    if source.is_dir() and not source.is_symlink():
        # Linux moves a folder only for someone who may write to it, and a pod can change its mode.
        source.chmod(source.stat().st_mode | stat.S_IRWXU)
    try:
        source.rename(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        copy_whole(source, target, partial)
        remove(source)


def copy_whole(source: Path, target: Path, partial: Path) -> None:
    """Copy by way of `partial`, so that `target` appears only when all of it is on the disk."""
    remove(partial)  # An earlier copy may have been interrupted.
    try:
        _copy(source, partial, {})
        partial.rename(target)
        flush(target.parent)
    finally:
        remove(partial)


def _copy(source: Path, target: Path, copies: dict[int, Path]) -> None:
    """Copy a tree. Unlike `shutil.copytree`, this stops at the first error and keeps hard links.

    Sockets and named pipes hold no data, and are left out. `copies` has the files so far by inode.
    """
    if source.is_symlink():
        target.symlink_to(source.readlink())
    elif source.is_dir():
        target.mkdir(mode=0o700)
        for child in source.iterdir():
            _copy(child, target / child.name, copies)
        flush(target)
        shutil.copystat(source, target)
    elif source.is_file():
        status = source.stat()
        if status.st_nlink > 1 and copies.setdefault(status.st_ino, target) != target:
            target.hardlink_to(copies[status.st_ino])
        else:
            shutil.copy2(source, target)
            flush(target)


def write_whole(path: Path, contents: bytes) -> None:
    """Write a file atomically: after a crash it has either its old contents or all of the new."""
    partial = path.with_suffix(".partial")
    partial.write_bytes(contents)
    flush(partial)
    partial.replace(path)


def flush(path: Path) -> None:
    """Make a file, or the list of a folder's entries, outlast a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def unused(path: Path) -> Path:
    """Return the first of `path`, `path-2`, `path-3` and so on that does not exist."""
    numbered = (path.with_name(f"{path.name}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([path], numbered) if not os.path.lexists(each))
