"""What a supervisor leaves for the next one, in case the kubelet restarts the container.

A pod's /dev/shm outlasts its containers, and is writable even if their root file system is not.
"""

from __future__ import annotations

import base64
import json
import os
from contextlib import suppress

from .protocol import Report, read_report

_UNREADABLE = (OSError, ValueError, LookupError, TypeError)


class SavedState:
    def __init__(self, folder: str, token_file: str) -> None:
        # Pods may share the folder, as with `hostIPC`, so the file is named for the pod.
        uid = _pod_uid(token_file)
        self._path = os.path.join(folder, f"muster-supervisor-{uid}") if uid else None

    def load(self) -> Report | None:
        if self._path:
            with suppress(*_UNREADABLE), open(self._path, "rb") as file:
                return read_report(json.load(file))
        return None

    def save(self, report: Report) -> None:
        if self._path:
            with suppress(OSError):
                with open(f"{self._path}.new", "w", encoding="utf-8") as file:
                    json.dump(report.as_json(), file)
                os.replace(f"{self._path}.new", self._path)

    def remove(self) -> None:
        if self._path:
            with suppress(OSError):
                os.remove(self._path)


def _pod_uid(token_file: str) -> str:
    with suppress(*_UNREADABLE), open(token_file, "rb") as file:
        claims = json.loads(base64.urlsafe_b64decode(file.read().split(b".")[1] + b"=="))
        return str(claims["kubernetes.io"]["pod"]["uid"])
    return ""
