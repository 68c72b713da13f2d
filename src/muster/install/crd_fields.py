"""Comparing a stored CRD with this release's. The API server drops any field that a CRD lacks."""

from collections.abc import Mapping
from enum import Enum, auto

from muster.api.fields import Json
from muster.model.kind import CustomResource


class CrdState(Enum):
    CURRENT = auto()
    UNREADABLE = auto()
    """The kind is served, but this user may not read its CRD."""
    OLDER = auto()
    NOT_MUSTERS = auto()
    OTHER_API_VERSION = auto()
    MISSING = auto()


def crd_state(kind: CustomResource, stored: Json, ours: Mapping[str, Json]) -> CrdState:
    """Judge a stored CRD. `ours` has the schema of each part to compare, such as `status`."""
    if (theirs := parts_of(kind, stored)) is None:
        return CrdState.OTHER_API_VERSION
    if "tracking" not in theirs.get("status", {}).get("properties", {}):
        return CrdState.NOT_MUSTERS
    lacking = (_field_paths(ours[part]) - _field_paths(theirs.get(part, {})) for part in ours)
    return CrdState.OLDER if any(lacking) else CrdState.CURRENT


def parts_of(kind: CustomResource, definition: Json) -> dict[str, Json] | None:
    """The schemas of `spec`, `status` and the like. None if the kind's version is not served."""
    schema = served_schemas(definition).get(kind.api_version.partition("/")[2])
    return None if schema is None else dict(schema.get("properties", {}))


def served_schemas(definition: Json) -> dict[str, Json]:
    """The schema of each version that a CRD serves, by the version's name."""
    served = (each for each in definition["spec"]["versions"] if each["served"])
    return {each["name"]: each["schema"]["openAPIV3Schema"] for each in served}


def _field_paths(schema: Json) -> set[str]:
    """Every field that a schema names, as in `failures.*.pod`."""
    inner = schema.get("additionalProperties") or schema.get("items")
    parts = schema.get("properties", {}) | {"*": inner}
    nested = {name: part for name, part in parts.items() if isinstance(part, dict)}
    return {*nested, *(f"{name}.{path}" for name in nested for path in _field_paths(nested[name]))}
