"""Writing one manifest's object to the API server, and wording the server's refusals."""

from collections.abc import Mapping, Sequence

from muster.api.fields import Json
from muster.client.errors import with_remedy
from muster.client.jobs.lookup import RESOURCES
from muster.client.manifests import Manifest, ManifestError
from muster.client.submit.redaction import redacted
from muster.kube.client import Client
from muster.kube.discovery import UnknownKindError
from muster.kube.errors import ApiError, KubeError
from muster.kube.resources import Resource
from muster.model.kueue_gates import gated

_STRICT = {"fieldValidation": "Strict"}


def namespace_of(client: Client, manifest: Manifest) -> str:
    return str(manifest.body["metadata"].get("namespace") or client.namespace)


async def send(client: Client, resource: Resource, manifest: Manifest) -> Json:
    """Create a job, or apply any other object. Returns the object as it is stored."""
    body = gated(manifest.body) if manifest.kind else manifest.body
    namespace, name = namespace_of(client, manifest), body["metadata"].get("name")
    if manifest.is_job or not name:
        return await client.create(resource, namespace, body, _STRICT)
    return await client.apply(resource, namespace, name, body, _STRICT)


def submission_error(errors: Mapping[Manifest, KubeError], notes: Sequence[str] = ()) -> Exception:
    """Combine the errors into one, which is a `ManifestError` if the files caused them all."""
    lines = [
        f"{each.where()}: {each.title}: {redacted(with_remedy(error), each.body)}"
        for each, error in errors.items()
    ]
    if all(_is_manifest_error(each, error) for each, error in errors.items()):
        return ManifestError([*lines, *notes])
    return KubeError("\n".join([*lines, *notes]))


def _is_manifest_error(manifest: Manifest, error: KubeError) -> bool:
    if isinstance(error, UnknownKindError):
        # If one of our own kinds is unknown, Muster is not installed.
        return manifest.body["kind"] not in RESOURCES
    return isinstance(error, ApiError) and error.invalid
