"""Recognising which of Muster's kinds an object is, or was meant to be."""

from typing import Any

from muster.api.dependencies import group_of
from muster.api.fields import Json
from muster.api.problems import Problem, did_you_mean
from muster.kinds.custom_resources import CUSTOM_RESOURCES
from muster.kinds.registry import KINDS
from muster.kinds.scheduled.spec import SCHEDULED
from muster.model.kind import Kind


def recognise(body: Json) -> Kind[Any] | Problem | None:
    """Return the object's kind, a problem if it looks mistyped, or None if it is not ours."""
    api_version, name = body["apiVersion"], body["kind"]
    if name == SCHEDULED.name and api_version != SCHEDULED.api_version:
        return Problem(("apiVersion",), f"must be {SCHEDULED.api_version} for {name}")
    if (kind := KINDS.get(name)) is None:
        return _misspelt(body)
    if api_version == kind.api_version or kind.versions.find(api_version):
        return kind
    if owner := kind.versions.foreign.get(api_version):
        complaint = f"{api_version} is the {name} of {owner}; Muster runs {kind.api_version}"
        return Problem(("apiVersion",), complaint)
    return Problem(("apiVersion",), f"must be {kind.api_version} for {name}, not {api_version}")


def _misspelt(body: Json) -> Problem | None:
    name, spec = body["kind"], body.get("spec")
    complaint = f"{name} is not a kind that Muster runs"
    for served in CUSTOM_RESOURCES.values():
        half_converted = (old := served.versions.replaces) and old.kind == name
        if half_converted and body["apiVersion"] == served.api_version:
            return Problem(("kind",), f"{complaint}; did you mean {served.name}?")
    for kind in KINDS.values():
        if name.lower() == kind.name.lower() or (
            isinstance(spec, dict) and kind.roles_field and kind.roles_field in spec
        ):
            return Problem(("kind",), f"{complaint}; did you mean {kind.name}?")
    replaced = [old for served in CUSTOM_RESOURCES.values() if (old := served.versions.replaces)]
    neighbours = [old.kind for old in replaced if old.api_version == body["apiVersion"]]
    if neighbours and name not in neighbours:
        hint = did_you_mean(name, neighbours)
        return Problem(("kind",), f"{name} is not a kind of {body['apiVersion']}{hint}")
    # Notebooks and experiments share Kubeflow's API group, so in that group only a kind with "job"
    # in its name is taken for a mistake.
    group = body["apiVersion"].partition("/")[0]
    shared = any(group == group_of(kind.api_version) for kind in KINDS.values())
    if group == group_of(SCHEDULED.api_version) or (shared and "job" in name.lower()):
        return Problem(("kind",), complaint + did_you_mean(name, CUSTOM_RESOURCES))
    return None
