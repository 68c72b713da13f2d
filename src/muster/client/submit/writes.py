"""Writing one manifest's object to the API server, and wording the server's refusals."""

from collections.abc import Mapping, Sequence

from muster.api.fields import Json
from muster.client.errors import with_remedy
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


async def send(client: Client, resource: Resource, manifest: Manifest, has_kueue: bool) -> Json:
    """Create a job, or apply any other object. Returns the object as it is stored."""
    body = gated(manifest.body, has_kueue) if manifest.kind else manifest.body
    namespace, name = namespace_of(client, manifest), body["metadata"].get("name")
    if manifest.is_job or not name:
        return await client.create(resource, namespace, body, _STRICT)
    return await client.apply(resource, namespace, name, body, _STRICT)


def submission_error(errors: Mapping[Manifest, KubeError], notes: Sequence[str] = ()) -> Exception:
    """Combine the errors into one, which is a `ManifestError` if the files caused them all."""
    lines = [
        f"{each.where()}: {each.title}: {redacted(_with_remedy(each, error), each.body)}"
        for each, error in errors.items()
    ]
    if all(_is_manifest_error(each, error) for each, error in errors.items()):
        return ManifestError([*lines, *notes])
    return KubeError("\n".join([*lines, *notes]))


def _with_remedy(manifest: Manifest, error: KubeError) -> str:
    if not isinstance(error, UnknownKindError):
        return with_remedy(error)
    if _is_ours(manifest):
        return f"{error}; run `muster install`, and if it has --kinds, add this kind"
    return (
        f"{error}, and Muster does not run that kind; check its apiVersion and kind, "
        "or install the operator that it belongs to"
    )


def _is_manifest_error(manifest: Manifest, error: KubeError) -> bool:
    if isinstance(error, UnknownKindError):
        return not _is_ours(manifest)
    return isinstance(error, ApiError) and error.invalid


def _is_ours(manifest: Manifest) -> bool:
    """Other projects have kinds in Kubeflow's API groups too, such as TrainJob and Notebook."""
    return bool(manifest.kind or manifest.is_schedule)
