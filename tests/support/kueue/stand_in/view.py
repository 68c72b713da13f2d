"""What the stand-in is given, and what it returns."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from tests.support.kueue.setups import GROUP, Setup
from tests.support.store import finalizers, merge


@dataclass(frozen=True)
class View:
    objects: object
    """Anything that has `get(kind, name)` and `list(*kinds)`, such as a `Store`."""
    setup: Setup
    now: datetime

    @property
    def timestamp(self):
        return f"{self.now:%Y-%m-%dT%H:%M:%SZ}"

    @property
    def api_version(self):
        return f"{GROUP}/{self.setup.version}"

    def get(self, kind, name):
        return self.objects.get(kind, name)

    def list(self, *kinds):
        return self.objects.list(*kinds)


class Write(NamedTuple):
    verb: str
    """One of create, update, status and delete."""
    body: dict


def update(found, changes):
    return Write("update", merge(found, changes))


def without_finalizer(found, name):
    others = [each for each in finalizers(found) if each != name]
    return update(found, {"metadata": {"finalizers": others or None}})


def annotation(found, key):
    return (found.get("metadata", {}).get("annotations") or {}).get(key)
