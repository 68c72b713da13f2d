"""Recovering the variables and ignored signals that the container's first process was given.

A shell drops variables whose names it dislikes, and sets others, such as PWD and SHLVL. Python
sets LC_CTYPE and ignores SIGPIPE. So start.sh runs this file as a script, with its own files from
/proc open, and hands what the script prints to the supervisor in one variable.
"""

from __future__ import annotations

import os
import sys

CARRIER = b"MUSTER_INHERITANCE"
_SHELLS_VARIABLES, _SHELLS_STATUS = 8, 9
# These can differ between a child of the shell and the program that replaces the shell.
_UNSTEADY = {b"_", b"SHLVL", CARRIER}


def describe() -> str:
    """Say which signals the shell ignores, and how to undo its changes to the variables.

    Only the changes are listed, because Linux limits a single variable to 128 KiB.
    """
    with open(_SHELLS_VARIABLES, "rb") as variables, open(_SHELLS_STATUS, "rb") as status:
        original, lines = _parse(variables.read()), status.read().splitlines()
    ignored = next((line.split()[1] for line in lines if line.startswith(b"SigIgn:")), b"0")
    own = _own_variables()
    original = original or own
    changed = {name for name in {*own, *original} if own.get(name) != original.get(name)}
    entries = [n + b"=" + original[n] if n in original else n for n in changed | _UNSTEADY]
    return b"\0".join([ignored, *entries]).hex()


def recover() -> tuple[dict[bytes, bytes], int]:
    """Return the original variables, and the shell's ignored signals as a mask."""
    variables = _own_variables()
    # A wrapper around Python may have printed something first.
    description = variables[CARRIER].split()[-1]
    ignored, *entries = bytes.fromhex(description.decode()).split(b"\0")
    for entry in entries:
        name, is_set, value = entry.partition(b"=")
        if is_set:
            variables[name] = value
        else:
            variables.pop(name, None)
    return variables, int(ignored, 16)


def _own_variables() -> dict[bytes, bytes]:
    """Unlike `os.environ`, the file in /proc lacks what Python set as it started."""
    try:
        with open("/proc/self/environ", "rb") as file:
            return _parse(file.read())
    except OSError:
        return dict(os.environb)


def _parse(block: bytes) -> dict[bytes, bytes]:
    entries = (entry.partition(b"=") for entry in block.split(b"\0"))
    return {name: value for name, is_set, value in entries if name and is_set}


if __name__ == "__main__":
    if sys.version_info < (3, 8):  # noqa: UP036
        sys.exit(1)
    print(f"\n{describe()}")
