"""Recovering from a first start that was interrupted while etcd set up its data folder."""

import mmap
from pathlib import Path

from muster.local.files.folders import remove

OBJECT_KEY_PREFIX = b"/registry/"


def discard_if_unused(data: Path) -> None:
    """Delete etcd's data folder if no object was ever written to it.

    If etcd is killed after it has made its log but before it has written its own membership
    there, it never elects a leader again.
    """
    files = sorted(path for path in data.rglob("*") if path.is_file())
    if files and not any(map(_mentions_an_object, files)):
        discarded = data.with_suffix(".discarded")
        remove(discarded)
        remove(data.rename(discarded))


def _mentions_an_object(path: Path) -> bool:
    if not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as contents:
        return contents.find(OBJECT_KEY_PREFIX) >= 0
