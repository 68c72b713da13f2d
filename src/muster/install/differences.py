"""Describing how an object would change, one line for each field."""

import json
from collections.abc import Iterator
from typing import Any

from muster.api.fields import Json
from muster.api.problems import Path, Problem

# Changes to schemas, RBAC rules and alert rules are only summarised. They are long, and come from
# the release rather than from the user.
_NOT_SPELT_OUT = ("versions", "rules", "groups")


def differences(before: Json, after: Json) -> list[str]:
    """Describe each changed field, as in `spec.replicas changes from 2 to 3`."""
    return _describe(before, after, "are updated", "changes from {old} to {new}")


def kept(shipped: Json, applied: Json) -> list[str]:
    """Describe each field that keeps a value which a person or another tool has set."""
    return _describe(shipped, applied, "stay as they were set", "stays {new}; the default is {old}")


def _describe(first: Json, second: Json, in_short: str, in_full: str) -> list[str]:
    lines = []
    for path, old, new in _compare(_content(first), _content(second), ()):
        spelt_out = path[-1] not in _NOT_SPELT_OUT
        words = in_full.format(old=_shown(old), new=_shown(new)) if spelt_out else in_short
        lines.append(str(Problem(path, words)))
    return lines


def _content(stored: Json) -> Json:
    marks = {name: stored["metadata"].get(name, {}) for name in ("labels", "annotations")}
    return stored | {"metadata": marks, "status": None}


def _compare(old: Any, new: Any, path: Path) -> Iterator[tuple[Path, Any, Any]]:
    if old == new:
        return
    if path and path[-1] in _NOT_SPELT_OUT:
        yield path, old, new
    elif isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _compare(old.get(name), new.get(name), (*path, name))
    elif _are_objects(old) and _are_objects(new) and len(old) == len(new):
        for position, (was, now) in enumerate(zip(old, new, strict=True)):
            yield from _compare(was, now, (*path, position))
    else:
        yield path, old, new


def _are_objects(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, dict) for each in value)


def _shown(value: Any) -> str:
    return "unset" if value is None else json.dumps(value, ensure_ascii=False)
