"""The metadata that every object has."""

import msgspec


class Fields(msgspec.Struct, rename="camel", frozen=True, omit_defaults=True):
    pass


class Owner(Fields, frozen=True):
    name: str


class Metadata(Fields, frozen=True):
    name: str
    namespace: str = ""
    uid: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}
    owner_references: list[Owner] = []
    deletion_grace_period_seconds: int | None = None
    """Set once the object is being deleted."""
