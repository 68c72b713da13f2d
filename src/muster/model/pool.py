"""The settings of a job whose replicas take turns, and its pods as a batch/v1 Job counts them."""

from dataclasses import dataclass

from muster.api.indexes import Indexes
from muster.api.status import Failure


@dataclass(frozen=True)
class Pool:
    """`plan/modes/pool.py` has the behaviour that these settings control."""

    parallelism: int
    retries_each: int | None = None
    """A replica that has used this many retries fails for good, and the others go on."""
    most_failed: int | None = None
    """The job fails once more than this many replicas have failed."""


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
