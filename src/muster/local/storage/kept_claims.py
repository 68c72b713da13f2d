"""Keeping the files that jobs wrote to their claims, when a throwaway cluster is removed."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from muster.local.files.kept_files import keep_folder
from muster.local.node.claims import CLAIMS_FOLDER, name_file
from muster.local.node.machine import NODE_FOLDER


@dataclass(frozen=True)
class KeptClaim:
    namespace: str
    name: str
    """Empty if the cluster did not note it, as those of release 0.1.0 did not."""
    folder: Path
    abandoned: bool
    """True if the claim belongs to an earlier run that was killed before it had cleaned up."""
    problem: str = ""
    """Why the files could not be moved, in which case `folder` is still in the cluster's."""

    def __str__(self) -> str:
        claim = f"claim {self.name}" if self.name else "a claim"
        if self.namespace not in ("", "default"):
            claim += f" in namespace {self.namespace}"
        if self.abandoned:
            claim += ", left by an earlier run,"
        if self.problem:
            return f"The files of {claim} could not be moved ({self.problem}) from {self.folder}"
        return f"The files of {claim} are kept in {self.folder}"


def keep_claims(cluster: Path, *, abandoned: bool) -> Iterator[KeptClaim]:
    """Move each claim that holds a file out of the folder of a cluster that has ended."""
    for folder in sorted((cluster / NODE_FOLDER / CLAIMS_FOLDER).glob("*")):
        if folder.is_dir() and _holds_files(folder):
            namespace, name = _claim_of(folder)
            try:
                kept = keep_folder(folder, name or folder.name)
            except OSError as error:
                yield KeptClaim(namespace, name, folder, abandoned, str(error))
            else:
                yield KeptClaim(namespace, name, kept, abandoned)


def _holds_files(folder: Path) -> bool:
    """True if there is a file anywhere below. The node makes an empty folder for each `subPath`."""
    try:
        with os.scandir(folder) as entries:
            return any(
                not entry.is_dir(follow_symlinks=False) or _holds_files(Path(entry))
                for entry in entries
            )
    except OSError:
        return True  # What cannot be read may hold anything.


def _claim_of(folder: Path) -> tuple[str, str]:
    with suppress(OSError, ValueError):
        namespace, name = name_file(folder).read_text().split("/")
        return namespace, name
    return "", ""
