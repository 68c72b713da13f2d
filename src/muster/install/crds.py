"""The CustomResourceDefinition of each kind of job."""

from typing import Any

from muster.api.fields import MOST_CONTAINERS, Json
from muster.api.schema import VALIDATIONS, editable_schema_of, schema_of
from muster.install import cel_rules, schedule_schema
from muster.install.kind_choice import EVERY_KIND, Kinds
from muster.install.protection import KEEP_ANNOTATIONS, PROTECTED
from muster.install.resources import crd_name
from muster.model.kind import CustomResource, Kind

_COLUMNS = [
    {"name": "State", "type": "string", "jsonPath": ".status.conditions[-1:].type"},
    {"name": "Reason", "type": "string", "jsonPath": ".status.reason"},
    {"name": "Retries", "type": "integer", "jsonPath": ".status.retries"},
    {"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"},
    {"name": "Last Failure", "type": "string", "jsonPath": ".status.lastFailure"},
    {"name": "Message", "type": "string", "jsonPath": ".status.message", "priority": 1},
    {"name": "Step", "type": "integer", "jsonPath": ".status.progress.step", "priority": 1},
    {"name": "Percent", "type": "integer", "jsonPath": ".status.progress.percent", "priority": 1},
    {
        "name": "ETA Seconds",
        "type": "integer",
        "jsonPath": ".status.progress.etaSeconds",
        "priority": 1,
    },
    {"name": "Metrics", "type": "string", "jsonPath": ".status.progress.metrics", "priority": 1},
]


def crds(kinds: Kinds = EVERY_KIND) -> list[Json]:
    return [crd(kind) for kind in kinds]


def crd(kind: CustomResource) -> Json:
    group = kind.api_version.partition("/")[0]
    older = [_deprecated(kind, old.api_version) for old in kind.versions.older if old.served]
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": crd_name(kind),
            "labels": {PROTECTED: "true"},
            "annotations": dict(KEEP_ANNOTATIONS),
        },
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {
                "kind": kind.name,
                "listKind": f"{kind.name}List",
                "singular": kind.name.lower(),
                "plural": kind.plural,
            },
            "versions": [_version(kind, kind.api_version), *older],
        },
    }


def _deprecated(kind: CustomResource, api_version: str) -> Json:
    warning = f"{api_version} {kind.name} is deprecated; muster convert writes {kind.api_version}"
    return _version(kind, api_version) | {"deprecated": True, "deprecationWarning": warning}


def _version(kind: CustomResource, api_version: str) -> Json:
    version: Json = {
        "name": api_version.partition("/")[2],
        "served": True,
        "storage": api_version == kind.api_version,
    }
    if not isinstance(kind, Kind):
        return version | schedule_schema.version()
    return version | {
        "additionalPrinterColumns": _COLUMNS,
        "subresources": {"status": {}} | ({"scale": _scale(kind)} if kind.scalable else {}),
        "schema": {"openAPIV3Schema": _schema(kind)},
    }


def _scale(kind: Kind[Any]) -> Json:
    return {
        "specReplicasPath": f".spec.{kind.roles_field}.Worker.replicas",
        "statusReplicasPath": ".status.replicaStatuses.Worker.active",
        "labelSelectorPath": ".status.replicaStatuses.Worker.selector",
    }


def _schema(kind: Kind[Any]) -> Json:
    spec: Json = editable_schema_of(kind.spec) | {"description": "What to run, and how."}
    role = spec
    if kind.roles_field:
        roles = _field(spec, kind.roles_field)
        roles["description"] = _about_roles(kind)
        role = roles["additionalProperties"]
    # The API server accepts a CEL rule that loops over a list only if the list has a maximum
    # length.
    _field(role, "template", "spec", "containers")["maxItems"] = MOST_CONTAINERS
    _field(spec, "runPolicy", "schedulingPolicy", "queue")[VALIDATIONS] = cel_rules.of_queue()
    role[VALIDATIONS] = cel_rules.of_role(kind)
    spec[VALIDATIONS] = spec.get(VALIDATIONS, []) + cel_rules.of_spec(kind)
    return {
        "type": "object",
        "description": f"{kind.name} runs {kind.framework} pods to completion.",
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object", "properties": {"name": {"type": "string"}}},
            "spec": spec,
            "status": schema_of(kind.status) | {"description": "How it is going, or how it ended."},
        },
        VALIDATIONS: cel_rules.of_job(kind),
    }


def _about_roles(kind: Kind[Any]) -> str:
    sentences = [f"The job's roles, by name: {', '.join(role.name for role in kind.roles)}."]
    if kind.loose_roles:
        sentences.append("Names match in any case, and other roles may be added.")
    sentences += (f"{role.name} is required." for role in kind.roles if role.required)
    sentences += (f"There is at most one {role.name}." for role in kind.roles if role.single)
    if kind.container_required:
        sentences.append(f"Each template needs a container named {kind.container}.")
    if port := kind.port:
        sentences.append(f"Replicas meet on its port named {port.name}, or else {port.number}.")
    return " ".join(sentences)


def _field(schema: Json, *names: str) -> Json:
    for name in names:
        schema = schema["properties"][name]
    return schema
