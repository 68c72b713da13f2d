"""Recording which folder and Python a job was submitted from. Only the local cluster gets this."""

import ipaddress
import json
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from yarl import URL

from muster.api.dependencies import group_of
from muster.api.fields import Json
from muster.client.manifests import Manifest
from muster.kube.client import Client
from muster.kube.errors import ApiError, KubeError
from muster.kube.origin import ANNOTATIONS, IN_POD, Origin
from muster.kube.resources import NODES

# The pod templates of other people's custom resources may not accept annotations.
_BUILT_IN_GROUPS = ("", "apps", "batch")


async def record_origin(client: Client, manifests: Sequence[Manifest]) -> None:
    """Annotate every pod template for the local node.

    For any other cluster, remove those annotations: a manifest that was exported from the local
    cluster has them.
    """
    ours = (each for each in manifests if _has_known_templates(each))
    templates = [template for each in ours for template in _pod_templates(each.body)]
    origin = _origin(client) if templates and await _is_local(client) else None
    for template in templates:
        metadata = template.get("metadata") or {}
        annotations = metadata.get("annotations") or {}
        if origin:
            template["metadata"] = metadata | {"annotations": annotations | origin.as_annotations()}
        else:
            for name in ANNOTATIONS:
                annotations.pop(name, None)


async def _is_local(client: Client) -> bool:
    """True for Muster's local cluster.

    The address does not prove that, because kind, minikube and tunnels listen on the loopback too.
    """
    if not _is_loopback(URL(client.server).host or ""):
        return False
    try:
        node = await client.get(NODES, None, "local") or {}
    except ApiError as error:
        if error.code == 403:  # The local cluster's user may do anything.
            return False
        raise
    runtime = node.get("status", {}).get("nodeInfo", {}).get("containerRuntimeVersion", "")
    return bool(runtime.startswith("process://"))


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def _origin(client: Client) -> Origin:
    try:
        origin = Origin(Path.cwd(), Path(sys.executable))
    except FileNotFoundError:
        raise KubeError("the current folder has been removed, so no job can run in it") from None
    # When a local pod submits a job, the job inherits the pod's origin, because the pod's own
    # Python and mounts disappear with it.
    pod = json.loads(os.environ.get(IN_POD, "{}"))
    return origin.overridden_by(pod) if pod.get("server") == client.server else origin


def _has_known_templates(manifest: Manifest) -> bool:
    built_in = group_of(manifest.body["apiVersion"]) in _BUILT_IN_GROUPS
    return built_in or manifest.is_job or manifest.is_schedule


def _pod_templates(part: object) -> Iterator[Json]:
    """Find pod templates by their shape, which is the same in every kind and inside a schedule."""
    if isinstance(part, list):
        for item in part:
            yield from _pod_templates(item)
    elif isinstance(part, dict):
        if isinstance(spec := part.get("spec"), dict) and "containers" in spec:
            metadata = part.get("metadata") or {}
            # The API server reports a malformed template better than we could.
            if isinstance(metadata, dict) and isinstance(metadata.get("annotations") or {}, dict):
                yield part
        else:
            yield from _pod_templates(list(part.values()))
