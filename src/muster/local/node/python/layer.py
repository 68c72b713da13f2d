"""A pod's own virtual environment, which sees the user's packages behind its own.

pip and uv install only into the environment that they run in, and remove nothing outside it. So
whatever a pod installs lands here, hides the user's version, and is deleted with the pod.
"""

import configparser
import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from muster.local.node.python.installation import Installation

STARTUP = Path(__file__).with_name("startup.py")

# These would send an installer somewhere else than the pod's environment.
_REDIRECTS = re.compile(r"PIP_(PREFIX|PYTHON|ROOT|TARGET|USER)|UV_(SYSTEM_)?PYTHON")

# Both the shell and Python can run this, because scripts are also called as `python $(which x)`.
_SCRIPT = '''#!/bin/sh
"""exec" {command} "$@"
"""
import runpy

{in_python}
'''
# In an image, `--system` means the image's Python, for which the pod's environment stands.
_UV = """#!/bin/sh
if [ "$1" = pip ]; then
    for word; do shift; [ "$word" = --system ] || set -- "$@" "$word"; done
    unset UV_SYSTEM_PYTHON
fi
exec {uv} "$@"
"""


@dataclass(frozen=True)
class Layer:
    installation: Installation
    prefix: Path
    """The path at which the pod sees the environment."""

    def create(self, folder: Path, scripts: Mapping[str, Path]) -> None:
        """Write the environment into `folder`. `scripts` are the user's console scripts."""
        user = self.installation
        (programs := folder / "bin").mkdir(parents=True)
        (packages := folder / user.site_packages_in_venv).mkdir(parents=True)
        # pip refuses `--user` unless the system's packages are included. The .pth file then
        # replaces the list of those with the user's.
        (folder / "pyvenv.cfg").write_text(
            f"home = {Path(user.base_executable).parent}\n"
            "include-system-site-packages = true\n"
            f"version = {'.'.join(map(str, user.version))}\n"
        )
        (packages / "_muster.pth").write_text(self._search_path())
        for name, script in scripts.items():
            run_path = f"runpy.run_path({str(script)!a}, run_name='__main__')"
            self._write_script(programs / name, [str(script)], run_path)
        for version in ("", "3", "3.{1}".format(*user.version)):
            (programs / f"python{version}").unlink(missing_ok=True)
            (programs / f"python{version}").symlink_to(user.base_executable)
            # Without these, `pip` could be that of some other Python on the user's PATH.
            run_module = "runpy.run_module('pip', run_name='__main__')"
            self._write_script(programs / f"pip{version}", ["-m", "pip"], run_module)
        if uv := shutil.which("uv", path=self._users_path(os.environ)):
            _write_program(programs / "uv", _UV.format(uv=shlex.quote(uv)))
        self._write_startup(folder / "startup")
        _copy_pip_settings(Path(user.prefix), folder)

    def inherited(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Adapt the user's variables, before the pod's own are laid over them."""
        kept = {name: value for name, value in variables.items() if not _REDIRECTS.fullmatch(name)}
        conda = {"CONDA_PREFIX": self.installation.prefix} if self.installation.is_conda else {}
        # The user site is the environment itself, so `pip install --user` goes there too.
        ours = dict.fromkeys(("VIRTUAL_ENV", "PYTHONUSERBASE"), str(self.prefix))
        return kept | conda | ours

    def search_paths(self, variables: Mapping[str, str]) -> dict[str, str]:
        """Extend PATH and PYTHONPATH, even if the pod sets them for its real image."""
        python_path = [variables.get("PYTHONPATH", ""), str(self.prefix / "startup")]
        return {
            "PATH": os.pathsep.join([str(self.prefix / "bin"), self._users_path(variables)]),
            "PYTHONPATH": os.pathsep.join(filter(None, python_path)),
        }

    def _users_path(self, variables: Mapping[str, str]) -> str:
        folders = variables.get("PATH", os.defpath).split(os.pathsep)
        if sys.prefix not in (self.installation.prefix, sys.base_prefix):
            # The cluster was started from another environment, whose scripts must not stand in.
            folders = [folder for folder in folders if Path(folder) != Path(sys.prefix, "bin")]
        return os.pathsep.join([str(Path(self.installation.executable).parent), *folders])

    def _search_path(self) -> str:
        """The text of a .pth file that makes `site` add the user's packages after the pod's."""
        user = self.installation
        folders = [str(self.prefix / user.site_packages_in_venv), *user.site_packages]
        replace = f"setattr(site, 'getsitepackages', lambda prefixes=None: {folders!a})"
        lines = [f"import site, sys; sys.prefix == {str(self.prefix)!a} and {replace}"]
        if user.pip_wheel:
            wheel = f"{user.pip_wheel!a}"
            lines.append(f"import sys; {wheel} in sys.path or sys.path.append({wheel})")
        return "\n".join(lines) + "\n"

    def _write_script(self, path: Path, arguments: list[str], in_python: str) -> None:
        command = shlex.join([str(self.prefix / "bin" / "python"), *arguments])
        _write_program(path, _SCRIPT.format(command=command, in_python=in_python))

    def _write_startup(self, folder: Path) -> None:
        user = self.installation
        settings = {
            "user_prefix": user.prefix,
            "user_base": user.user_base,
            "version": list(user.version),
            "pod_python": str(self.prefix / "bin" / "python"),
        }
        folder.mkdir()
        source = STARTUP.read_text()
        (folder / "sitecustomize.py").write_text(f"{source}\n\nstart(**{settings!a})\n")


def _copy_pip_settings(prefix: Path, folder: Path) -> None:
    """The environment's own pip.conf may name a private index, which pods must use as well."""
    settings = configparser.RawConfigParser()
    if not settings.read(prefix / "pip.conf"):
        return
    for section in settings.values():
        for name in [name for name in section if _REDIRECTS.fullmatch(f"PIP_{name.upper()}")]:
            del section[name]
    with (folder / "pip.conf").open("w") as file:
        settings.write(file)


def _write_program(path: Path, text: str) -> None:
    path.write_bytes(os.fsencode(text))
    path.chmod(0o755)
