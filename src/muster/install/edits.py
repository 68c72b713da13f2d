"""Keeping what an administrator has changed by hand in the objects of an installation.

Server-side apply keeps the fields that we do not set, such as tolerations. It would overwrite those
that we do set, such as a probe's timing, so this module copies their live values into what we send.
The API server records who set each field in `metadata.managedFields`.
"""

import json
from typing import Any

from muster.api.fields import Json

_OUR_WRITES = ("muster", "Apply")
# The operator needs exactly its own release's schemas and permissions.
_NEVER_KEPT = (
    "CustomResourceDefinition",
    "Role",
    "ClusterRole",
    "RoleBinding",
    "ClusterRoleBinding",
)
# `muster install` has flags for these, and has read their live values already.
_CHOICES = ("image", "args", "replicas")


def with_edits(body: Json, stored: Json) -> Json:
    """Return `body` with the stored value of each field that another field manager has set."""
    if body["kind"] in _NEVER_KEPT:
        return body
    for entry in stored["metadata"].get("managedFields", []):
        if (entry.get("manager"), entry.get("operation")) != _OUR_WRITES:
            body = _merged(body, stored, entry.get("fieldsV1", {}))
    return body


def _merged(ours: Any, live: Any, owned: Json) -> Any:
    """Copy the live values of the fields in `owned`, which is in the FieldsV1 format.

    There, `f:NAME` is a field, `k:KEYS` is an entry of a list, and `{}` is a whole value.
    """
    if isinstance(ours, dict) and isinstance(live, dict):
        return ours | {
            name: _merged(value, live[name], part) if part else live[name]
            for name, value in ours.items()
            if name in live and name not in _CHOICES
            if (part := owned.get(f"f:{name}")) is not None
        }
    if isinstance(ours, list) and isinstance(live, list):
        return [_merged_entry(entry, live, owned) for entry in ours]
    return ours


def _merged_entry(ours: Any, live: list[Any], owned: Json) -> Any:
    for marker, part in owned.items():
        if not marker.startswith("k:"):
            continue
        keys = json.loads(marker.removeprefix("k:"))
        # We leave out a key that has a default, such as a port's protocol.
        if all(ours.get(name, value) == value for name, value in keys.items()):
            return _merged(ours, next((e for e in live if e.items() >= keys.items()), None), part)
    return ours
