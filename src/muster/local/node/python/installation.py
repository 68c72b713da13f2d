"""One of the user's Python environments: a virtual one, a conda one, or the system's."""

import asyncio
import os
import re
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from muster.local.node.errors import MissingError

DESCRIBE = Path(__file__).with_name("describe.py")
TIMEOUT_SECONDS = 60

# For a long path or one with spaces, pip and conda write a shell line that then runs Python.
_INTERPRETER = re.compile(rb"""#!(?:/bin/sh\n'''exec' ["']?| *)(/[^\n"']*?/python[\d.]*)["'\s]""")


class Installation(msgspec.Struct, frozen=True):
    executable: str
    base_executable: str
    version: tuple[int, int, int]
    prefix: str
    base_prefix: str
    user_base: str
    site_packages: list[str]
    """The package folders, in the order in which Python searches them. Some may not exist."""
    base_site_packages: list[str]
    scripts: list[str]
    """The folders of the installation's programs."""
    site_packages_in_venv: str
    """The path of site-packages within a virtual environment that is made from this Python."""
    pip_wheel: str
    """A wheel to run pip from, if pip is not installed."""

    @property
    def is_conda(self) -> bool:
        return Path(self.prefix, "conda-meta").is_dir()

    def folders_to_protect(self, workdir: Path) -> list[Path]:
        """The folders that an installer would change, and that hold none of the user's work."""
        names = [*self.site_packages, *self.base_site_packages]
        if self.is_conda:
            names.append(self.prefix)
        elif self.prefix != self.base_prefix:
            names.append(str(Path(self.prefix, "bin")))
        folders = {Path(name).resolve() for name in names if os.access(name, os.W_OK)}
        folders = {folder for folder in folders if not workdir.resolve().is_relative_to(folder)}
        return sorted(folder for folder in folders if folders.isdisjoint(folder.parents))


class Installations:
    """A cache of installations. One is examined again when a program is added to it or removed."""

    def __init__(self) -> None:
        self._known: dict[Path, tuple[list[int], Installation, dict[str, Path]]] = {}
        self._examining = asyncio.Lock()

    async def get(self, executable: Path) -> tuple[Installation, dict[str, Path]]:
        """Return the installation, and its console scripts by name."""
        async with self._examining:
            return await asyncio.to_thread(self._get, executable)

    def _get(self, executable: Path) -> tuple[Installation, dict[str, Path]]:
        if not executable.exists():
            raise MissingError(
                f"the pod runs with {executable}, which no longer exists; "
                "restore that Python environment, or submit the job again from another"
            )
        known = self._known.get(executable)
        if known is None or known[0] != _change_times(known[1].scripts):
            found = _describe(executable)
            times = _change_times(found.scripts)
            known = self._known[executable] = times, found, _console_scripts(found)
        return known[1:]


def _describe(executable: Path) -> Installation:
    try:
        ran = subprocess.run(
            [executable, "-P", DESCRIBE], capture_output=True, check=True, timeout=TIMEOUT_SECONDS
        )
        return msgspec.json.decode(ran.stdout.rstrip().rpartition(b"\n")[2], type=Installation)
    except (subprocess.SubprocessError, msgspec.MsgspecError) as error:
        said = (getattr(error, "stderr", None) or b"").decode(errors="replace").strip()[-300:]
        raise MissingError(f"{executable} does not run as Python 3.11+: {said or error}") from None


def _change_times(folders: Iterable[str]) -> list[int]:
    return [folder.stat().st_mtime_ns if folder.exists() else 0 for folder in map(Path, folders)]


def _console_scripts(installation: Installation) -> dict[str, Path]:
    """The programs, such as torchrun, whose first line names this installation's interpreter."""
    ours = Path(installation.executable)
    scripts: dict[str, Path] = {}
    for script, interpreter in _interpreters(dict.fromkeys(installation.scripts)):
        # The interpreters of all virtual environments are links to the same few files.
        if (interpreter.parent.resolve(), interpreter.resolve()) == (
            ours.parent.resolve(),
            ours.resolve(),
        ):
            scripts.setdefault(script.name, script)
    return scripts


def _interpreters(folders: Iterable[str]) -> Iterator[tuple[Path, Path]]:
    for script in (each for folder in folders for each in Path(folder).glob("*")):
        if script.is_file() and os.access(script, os.X_OK):
            with suppress(OSError), script.open("rb", buffering=0) as file:
                if found := _INTERPRETER.match(file.read(1024)):
                    yield script, Path(os.fsdecode(found[1]))
