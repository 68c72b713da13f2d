"""What someone who follows jobs is told."""

from dataclasses import dataclass
from typing import Any

from muster.client.jobs.lookup import Identity
from muster.client.logs.sources import Line
from muster.model.job import Job


@dataclass(frozen=True)
class StatusChanged:
    identity: Identity
    job: Job[Any]


@dataclass(frozen=True)
class LinePrinted:
    identity: Identity
    line: Line


@dataclass(frozen=True)
class ConnectionNotice:
    message: str
    """That the cluster or a log cannot be reached, or can be again."""


Update = StatusChanged | LinePrinted | ConnectionNotice
