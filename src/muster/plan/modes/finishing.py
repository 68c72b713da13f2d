"""When a job has succeeded: at the moment that its goal is reached, or once it has drained.

A work queue, which is a BatchJob with no `completions`, reaches its goal with its first success.
From then on it is draining: it starts no new worker, and waits for those that it has started.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from muster.api.indexes import Indexes
from muster.model.job import Job, JobRole
from muster.plan.messages import some_of
from muster.plan.state.ledger import Ledger
from muster.plan.state.members import Member


def has_fixed_size(job: Job[Any]) -> bool:
    """False for a work queue, whose `size` is only an upper limit on its workers."""
    return not job.goal.drains


def reruns_interrupted_workers(job: Job[Any]) -> bool:
    """A worker that was stopped from outside may have held an item, so it runs again."""
    return job.goal.drains


def has_succeeded(job: Job[Any], ledger: Ledger, members: Sequence[Member]) -> bool:
    if job.goal.drains and _unfinished_workers(job, ledger, members):
        return False
    return ledger.reaches(job.goal)


def would_succeed_with(job: Job[Any], ledger: Ledger, members: Iterable[Member]) -> bool:
    """True if the success of these pods would end the job at once, whatever the others do."""
    return not job.goal.drains and ledger.reaches(job.goal, also=members)


def indexes_to_start(job: Job[Any], ledger: Ledger, role: JobRole) -> Indexes:
    if _is_draining(job, ledger):
        return ledger.interrupted(role.name)
    return ledger.to_do(role.name, role.count)


def most_pods(job: Job[Any], ledger: Ledger, members: Sequence[Member]) -> int:
    """How many pods may run now. While a queue drains, a lower `parallelism` stops no worker."""
    if not _is_draining(job, ledger):
        return job.width
    current = sum(map(ledger.is_current, members))
    return max(current, min(_unfinished_workers(job, ledger, members), job.width))


def describe_success(job: Job[Any], ledger: Ledger) -> str:
    done = []
    for need in job.goal.needs:
        succeeded, role = ledger.succeeded(need.role) & need.among, need.role.lower()
        if len(succeeded) < need.count:
            continue
        if job.goal.drains:
            return f"all {role}s have ended, and {len(succeeded)} succeeded"
        if len(need.among) == 1:
            done.append(f"{role}-{succeeded}")
        else:
            done.append(f"{len(succeeded)} of {len(need.among)} {role}s")
    return f"{some_of(list(dict.fromkeys(done)))} succeeded"


def _is_draining(job: Job[Any], ledger: Ledger) -> bool:
    return job.goal.drains and ledger.reaches(job.goal)


def _unfinished_workers(job: Job[Any], ledger: Ledger, members: Sequence[Member]) -> int:
    """How many workers a draining queue waits for, whether or not they have a pod."""
    busy = {(member.role, member.index) for member in members if ledger.is_current(member)}
    interrupted = {(role, index) for role in job.roles for index in ledger.interrupted(role)}
    return len(busy | interrupted)
