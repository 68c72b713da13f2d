"""Where downloads and clusters are kept."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import platformdirs

from muster.local.errors import LocalError


def home() -> Path:
    """MUSTER_HOME, or Muster's place in the user's cache folder. It may not exist yet."""
    if chosen := os.environ.get("MUSTER_HOME"):
        return Path(chosen).expanduser().absolute()
    return platformdirs.user_cache_path("muster")


def child_environment() -> dict[str, str]:
    """For a process in another folder, where a relative MUSTER_HOME would mean another place."""
    return {**os.environ, "MUSTER_HOME": str(home())}


def make_private(folder: Path) -> Path:
    """Create a folder, or take one that exists, and close it to other users."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.chmod(0o700)
    except OSError as error:
        raise LocalError(
            f"cannot use {folder}: {error.strerror}; set MUSTER_HOME to a folder of your own"
        ) from None
    return folder.absolute()


def remove(folder: Path) -> None:
    """Delete as much of a folder as can be deleted, with any read-only folders that pods made."""
    for parent, children, _ in os.walk(folder):
        for child in (Path(parent, name) for name in children):
            with suppress(OSError):
                if not child.is_symlink():
                    child.chmod(0o700)
    shutil.rmtree(folder, ignore_errors=True)
