"""Write src/muster/api/kubernetes_types.json again, from the pinned API server's own OpenAPI.

Run it after a change of the Kubernetes version: python scripts/kubernetes_types.py
"""

import asyncio
import json
import tempfile
from pathlib import Path

from muster.api.fields import Json
from muster.kube import kubeconfig
from muster.kube.client import Client
from muster.local.control_plane import control_plane

TARGET = Path(__file__).parents[1] / "src/muster/api/kubernetes_types.json"
DOCUMENTS = ("/openapi/v3/api/v1", "/openapi/v3/apis/autoscaling/v2")
WANTED = ("PodTemplateSpec", "MetricSpec", "LabelSelector", "Quantity")

# The API server does not hold a number to its format, and a Go client that meets one too large
# can no longer list any job.
INT32 = {"minimum": -(2**31), "maximum": 2**31 - 1}
TEXT = {"type": "string"}
TEXT_MAP = {"type": "object", "additionalProperties": TEXT}
# A Pod accepts `cpu: 0.5`, but a CRD has no type for "a number or a string". So a quantity has no
# type, and these keywords refuse the rest: no mapping or list has both one entry and none.
NUMBER_OR_STRING = {
    "not": {"enum": [True, False]},
    "minProperties": 1,
    "maxProperties": 0,
    "minItems": 1,
    "maxItems": 0,
}
# The server describes these in ways that a CustomResourceDefinition may not, or need not.
REPLACED: dict[str, Json] = {
    "IntOrString": {"x-kubernetes-int-or-string": True, **INT32},
    "Quantity": {
        "x-kubernetes-preserve-unknown-fields": True,
        "pattern": r"^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$",
        **NUMBER_OR_STRING,
    },
    "ObjectMeta": {
        "type": "object",
        "properties": {
            "annotations": TEXT_MAP,
            # Go programs write it into every template, as null.
            "creationTimestamp": {"type": "string", "format": "date-time"},
            "finalizers": {"type": "array", "items": TEXT},
            "labels": TEXT_MAP,
            "name": TEXT,
            "namespace": TEXT,
        },
    },
}


async def published() -> dict[str, Json]:
    schemas: dict[str, Json] = {}
    with tempfile.TemporaryDirectory() as folder:
        async with (
            control_plane(Path(folder), scheduler=False, controllers=()) as plane,
            Client(kubeconfig.load(plane.kubeconfig)) as client,
        ):
            for path in DOCUMENTS:
                document = json.loads(await client.transport.request("GET", path))
                schemas |= document["components"]["schemas"]
    return schemas


def short(name: str) -> str:
    return name.rpartition(".")[2]


def needed(schemas: dict[str, Json]) -> dict[str, Json]:
    """The wanted types and all that they refer to, by their short names."""
    types: dict[str, Json] = {}

    def refer(name: str) -> Json:
        types[short(name)] = REPLACED.get(short(name)) or cut(schemas[name])
        return {"$ref": short(name)}

    def cut(schema: Json) -> Json:
        """Simplify a schema.

        Enums and list keys are dropped, so no template that was accepted is refused.
        """
        if reference := schema.get("allOf", [schema])[0].get("$ref"):
            return refer(reference.rpartition("/")[2])
        kept: Json = {key: schema[key] for key in ("type", "format", "required") if key in schema}
        kept |= INT32 if schema.get("format") == "int32" else {}
        kept |= {
            key: cut(schema[key]) for key in ("items", "additionalProperties") if key in schema
        }
        for name, field in schema.get("properties", {}).items():
            kept.setdefault("properties", {})[name] = cut(field)
            # Kueue compares a template with its own copy, to which these defaults are applied.
            if name not in schema.get("required", ()) and field.get("default", {}) != {}:
                kept["properties"][name]["default"] = field["default"]
        return kept

    for name in schemas:
        if short(name) in WANTED:
            refer(name)
    return types


if __name__ == "__main__":
    lines = [
        f"{json.dumps(name)}: {json.dumps(schema, sort_keys=True)}"
        for name, schema in sorted(needed(asyncio.run(published())).items())
    ]
    TARGET.write_text("{\n" + ",\n".join(lines) + "\n}\n")
