"""The supervisor's command line, which `plan/objects/supervisor.py` writes."""

from __future__ import annotations

import os
from typing import NamedTuple


class Options(NamedTuple):
    command: list[bytes]
    url: str
    attempt: int
    """The attempt that the pod was created for."""
    in_group: bool
    grace_seconds: float
    termination_log: str
    falls_back_to_log: bool
    token_file: str
    patience_seconds: float
    """How long to wait for an answer to a failure, or for the names of peers to resolve."""
    state_folder: str
    progress_pattern: str


def parse(arguments: list[str], folder: str) -> Options:
    """Unknown flags are ignored, because a pod and its ConfigMap may be of different releases."""
    end = arguments.index("--")
    flags = dict(word[2:].partition("=")[::2] for word in arguments[:end])
    return Options(
        command=[os.fsencode(word) for word in arguments[end + 1 :]],
        url=flags["url"],
        attempt=int(flags["attempt"]),
        in_group=flags["scope"] == "Group",
        grace_seconds=float(flags["grace-seconds"]),
        termination_log=flags["termination-log"],
        falls_back_to_log=flags["termination-policy"] == "FallbackToLogsOnError",
        token_file=os.path.join(folder, "token"),
        patience_seconds=float(flags.get("patience-seconds", 60)),
        state_folder=flags.get("state-folder", "/dev/shm"),
        progress_pattern=os.fsencode(flags.get("progress-pattern", "")).decode(errors="replace"),
    )
