"""The conda-forge builds of the control plane, pinned by checksum."""

from collections.abc import Callable
from dataclasses import dataclass

KUBERNETES_VERSION = "1.34.3"
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")
Progress = Callable[[int, int], None]
"""A callback that gets the bytes downloaded so far, and the total to download."""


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
