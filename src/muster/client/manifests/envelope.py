"""Validating the fields that every object has: `apiVersion`, `kind` and `metadata`."""

import re
from collections.abc import Iterator
from typing import Annotated

import msgspec

from muster.api.conformance import conform
from muster.api.fields import Fields, Json
from muster.api.problems import Problem
from muster.api.schema import CONFIDENTIAL, schema_of
from muster.kube.resources import NAMESPACE_NAME

_SET_BY_SERVER = (
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
)
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?")


class Owner(Fields):
    api_version: str
    kind: str
    name: str
    uid: str
    controller: bool = False
    block_owner_deletion: bool = False


class Metadata(Fields):
    name: str = ""
    generate_name: str = ""
    namespace: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    finalizers: list[str] = []
    owner_references: list[Owner] = []


class Envelope(Fields):
    api_version: str
    kind: str
    metadata: Metadata


_CONFIDENTIAL = msgspec.Meta(extra_json_schema={CONFIDENTIAL: True})
_ConfidentialValues = Annotated[dict[str, Annotated[str, _CONFIDENTIAL]], _CONFIDENTIAL]


class SecretData(Fields):
    """The data fields of a Secret, in which an unquoted number is a common mistake."""

    data: _ConfidentialValues = {}
    binary_data: _ConfidentialValues = {}
    string_data: _ConfidentialValues = {}


class ConfigMapData(SecretData):
    """The data fields of a ConfigMap. Unlike a Secret's, its `data` may be quoted in a message."""

    data: dict[str, str] = {}


def drop_what_a_server_set(body: Json) -> None:
    """Remove what the API server sets, so that `kubectl get` output can be resubmitted."""
    body.pop("status", None)
    if not isinstance(metadata := body.get("metadata"), dict):
        return
    # The object was exported, and its owners and finalizers belong to its old cluster.
    if metadata.get("uid"):
        metadata.pop("ownerReferences", None)
        metadata.pop("finalizers", None)
    for name in _SET_BY_SERVER:
        metadata.pop(name, None)
    if isinstance(notes := metadata.get("annotations"), dict):
        notes.pop(_LAST_APPLIED, None)
        if not notes:
            del metadata["annotations"]


def conform_envelope(body: Json) -> Iterator[Problem]:
    """Yield the problems of the envelope's fields, and remove the invalid values from `body`."""
    written = body.get("metadata")
    named = not isinstance(written, dict) or any(
        written.get(name) not in (None, "") for name in ("name", "generateName")
    )
    yield from _conform_part(body, schema_of(Envelope))
    if body.get("apiVersion") == "v1":
        data = ConfigMapData if body.get("kind") == "ConfigMap" else SecretData
        yield from _conform_part(body, schema_of(data))
    if not named:
        yield Problem(("metadata", "name"), "is required, or else generateName")
    yield from _unsafe_in_url(body.get("metadata", {}))
    for key, value in body.get("metadata", {}).get("labels", {}).items():
        if not _LABEL_VALUE.fullmatch(value):
            yield Problem(
                ("metadata", "labels", key),
                "must be up to 63 letters, digits, and -, _ or . between them; "
                "put other text in an annotation",
            )


def _unsafe_in_url(metadata: Json) -> Iterator[Problem]:
    """Check that the name and the namespace are safe in a URL, which every kind requires."""
    if (name := metadata.get("name", "")) in (".", "..") or "/" in name or "%" in name:
        yield Problem(("metadata", "name"), "cannot be . or .., or contain / or %")
    if (namespace := metadata.get("namespace")) and not NAMESPACE_NAME.fullmatch(namespace):
        complaint = "must be up to 63 lower-case letters and digits, and hyphens between them"
        yield Problem(("metadata", "namespace"), complaint)


def _conform_part(body: Json, schema: Json) -> list[Problem]:
    part = {name: value for name, value in body.items() if name in schema["properties"]}
    fitting, problems = conform(part, schema, ())
    body |= fitting
    for name in part.keys() - fitting.keys():
        del body[name]
    return problems
