"""The time, with the zone that Kubernetes requires."""

from datetime import UTC, datetime


def now() -> datetime:
    return datetime.now(UTC)
