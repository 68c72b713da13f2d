"""Parsing a file's documents into trees that record the line of each value."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import yaml

from muster.api.problems import Path, Problem
from muster.client.manifests.errors import UnreadableError
from muster.client.manifests.files import LARGEST_FILE
from muster.client.manifests.scalars import Scalar, meaning
from muster.client.manifests.syntax import DEEPEST, events, too_deep

_TAG = "tag:yaml.org,2002:"
_MERGE = "<<"
# A syntax error can come before the document's kind has been read, so this looks at the whole text.
_SIGN_OF_A_SECRET = re.compile(r"secret|string_?data", re.IGNORECASE)
_SECRET_VALUES = re.compile(r"(string_?)?data", re.IGNORECASE)


@dataclass(slots=True)
class Node:
    value: Scalar | list[Node] | dict[str, Node]
    line: int
    """The line of the value's key, or of the value itself if it has no key."""
    size: int = 2
    """The approximate length of the value in characters, with its aliases expanded."""
    height: int = 0

    def plain(self) -> Any:
        """Convert the tree to plain JSON values. Aliased parts become separate copies."""
        if isinstance(self.value, dict):
            return {key: child.plain() for key, child in self.value.items()}
        if isinstance(self.value, list):
            return [child.plain() for child in self.value]
        return self.value

    def child(self, step: str | int) -> Node | None:
        if isinstance(self.value, dict):
            return self.value.get(str(step))
        if isinstance(self.value, list) and isinstance(step, int) and step < len(self.value):
            return self.value[step]
        return None

    def line_of(self, path: Path) -> int:
        """The line of the value at `path`, or of its nearest ancestor if the value is missing."""
        child = self.child(path[0]) if path else None
        return child.line_of(path[1:]) if child else self.line


class Parser:
    def __init__(self) -> None:
        self.complaints: list[tuple[int, Problem]] = []
        """The problems, each with its line, that did not stop the rest of the file from being read.
        """
        self._anchors: dict[str, Node] = {}

    def documents(self, text: str) -> Iterator[Node]:
        self._events, self._size = events(text), len(text)
        self._may_have_secrets = bool(_SIGN_OF_A_SECRET.search(text))
        for event, line in self._events:
            if isinstance(event, yaml.NodeEvent):
                self._anchors.clear()
                yield self._node(event, line, ())

    def _node(self, event: yaml.NodeEvent, line: int, path: Path) -> Node:
        if isinstance(event, yaml.AliasEvent):
            node = self._alias(str(event.anchor), line)
        elif isinstance(event, yaml.ScalarEvent):
            node = Node(self._scalar(event, line, path), line, len(event.value) + 2)
        elif len(path) >= DEEPEST:
            raise too_deep(line)
        elif isinstance(event, yaml.MappingStartEvent):
            node = _holding(self._mapping(path), line)
        else:
            children = enumerate(self._children())
            node = _holding([self._node(*child, (*path, n)) for n, child in children], line)
        if len(path) + node.height > DEEPEST:
            raise too_deep(line)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _children(self) -> Iterator[tuple[yaml.NodeEvent, int]]:
        for event, line in self._events:
            if not isinstance(event, yaml.NodeEvent):
                return
            yield event, line

    def _alias(self, name: str, line: int) -> Node:
        if name not in self._anchors:
            complaint = f"*{name} refers to no &{name} above it in this document"
            if self._may_have_secrets:
                complaint = "has a value that begins with *, and is not an alias of anything above"
            raise UnreadableError(f"{complaint}; if text, quote it", line)
        self._size += self._anchors[name].size
        if self._size > LARGEST_FILE:
            complaint = f"its aliases expand past the limit of {LARGEST_FILE >> 20} MiB"
            raise UnreadableError(complaint, line)
        return self._anchors[name]

    def _scalar(self, event: yaml.ScalarEvent, line: int, path: Path) -> Scalar:
        tag = (event.tag or "").replace(_TAG, "!!")
        if tag in ("!", "!!str", "!!merge") or not (tag or event.implicit[0]):
            return str(event.value)
        if tag not in ("", "!!int", "!!float", "!!bool", "!!null"):
            found = (
                "begins with !, as a YAML tag does"
                if self._may_have_secrets
                else f"has the tag {tag}"
            )
            self._complain(line, path, f"{found}; if that is text, put it in quotes")
            return str(event.value)
        value = meaning(event.value)
        if isinstance(value, float) and not math.isfinite(value):
            found = "a kind of number" if self._may_have_secrets else event.value
            self._complain(line, path, f"is {found}, which JSON lacks; put it in quotes")
            return str(event.value)
        return value

    def _mapping(self, path: Path) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        written: dict[str, int] = {}
        children = self._children()
        for event, line in children:
            key = _key(self._node(event, line, (*path, "?")))
            value = self._node(*next(children), (*path, key))
            if key == _MERGE and isinstance(event, yaml.ScalarEvent) and not event.implicit[1]:
                entries |= self._merged(value, written, line, path)
                continue
            if key in written:
                self._complain(line, (*path, key), f"is set twice, first on line {written[key]}")
            entries[key], written[key] = replace(value, line=line), line
        return entries

    def _merged(self, given: Node, above: dict[str, int], line: int, path: Path) -> dict[str, Node]:
        merged: dict[str, Node] = {}
        for source in reversed(given.value) if isinstance(given.value, list) else [given]:
            if isinstance(source.value, dict):
                merged |= source.value
            else:
                self._complain(line, (*path, _MERGE), "must refer to mappings")
        for key in above.keys() & merged.keys():
            complaint = (
                f"is also set by the << on line {line}, which kubectl would let win and YAML "
                "would not; move the << above it"
            )
            self._complain(above[key], (*path, key), complaint)
        return merged

    def _complain(self, line: int, path: Path, complaint: str) -> None:
        if self._may_have_secrets:
            path = _without_secret_keys(path)
        self.complaints.append((line, Problem(path, complaint)))


def _without_secret_keys(path: Path) -> Path:
    """Cut a path short below a Secret's key.

    YAML reads an unquoted value such as `{a: b}` as a mapping, so the deeper keys are part of the
    secret.
    """
    for position, step in enumerate(path):
        if _SECRET_VALUES.fullmatch(str(step)):
            return path[: position + 2]
    return path


def _holding(children: list[Node] | dict[str, Node], line: int) -> Node:
    parts = children.values() if isinstance(children, dict) else children
    keys = sum(map(len, children)) if isinstance(children, dict) else 0
    size = 2 + keys + sum(part.size for part in parts)
    return Node(children, line, size, 1 + max((part.height for part in parts), default=0))


def _key(node: Node) -> str:
    if isinstance(node.value, dict | list) or node.value is None:
        complaint = "a key must be text; if this is a {{ template }}, fill it in first"
        raise UnreadableError(complaint, node.line)
    return str(node.value).lower() if isinstance(node.value, bool) else str(node.value)
