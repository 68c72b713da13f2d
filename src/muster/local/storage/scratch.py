"""The folders of throwaway clusters, of which only the claims' files are kept afterwards."""

import logging
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path

from muster.local.errors import trying_to
from muster.local.files.folders import remove
from muster.local.files.home import data_home, former_home, make_private
from muster.local.files.locks import locked, try_lock
from muster.local.node.machine import NODE_FOLDER
from muster.local.node.write_back import keep_files_of_killed_node
from muster.local.storage.kept_claims import KeptClaim, keep_claims

log = logging.getLogger("muster")

IN_USE = "in-use.lock"

OnKept = Callable[[KeptClaim], None]


@asynccontextmanager
async def scratch_folder(on_kept: OnKept = lambda claim: None) -> AsyncIterator[Path]:
    """Provide a new folder.

    If this process is killed, the next call of this or `sweep` removes it.
    """
    runs = make_private(data_home() / "runs")
    await sweep(on_kept)
    # Without this lock, another process could sweep the new folder away before it is marked.
    async with locked(data_home(), "runs"):
        with trying_to(f"make a folder in {runs}"):
            folder = Path(tempfile.mkdtemp(prefix="run-", dir=runs))
            in_use = try_lock(folder / IN_USE)
    assert in_use
    try:
        yield folder
    finally:
        try:
            _clear_away(folder, on_kept, abandoned=False)
        finally:
            in_use.release()


async def sweep(on_kept: OnKept) -> None:
    """Clear away the folders of runs that were killed."""
    for home in (data_home(), former_home()):
        if home and any((home / "runs").glob("run-*")):
            await _sweep(home, on_kept)


async def _sweep(home: Path, on_kept: OnKept) -> None:
    with ExitStack() as held:
        abandoned = []
        async with locked(home, "runs"):
            for folder in (home / "runs").glob("run-*"):
                with suppress(OSError):  # Its owner may be removing it at this moment.
                    if lock := try_lock(folder / IN_USE):
                        held.callback(lock.release)
                        abandoned.append(folder)
        for folder in abandoned:
            _clear_away(folder, on_kept, abandoned=True)


def _clear_away(folder: Path, on_kept: OnKept, *, abandoned: bool) -> None:
    """Keep the users' files and delete the folder.

    If a file cannot be moved, the next sweep retries.
    """
    try:
        for pod in (folder / NODE_FOLDER).glob("pods/*/running"):
            for note in keep_files_of_killed_node(pod):
                log.warning(note)
        files_are_safe = True
    except OSError as error:
        log.warning("cannot move the files that pods wrote out of %s: %s", folder, error)
        files_are_safe = False
    claims = list(keep_claims(folder, abandoned=abandoned))
    for claim in claims:
        on_kept(claim)
    if files_are_safe and not any(claim.problem for claim in claims):
        remove(folder)
