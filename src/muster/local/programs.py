"""The programs of the control plane: which builds, and where they are kept once fetched."""

import platform
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from muster.local.errors import LocalError
from muster.local.home import cache_home, make_private
from muster.local.locks import locked

KUBERNETES_VERSION = "1.34.3"
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")

Progress = Callable[[int, int], None]
"""Is told the bytes downloaded so far, and the bytes to download in all."""


@dataclass(frozen=True)
class Package:
    """One exact build on conda-forge."""

    archive: str
    size: int
    sha256: str


CONTROL_PLANE = (
    Package(
        "linux-64/etcd-3.4.16-ha8f183a_0.tar.bz2",
        23_939_076,
        "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
    ),
    Package(
        "linux-64/kubernetes-server-1.34.3-h6950dcc_0.conda",
        62_080_794,
        "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
    ),
    Package(
        "linux-64/kubernetes-client-1.34.3-h6950dcc_0.conda",
        26_335_888,
        "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
    ),
)


async def fetch(progress: Progress | None = None) -> Path:
    """The folder that holds etcd, Kubernetes' programs and kubectl."""
    name = f"kubernetes-{KUBERNETES_VERSION}"
    return await fetch_packages(name, CONTROL_PLANE, progress, programs=PROGRAMS)


async def fetch_packages(
    name: str,
    packages: Sequence[Package],
    progress: Progress | None = None,
    *,
    programs: Sequence[str] = (),
) -> Path:
    """Unpack these packages together, once, and return their `bin` folder.

    `name` must change whenever the packages do. Dependencies are not looked up, so list them.
    Without `progress`, a download draws its own bar on standard error. If any of `programs`
    has been deleted from the cache, the packages are fetched again.
    """
    require_supported_platform()
    prefix = make_private(cache_home() / "programs") / name

    def is_whole() -> bool:
        return prefix.exists() and all((prefix / "bin" / each).exists() for each in programs)

    if not is_whole():
        async with locked(cache_home(), name):
            if not is_whole():
                from muster.local.download import install  # Slow to import, and seldom needed.

                await install(packages, prefix, progress)
    return prefix / "bin"


def require_supported_platform() -> None:
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise LocalError(
            f"the local cluster needs Linux on x86-64, and this is {platform.system()} on "
            f"{platform.machine()}; `muster operator` works here with a cluster elsewhere"
        )
