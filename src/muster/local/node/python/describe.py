"""A script that prints, as JSON, where the Python that runs it keeps its packages and scripts."""

import json
import site
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path


def pip_wheel() -> str:
    """The wheel that `ensurepip` would install, if pip is not installed already."""
    if find_spec("pip"):
        return ""
    debian = sysconfig.get_config_var("WHEEL_PKG_DIR")
    folders = [Path(sysconfig.get_path("stdlib"), "ensurepip", "_bundled"), Path(debian or "/none")]
    return next((str(wheel) for folder in folders for wheel in folder.glob("pip-*.whl")), "")


if __name__ == "__main__":
    has_user_site = bool(site.ENABLE_USER_SITE)
    description = {
        "executable": sys.executable,
        "base_executable": vars(sys)["_base_executable"],
        "version": sys.version_info[:3],
        "prefix": sys.prefix,
        "base_prefix": sys.base_prefix,
        "user_base": site.getuserbase(),
        "site_packages": [site.getusersitepackages()] * has_user_site + site.getsitepackages(),
        "base_site_packages": site.getsitepackages([sys.base_prefix]),
        "scripts": [
            str(Path(sys.executable).parent),
            sysconfig.get_path("scripts"),
            *[str(Path(site.getuserbase(), "bin"))] * has_user_site,
        ],
        "site_packages_in_venv": sysconfig.get_path("purelib", "venv", {"base": "."}),
        "pip_wheel": pip_wheel(),
    }
    print("\n" + json.dumps(description))  # A sitecustomize module may have printed something.
