"""Our types as the structural OpenAPI schemas that a CustomResourceDefinition holds."""

from functools import cache
from importlib import resources
from typing import Any

import msgspec
from msgspec import inspect

from muster.api.fields import Json

INT_OR_STRING = "x-kubernetes-int-or-string"
FREE_FORM = "x-kubernetes-preserve-unknown-fields"
VALIDATIONS = "x-kubernetes-validations"
CONFIDENTIAL = "writeOnly"
"""No message may quote a value whose schema has this keyword."""
INTEGER_RANGES = {"int32": range(-(2**31), 2**31), "int64": range(-(2**63), 2**63)}


def schema_of(declared: type) -> Json:
    """The schema of a type. It is cached and shared, so use `editable_schema_of` to change it."""
    return _cached(declared)


def editable_schema_of(declared: type) -> Json:
    """A copy of the schema in which, unlike after `deepcopy`, no two fields share a part."""
    return msgspec.json.decode(msgspec.json.encode(schema_of(declared)), type=Json)


def is_quantity(schema: Json) -> bool:
    """A resource quantity is a number or a string, so its schema is the only one with no type."""
    return FREE_FORM in schema and "type" not in schema


def is_free_form(schema: Json) -> bool:
    """True for a mapping of which nothing is known. Any other may still allow unknown fields."""
    return FREE_FORM in schema and "properties" not in schema


def pod_spec_schema() -> Json:
    schema: Json = _kubernetes_type("PodTemplateSpec")["properties"]["spec"]
    return schema


@cache
def _cached(declared: type) -> Json:
    return _schema(inspect.type_info(declared))


def _schema(info: inspect.Type) -> Json:
    """A bound that the schema lacked would let the API server store what we cannot decode."""
    match info:
        case inspect.Metadata(type=inner, extra=extra, extra_json_schema=keywords):
            borrowed = (extra or {}).get("kubernetes")
            return (_kubernetes_type(borrowed) if borrowed else _schema(inner)) | (keywords or {})
        case inspect.UnionType(types=(only, inspect.NoneType())):
            return _schema(only)  # The API server takes null to mean unset.
        case inspect.StructType(fields=fields):
            return _object(fields)
        case inspect.DictType(value_type=inspect.AnyType()):
            return {"type": "object", FREE_FORM: True}
        case inspect.DictType(value_type=values, min_length=None, max_length=most):
            return _given(type="object", additionalProperties=_schema(values), maxProperties=most)
        case inspect.ListType(item_type=items, min_length=fewest, max_length=most):
            return _given(type="array", items=_schema(items), minItems=fewest, maxItems=most)
        case inspect.LiteralType(values=values):
            return {"type": "string", "enum": list(values)}
        case inspect.StrType(min_length=shortest, max_length=longest, pattern=pattern):
            return _given(type="string", minLength=shortest, maxLength=longest, pattern=pattern)
        case inspect.IntType(ge=least, le=most, gt=None, lt=None, multiple_of=None):
            return _integer(least, most)
        case inspect.FloatType(ge=None, le=None, gt=None, lt=None, multiple_of=None):
            return {"type": "number"}
        case inspect.BoolType():
            return {"type": "boolean"}
        case inspect.DateTimeType():
            return {"type": "string", "format": "date-time"}
    raise TypeError(f"{info} has no schema")


def _object(fields: tuple[inspect.Field, ...]) -> Json:
    properties, required = {}, []
    for field in fields:
        schema = properties[field.encode_name] = _schema(field.type)
        # `doc` marks the field as required, but OpenAPI lists that in the parent.
        if schema.get("required") is True:
            del schema["required"]
            required.append(field.encode_name)
        elif field.required:
            required.append(field.encode_name)
    return _given(type="object", properties=properties, required=required or None)


def _integer(least: int | None, most: int | None) -> Json:
    if most is not None and most in INTEGER_RANGES["int32"]:
        return _given(type="integer", format="int32", minimum=least, maximum=most)
    # The API server holds a maximum as a float, in which the largest int64 overflows.
    return _given(type="integer", format="int64", minimum=least)


def _given(**keywords: object) -> Json:
    return {name: value for name, value in keywords.items() if value is not None}


@cache
def _kubernetes_type(name: str) -> Json:
    schema: Json = _inlined(_kubernetes_types()[name])
    return _open_to_new_fields(schema) if name == "PodSpec" else schema


def _open_to_new_fields(schema: Json) -> Json:
    """Copy a schema, so that it keeps the fields which later versions of Kubernetes add.

    The keyword reaches only as far as the next known field, so every level needs it.
    """
    if "items" in schema:
        return schema | {"items": _open_to_new_fields(schema["items"])}
    if "properties" not in schema:
        return schema
    fields = {
        name: field if name == "metadata" else _open_to_new_fields(field)
        for name, field in schema["properties"].items()
    }
    return schema | {"properties": fields, FREE_FORM: True}


def _inlined(part: Any) -> Any:
    """Replace each `$ref` with its target, because a CRD's schema may not use references."""
    if not isinstance(part, dict):
        return part
    if "$ref" in part:
        return _kubernetes_type(part["$ref"])
    return {key: _inlined(value) for key, value in part.items()}


@cache
def _kubernetes_types() -> dict[str, Json]:
    """Load the schemas that scripts/kubernetes_types.py extracts from the API server."""
    data = resources.files("muster.api").joinpath("kubernetes_types.json").read_bytes()
    return msgspec.json.decode(data, type=dict[str, Json])
