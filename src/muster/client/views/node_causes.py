"""Which of a job's recorded failures began on their node, and which only followed from another."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from muster.api.status import Failure
from muster.model.job import Job
from muster.plan.failures.blame import TOGETHER, blame
from muster.plan.failures.disruptions import DELETED
from muster.plan.failures.retries import ABSENT

# Anyone who may write a job's status can put any text there, and we print it in a command.
_NODE_NAME = re.compile(r"[a-z0-9][-a-z0-9.]{0,252}")
# These are the words of the eviction API, and of the scheduler's and the kubelet's preemption.
_CHOSEN = re.compile(r"eviction ?api|preempt", re.IGNORECASE)


def causes(job: Job[Any]) -> Iterator[Failure]:
    for together in _failed_together(job):
        # No failure causes a disruption. But a node that takes several ranks with it does so once.
        disruptions = {each.node: each for each in reversed(together) if each.disruption}
        candidates = disruptions.values() or [min(together, key=partial(blame, job))]
        yield from (each for each in candidates if _began_on_its_node(job, each))


def may_be_the_nodes_fault(cause: Failure) -> bool:
    """A drain or a preemption is somebody's choice, and memory and loss are the job's own."""
    if cause.reason == "Disrupted":
        return not _CHOSEN.search(cause.detail)
    return cause.reason not in ("OOMKilled", "Diverged")


def _failed_together(job: Job[Any]) -> list[list[Failure]]:
    """A pool's pods do not need one another, so each of their failures stands alone."""
    groups: list[list[Failure]] = []
    for failure in job.status.failures:
        if groups and not job.pool and all(_go_together(failure, each) for each in groups[-1]):
            groups[-1].append(failure)
        else:
            groups.append([failure])
    return groups


def _go_together(one: Failure, other: Failure) -> bool:
    is_near = one.attempt == other.attempt and abs(one.time - other.time) <= TOGETHER
    return is_near and one.pod != other.pod


def _began_on_its_node(job: Job[Any], failure: Failure) -> bool:
    if not _NODE_NAME.fullmatch(failure.node):
        return False
    if failure.disruption:
        return failure.detail != DELETED
    if failure.error_kind == "LostPeer" or failure.alike:
        return False
    # Only a supervisor's stacks can single out the rank that has stalled.
    if failure.reason == "Stalled":
        return bool(job.policy.supervise) or job.size == 1
    return not failure.detail.endswith(ABSENT)
