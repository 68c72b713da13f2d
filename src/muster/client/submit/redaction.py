"""Taking a Secret's values out of what the API server, or one of its webhooks, says about it."""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby

from muster.api.fields import Json

REDACTED = "[redacted]"
# A message may quote only a part of a value, so any run of this many of its characters is removed.
_SHORTEST_PART = 8
_PUBLIC_FIELDS = ("apiVersion", "kind", "metadata", "type", "immutable")
_GO_BYTES = re.compile(r"\[\](byte|uint8)\{[^}]*\}?|\[\d{1,3}( \d{1,3})+\]?")
_GO_JSON_ESCAPES = {ord(each): f"\\u{ord(each):04x}" for each in "<>&"}


def redacted(message: str, body: Json) -> str:
    """Remove the values of `body` from `message`, if `body` is a Secret."""
    if body["kind"] != "Secret":
        return message
    private = [value for field, value in body.items() if field not in _PUBLIC_FIELDS]
    forms = {form for value in _scalars(private) for form in _spellings(value) if form}
    message = _without_parts_of(forms, _GO_BYTES.sub(REDACTED, message))
    for short in sorted((each for each in forms if len(each) < _SHORTEST_PART), key=len)[::-1]:
        message = re.sub(rf"(?<![^\W_]){re.escape(short)}(?![^\W_])", REDACTED, message)
    return message


def _scalars(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _scalars(each)
    elif value is not None:
        yield str(value)


def _spellings(value: str) -> Iterator[str]:
    """Yield each form in which a message could quote the value.

    The API server turns `stringData` into base64, and Go escapes what it quotes.
    """
    texts = [value, value.strip(), base64.b64encode(value.encode()).decode()]
    with suppress(ValueError):
        texts.append(base64.b64decode(value).decode().strip())
    for text in texts:
        escaped = json.dumps(text, ensure_ascii=False)[1:-1]
        yield from (text, escaped, escaped.translate(_GO_JSON_ESCAPES))


def _without_parts_of(values: set[str], message: str) -> str:
    parts = {part for value in values for part in _parts(value)}
    hidden = {
        start + offset
        for start, part in enumerate(_parts(message))
        if part in parts
        for offset in range(_SHORTEST_PART)
    }
    runs = groupby(enumerate(message), key=lambda each: each[0] in hidden)
    return "".join(REDACTED if hide else "".join(c for _, c in run) for hide, run in runs)


def _parts(text: str) -> Iterator[str]:
    return (text[n : n + _SHORTEST_PART] for n in range(len(text) - _SHORTEST_PART + 1))
