"""Objects as the API server stores them, cut down to the fields that we read."""

from datetime import datetime

import msgspec

from muster.api.fields import Json
from muster.api.labels import FINALIZER


def is_plausible(time: datetime) -> bool:
    """True if the time can be compared with ours, and adding a time limit to it cannot overflow."""
    return time.tzinfo is not None and 1970 <= time.year < 9000


def moment(text: str | None) -> datetime | None:
    """Parse a time that another program reported, or return None if it is implausible.

    The API server accepts any year from 0 to 9999.
    """
    try:
        time = datetime.fromisoformat(text or "")
    except ValueError:
        return None
    return time if is_plausible(time) else None


class View(msgspec.Struct, rename="camel", frozen=True, gc=False):
    """Part of a stored object. Decoding skips every field that a view does not name."""


class Owner(View, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class Name(View, frozen=True):
    """The least metadata that an informer needs."""

    name: str
    uid: str
    namespace: str = ""


class Metadata(View, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: tuple[Owner, ...] = ()
    finalizers: tuple[str, ...] = ()
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    deletion_grace_period_seconds: int | None = None

    @property
    def controller(self) -> Owner | None:
        return next((owner for owner in self.owner_references if owner.controller), None)

    @property
    def deleting(self) -> bool:
        return self.deletion_timestamp is not None


def without_finalizer(seen: Metadata, finalizer: str = FINALIZER) -> Json:
    """A merge patch that removes a finalizer, unless the object has changed since we read it."""
    others = [name for name in seen.finalizers if name != finalizer]
    return {"metadata": {"finalizers": others, "resourceVersion": seen.resource_version}}


class Object(View, frozen=True):
    """Any object, where only its metadata matters."""

    metadata: Metadata


class OwnedObject(Object, frozen=True):
    """An object that a job keeps beside its pods, with the parts that we keep up to date."""

    spec: Json = {}
    status: Json = {}
    data: Json = {}
    rules: list[Json] | None = None
    subjects: list[Json] | None = None


class StoredJob(Object, frozen=True):
    """A job of any kind.

    Its spec and status stay as bytes, so that even an invalid job is cached.
    """

    spec: msgspec.Raw = msgspec.Raw(b"{}")
    status: msgspec.Raw = msgspec.Raw(b"{}")


class ObjectCondition(View, frozen=True):
    """A condition of a pod or a node."""

    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    changed: str | None = msgspec.field(default=None, name="lastTransitionTime")

    @property
    def last_transition_time(self) -> datetime | None:
        return moment(self.changed)
