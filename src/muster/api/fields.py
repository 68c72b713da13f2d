"""The base class, limits and annotations with which our API types are declared."""

from typing import Annotated, Any

import msgspec

Json = dict[str, Any]

MOST_REPLICAS = 100_000
MOST_ROLES = 16
MOST_CONTAINERS = 64
MOST_RULES = 64
MOST_DEPENDENCIES = 256
MOST_TEMPLATES = 256

Count = Annotated[int, msgspec.Meta(ge=0, le=2**31 - 1)]
Seconds = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
PositiveSeconds = Annotated[int, msgspec.Meta(ge=1, le=2**63 - 1)]
PortNumber = Annotated[int, msgspec.Meta(ge=1, le=65535)]
Size = Annotated[int, msgspec.Meta(ge=0, le=MOST_REPLICAS)]
Word = Annotated[str, msgspec.Meta(max_length=63)]


class Fields(msgspec.Struct, rename="camel", omit_defaults=True):
    """An object of the API: camelCase on the wire, with unset fields left out."""


def doc(text: str, **schema: object) -> msgspec.Meta:
    """What `kubectl explain` says of a field, and any schema keywords that its type cannot carry.

    `required=True` is for the API server and for manifest files. The types themselves require
    nothing, so that whatever an older schema let through can still be read.
    """
    return msgspec.Meta(description=text, extra_json_schema=schema)


def kubernetes(name: str) -> msgspec.Meta:
    """Marks JSON that we pass through untouched, and that has this Kubernetes type's schema."""
    return msgspec.Meta(extra={"kubernetes": name})
