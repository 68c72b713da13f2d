"""The goals from which a kind chooses, to say when its jobs have succeeded."""

from typing import Any

from muster.api.indexes import Indexes
from muster.model.goal import Goal, Need
from muster.model.job import Job


def all_of(job: Job[Any], role: str | None) -> Goal:
    return Goal((job.need(role),)) if role else Goal()


def one_of(job: Job[Any], role: str) -> Goal:
    return Goal((job.need(role, 1),))


def first_of(role: str) -> Goal:
    return Goal((Need(role, 1, Indexes.below(1)),))


def any_role(job: Job[Any]) -> Goal:
    """The job succeeds when all replicas of any one role have."""
    return Goal(tuple(job.need(role.name) for role in job.populated_roles), any_will_do=True)
