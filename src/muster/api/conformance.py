"""Holding JSON to a schema, as the API server would, but with every problem told at once."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any, TypeVar

import msgspec

from muster.api.fields import Json
from muster.api.problems import Path, Problem, did_you_mean
from muster.api.schema import FREE_FORM, INT_OR_STRING, INTEGER_RANGES, schema_of

_TYPES = {"object": dict, "array": list, "string": str, "integer": int, "boolean": bool}
_CALLED = {
    dict: "a mapping",
    list: "a list",
    str: "a string",
    int: "a whole number",
    bool: "true or false",
}
_LONGEST_QUOTED = 40
# A guess at what was meant is slow, and one stored object can have 100,000 unknown fields.
MOST_HINTS = 32

T = TypeVar("T")


def conform(value: Any, schema: Json, path: Path) -> tuple[Any, list[Problem]]:
    """The value less whatever does not fit, or None if nothing does, and what was wrong."""
    problems: list[Problem] = []
    return _fitting(value, schema, path, problems), problems


def has_shape(value: Any, schema: Json, in_template: bool = False) -> bool:
    """Each known field has its type, and a pod's template has those that Kubernetes requires.

    Our own required fields have defaults, for the sake of what older schemas let through.
    """
    if type(value) not in _types(schema):
        return False
    if isinstance(value, list):
        return all(has_shape(item, schema["items"], in_template) for item in value)
    if not isinstance(value, dict) or FREE_FORM in schema:
        return True
    if in_template and any(name not in value for name in schema.get("required", ())):
        return False
    known, others = schema.get("properties", {}), schema.get("additionalProperties")
    return all(
        has_shape(given, field, in_template or name == "template")
        for name, given in value.items()
        if (field := known.get(name, others))
    )


def salvage(raw: msgspec.Raw, declared: type[T]) -> T:
    """Read a record whose fields all have defaults, and do without those that cannot be read."""
    try:
        return msgspec.json.decode(raw, type=declared)
    except msgspec.ValidationError:
        schema = schema_of(declared)
        fitting, _ = conform(msgspec.json.decode(raw), schema, ())
        return msgspec.convert(_complete(fitting or {}, schema), declared)


def _complete(value: Any, schema: Json) -> Any:
    """A value that fits, less each mapping that lacks a required field."""
    if isinstance(value, list):
        items = (_complete(item, schema["items"]) for item in value)
        return [item for item in items if item is not None]
    if not isinstance(value, dict) or FREE_FORM in schema:
        return value
    known, others = schema.get("properties", {}), schema.get("additionalProperties")
    fields = {name: _complete(given, known.get(name, others)) for name, given in value.items()}
    kept = {name: given for name, given in fields.items() if given is not None}
    return kept if all(name in kept for name in schema.get("required", ())) else None


def _fitting(value: Any, schema: Json, path: Path, problems: list[Problem]) -> Any:
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # JSON does not tell 2.0 from 2.
    if complaint := _wrong_type(value, schema) or next(_out_of_bounds(value, schema), ""):
        problems.append(Problem(path, complaint))
        return None
    if isinstance(value, dict) and FREE_FORM not in schema:
        return _fitting_fields(value, schema, path, problems)
    if isinstance(value, list):
        items = (
            _fitting(item, schema["items"], (*path, position), problems)
            for position, item in enumerate(value)
        )
        return [item for item in items if item is not None]
    return value


def _fitting_fields(value: Json, schema: Json, path: Path, problems: list[Problem]) -> Json:
    known, kept = schema.get("properties", {}), {}
    for name, given in value.items():
        field = known.get(name, schema.get("additionalProperties"))
        if field is None:
            hint = _hint(name, known) if len(problems) < MOST_HINTS else ""
            problems.append(Problem((*path, name), f"is not a field{hint}"))
        elif given is not None:
            kept[name] = _fitting(given, field, (*path, name), problems)
    unknown = value.keys() - known if len(problems) < MOST_HINTS else ()
    problems += (
        Problem((*path, name), "is required")
        for name in schema.get("required", ())
        if name not in kept and not any(did_you_mean(odd, [name]) for odd in unknown)
    )
    return {name: fitting for name, fitting in kept.items() if fitting is not None}


def _hint(name: str, known: Json) -> str:
    """A field that belongs one level down has lost its indentation; any other is misspelt."""
    for parent, schema in known.items():
        if name in schema.get("properties", ()):
            return did_you_mean(name, known) or f"; did you mean {parent}.{name}?"
    return did_you_mean(name, known)


def _types(schema: Json) -> tuple[type, ...]:
    return (int, str) if INT_OR_STRING in schema else (_TYPES[schema["type"]],)


def _wrong_type(value: Any, schema: Json) -> str:
    wanted = _types(schema)
    if type(value) in wanted:
        return ""
    complaint = f"must be {' or '.join(_CALLED[each] for each in wanted)}, not {_shown(value)}"
    if str in wanted and isinstance(value, int | float):
        return f"{complaint}; put it in quotes"
    if int in wanted and isinstance(value, str) and value.isdecimal():
        return f"{complaint}; take away the quotes"
    if bool in wanted and value in ("true", "false"):
        return f"{complaint}; take away the quotes"
    return complaint


def _out_of_bounds(value: Any, schema: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield from _wrong_text(value, schema)
    elif isinstance(value, list | dict):
        most = schema.get("maxItems") or schema.get("maxProperties") or len(value)
        if len(value) > most:
            yield f"has {len(value):,} entries; the limit is {most:,}"
        if len(value) < schema.get("minItems", 0):
            yield f"has {len(value):,} entries, and needs {schema['minItems']:,}"
    elif not isinstance(value, bool):
        possible = INTEGER_RANGES[schema.get("format", "int64")]
        if value < (least := schema.get("minimum", possible[0])):
            yield f"must be at least {least:,}"
        if value > (most := schema.get("maximum", possible[-1])):
            yield f"must be at most {most:,}"


def _wrong_text(text: str, schema: Json) -> Iterator[str]:
    if text not in schema.get("enum", (text,)):
        choices = [choice for choice in schema["enum"] if choice]
        yield f"must be {' or '.join(choices)}, not {_shown(text)}{did_you_mean(text, choices)}"
    if len(text) > schema.get("maxLength", len(text)):
        yield f"has {len(text):,} characters; the limit is {schema['maxLength']:,}"
    if "pattern" in schema and not re.fullmatch(schema["pattern"], text):
        if INT_OR_STRING in schema:
            yield f"must be a quantity such as 2, 500m or 4Gi, not {_shown(text)}"
        else:
            yield f"must match {schema['pattern']}"
    if schema.get("format") == "date-time" and not _is_time(text):
        yield f"must be a time such as 2030-01-31T09:00:00Z, not {_shown(text)}"


def _is_time(text: str) -> bool:
    try:
        return msgspec.convert(text, datetime).tzinfo is not None
    except msgspec.ValidationError:
        return False


def _shown(value: Any) -> str:
    if isinstance(value, dict | list):
        return _CALLED[type(value)]
    text = "empty" if value is None else msgspec.json.encode(value).decode()
    return text if len(text) <= _LONGEST_QUOTED else text[:_LONGEST_QUOTED] + "..."
