"""Where downloads and users' work are kept. Neither folder need exist yet."""

import os
from pathlib import Path

import platformdirs

from muster.local.errors import LocalError


def cache_home() -> Path:
    """The folder for what can be downloaded again. Other tools may empty it at any time."""
    return _chosen_home() or platformdirs.user_cache_path("muster").absolute()


def data_home() -> Path:
    """The folder for users' own data: clusters, and the files of their claims."""
    return _chosen_home() or platformdirs.user_data_path("muster").absolute()


def former_home() -> Path | None:
    """The cache, where release 0.1.0 kept users' work. None if that is the data folder too."""
    return None if cache_home().resolve() == data_home().resolve() else cache_home()


def child_environment() -> dict[str, str]:
    """The environment for a child process in another folder, with MUSTER_HOME made absolute."""
    chosen = _chosen_home()
    return {**os.environ, **({"MUSTER_HOME": str(chosen)} if chosen else {})}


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


def _chosen_home() -> Path | None:
    chosen = os.environ.get("MUSTER_HOME")
    return Path(chosen).expanduser().absolute() if chosen else None
