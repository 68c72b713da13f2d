"""The folder and Python that a pod was submitted from, which the local node runs it in."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

FOLDER = "muster.dev/local-folder"
PYTHON = "muster.dev/local-python"
ANNOTATIONS = (FOLDER, PYTHON)

IN_POD = "MUSTER_LOCAL_ORIGIN"
"""A variable in each local pod: its cluster's `server` and those annotations, as JSON."""


@dataclass(frozen=True)
class Origin:
    folder: Path
    python: Path

    def as_annotations(self) -> dict[str, str]:
        return {FOLDER: _encode(self.folder), PYTHON: _encode(self.python)}

    def overridden_by(self, annotations: Mapping[str, str]) -> "Origin":
        folder, python = (_decode(annotations.get(name, "")) for name in ANNOTATIONS)
        # A relative path in an annotation that was written by hand starts at our own folder.
        return Origin(self.folder / folder, self.folder / python if python else self.python)


def _encode(path: Path) -> str:
    """A path is bytes, and an annotation must be UTF-8, so unusual bytes are percent-encoded."""
    return quote(os.fsencode(path), safe="/ +,=@:()")


def _decode(text: str) -> str:
    return os.fsdecode(unquote_to_bytes(text))
