"""Rendering the objects that the operator would create for the jobs in some manifests."""

from collections.abc import Sequence
from datetime import UTC, datetime

from muster.api.fields import Json
from muster.api.problems import Problem
from muster.api.settings import Settings
from muster.client.manifests.errors import ManifestError
from muster.client.manifests.manifest import Manifest
from muster.client.manifests.runs import with_one_run_each
from muster.install.objects import Installation
from muster.install.supervisor_files import with_supervisor
from muster.model.reading import read_manifest
from muster.plan.objects.render import render


def owned_objects(manifests: Sequence[Manifest], namespace: str) -> list[Json]:
    """Return the jobs' pods and other objects.

    A schedule is rendered as one run that starts now.
    """
    check_namespaces(manifests, namespace)
    objects, settings = [], with_supervisor(Settings(), Installation().supervisor_url)
    for manifest in with_one_run_each(manifests, datetime.now(UTC).replace(second=0)):
        if manifest.kind:
            metadata = manifest.body["metadata"]
            own = {"namespace": metadata.get("namespace") or namespace or "default"}
            body = manifest.body | {"metadata": metadata | own}
            objects += render(read_manifest(manifest.kind, body, settings))
    return objects


def check_namespaces(manifests: Sequence[Manifest], namespace: str) -> None:
    """Refuse any object that names a namespace other than `namespace`, as kubectl does."""
    errors = []
    for manifest in manifests:
        own = manifest.body["metadata"].get("namespace")
        if namespace and own and own != namespace:
            problem = Problem(("metadata", "namespace"), f"is {own}, not {namespace}")
            errors.append(manifest.locate(problem))
    if errors:
        raise ManifestError(errors)
