"""Checking one value against its schema, without looking at the values nested in it."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

import msgspec

from muster.api.fields import Json
from muster.api.problems import did_you_mean
from muster.api.schema import CONFIDENTIAL, INT_OR_STRING, INTEGER_RANGES, is_quantity

_TYPES = {"object": dict, "array": list, "string": str, "integer": int, "boolean": bool}
_CALLED = {
    dict: "a mapping",
    list: "a list",
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
}
_LONGEST_QUOTED = 40
EMPTY = "must not be empty"


def complaint_about(value: Any, schema: Json) -> str:
    """Describe the first way in which the value violates the schema. Empty if it is valid."""
    if is_quantity(schema):
        return _wrong_quantity(value, schema)
    return _wrong_type(value, schema) or next(_out_of_bounds(value, schema), "")


def types_of(schema: Json) -> tuple[type, ...]:
    if is_quantity(schema):
        return (int, float, str)
    if schema.get("type") == "number":
        return (int, float)
    return (int, str) if INT_OR_STRING in schema else (_TYPES[schema["type"]],)


def _wrong_quantity(value: Any, schema: Json) -> str:
    if type(value) in types_of(schema) and re.fullmatch(schema["pattern"], str(value)):
        return ""
    return f"must be a quantity such as 2, 0.5, 500m or 4Gi, not {_shown(value, schema)}"


def _wrong_type(value: Any, schema: Json) -> str:
    wanted = types_of(schema)
    if type(value) in wanted:
        return ""
    complaint = (
        f"must be {' or '.join(_CALLED[each] for each in wanted)}, not {_shown(value, schema)}"
    )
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
        hint = did_you_mean(text, choices)
        yield f"must be {' or '.join(choices)}, not {_shown(text, schema)}{hint}"
    if not text and schema.get("minLength"):
        yield EMPTY
    if len(text) > schema.get("maxLength", len(text)):
        yield f"has {len(text):,} characters; the limit is {schema['maxLength']:,}"
    if "pattern" in schema and not re.fullmatch(schema["pattern"], text):
        yield f"must match {schema['pattern']}"
    if schema.get("format") == "date-time" and not _is_time(text):
        yield f"must be a time such as 2030-01-31T09:00:00Z, not {_shown(text, schema)}"


def _is_time(text: str) -> bool:
    try:
        return msgspec.convert(text, datetime).tzinfo is not None
    except msgspec.ValidationError:
        return False


def _shown(value: Any, schema: Json) -> str:
    if isinstance(value, dict | list) or (CONFIDENTIAL in schema and value is not None):
        return _CALLED[type(value)]
    text = "empty" if value is None else msgspec.json.encode(value).decode()
    return text if len(text) <= _LONGEST_QUOTED else text[:_LONGEST_QUOTED] + "..."
