"""What sets a pool of independent pieces of work apart from a group of ranks."""

from dataclasses import dataclass

from muster.api.indexes import Indexes
from muster.api.status import Failure


@dataclass(frozen=True)
class Pool:
    """Its replicas take turns. Their results outlast a suspension, and their pods stay for logs."""

    parallelism: int
    retries_each: int | None = None
    """A replica that has used this many fails for good, and the rest go on."""
    most_failed: int | None = None
    """The job fails once more replicas than this have."""


@dataclass(frozen=True)
class PodCounts:
    """A job's pods as a batch/v1 Job counts them."""

    active: int
    ready: int
    terminating: int
    newly_failed: int
    """How many failed pods this reconcile has counted."""
    succeeded: Indexes
    failed: Indexes
    fatal_failure: Failure | None
    """The failure for which this reconcile has failed the job, if there is one."""
