"""Muster runs jobs to completion on Kubernetes."""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from muster.api.progress import Progress
    from muster.api.status import Status
    from muster.client.api import Cluster, Job, connect
    from muster.client.errors import NotFoundError
    from muster.client.logs.sources import Line
    from muster.client.manifests import ManifestError
    from muster.client.views.nodes import NodeRanking
    from muster.embedded import local_cluster
    from muster.kube.errors import KubeError
    from muster.model.time_spent import TimeBreakdown

__all__ = [
    "Cluster",
    "Job",
    "KubeError",
    "Line",
    "ManifestError",
    "NodeRanking",
    "NotFoundError",
    "Progress",
    "Status",
    "TimeBreakdown",
    "connect",
    "local_cluster",
]

# Each name is imported at its first use, so that the operator and `muster --help` start quickly.
_HOMES = {
    "Cluster": "client.api",
    "Job": "client.api",
    "KubeError": "kube.errors",
    "Line": "client.logs.sources",
    "ManifestError": "client.manifests",
    "NodeRanking": "client.views.nodes",
    "NotFoundError": "client.errors",
    "Progress": "api.progress",
    "Status": "api.status",
    "TimeBreakdown": "model.time_spent",
    "connect": "client.api",
    "local_cluster": "embedded",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'muster' has no attribute {name!r}")
    if _HOMES[name] == "embedded" and sys.platform == "win32":  # It cannot be imported there.
        import_module("muster.local.requirements").require_supported_platform()
    return getattr(import_module(f"muster.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
