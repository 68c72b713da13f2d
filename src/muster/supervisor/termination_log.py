"""The file from which the kubelet takes a container's termination message."""

from __future__ import annotations

import os
from contextlib import suppress

_KUBELETS_LIMIT = 4096
# The kubelet shares 12 KiB among a pod's containers, and cuts a message that is over its share.
_OUR_LIMIT = 2500


class TerminationLog:
    def __init__(self, path: str) -> None:
        self._path = path

    def read(self) -> bytes:
        with suppress(OSError):
            if os.path.isfile(self._path):
                with open(self._path, "rb") as file:
                    file.seek(max(os.path.getsize(self._path) - _KUBELETS_LIMIT, 0))
                    return file.read(_KUBELETS_LIMIT)
        return b""

    def clear(self) -> None:
        self._write(b"")

    def write(self, first_line: bytes, message: str) -> None:
        end = message.encode()[len(first_line) - _OUR_LIMIT :]
        self._write(first_line + end.decode(errors="ignore").encode())

    def _write(self, content: bytes) -> None:
        # If the file is missing, then nothing would read one that we made.
        with suppress(OSError):
            if os.path.isfile(self._path):
                with open(self._path, "wb") as file:
                    file.write(content)
