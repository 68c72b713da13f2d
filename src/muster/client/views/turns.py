"""Who has the turns of a concurrency group, and who waits ahead of a job."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from muster.client.jobs.lookup import ClusterObject
from muster.model.concurrency import Waiter
from muster.model.job import Job


@dataclass(frozen=True)
class Turns:
    holders: Sequence[ClusterObject]
    ahead: Sequence[ClusterObject]
    """The waiting jobs that get a turn before this one, in order."""


def turns_for(job: Job[Any], neighbours: Sequence[ClusterObject]) -> Turns | None:
    """`neighbours` are the jobs of its namespace. Returns None unless the job waits for a turn."""
    if not (ours := job.policy.concurrency) or job.status.tracking.turn != "Waiting":
        return None
    group = [
        each
        for each in neighbours
        if isinstance(each.parsed, Job) and (theirs := each.parsed.policy.concurrency)
        if theirs.group == ours.group
    ]

    def place(member: Job[Any]) -> Waiter:
        return Waiter.of(member.kind.name, member.metadata, ours.limit)

    waiting = (each for each in group if each.job.status.tracking.turn == "Waiting")
    ahead = (each for each in waiting if place(each.job) < place(job))
    return Turns(
        holders=[each for each in group if each.job.status.tracking.turn == "Held"],
        ahead=sorted(ahead, key=lambda each: place(each.job)),
    )
