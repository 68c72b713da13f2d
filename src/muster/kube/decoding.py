"""Reading the API server's JSON, however deeply someone has nested it."""

import re
from collections.abc import Iterator
from itertools import accumulate
from typing import TypeVar

import msgspec

from muster.kube.errors import UnreachableError

T = TypeVar("T")

DEEPEST = 200

_STRING_OR_BRACKET = re.compile(rb'"[^"\\]*(?:\\.[^"\\]*)*"|[][{}]')
_ESCAPE = re.compile(rb"\\.")
_NOT_OPENING = bytes(set(range(256)) - set(b"[{"))
_NEITHER_QUOTE_NOR_BRACKET = bytes(set(range(256)) - set(b'"[]{}'))
_UP_OR_DOWN = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")


def decode(body: bytes, shape: type[T]) -> T:
    """Decode a response. Any value that is nested `DEEPEST` levels down becomes null.

    The server stores 10,000 levels. Python cannot read that many, and what it can only just read
    would overflow the stack of whoever looks at it next.
    """
    if _is_too_deep(body):
        body = b"null".join(_shallow_parts(body))
    try:
        return msgspec.json.decode(body, type=shape)
    except msgspec.MsgspecError as error:
        raise UnreachableError(f"the answer is not a Kubernetes API server's: {error}") from None


def _is_too_deep(body: bytes) -> bool:
    """This runs on every response, so it avoids any loop in Python."""
    if len(body.translate(None, _NOT_OPENING)) < DEEPEST:
        return False
    marks = _ESCAPE.sub(b"", body).translate(None, _NEITHER_QUOTE_NOR_BRACKET).replace(b'""', b"")
    outside_strings = b"".join(marks.split(b'"')[::2])
    steps = memoryview(outside_strings.translate(_UP_OR_DOWN)).cast("b")
    return max(accumulate(steps), default=0) >= DEEPEST


def _shallow_parts(body: bytes) -> Iterator[bytes]:
    depth = start = 0
    for token in _STRING_OR_BRACKET.finditer(body):
        if token[0] in b"[{":
            depth += 1
            if depth == DEEPEST:
                yield body[start : token.start()]
        elif token[0] in b"]}":
            if depth == DEEPEST:
                start = token.end()
            depth -= 1
    yield body[start:]
