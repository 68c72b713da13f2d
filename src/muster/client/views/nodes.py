"""The view model of `muster nodes`: nodes, ranked by the failures that began on them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from muster.api.labels import SCHEDULED_JOB
from muster.api.status import Failure
from muster.client.jobs.lookup import ClusterObject
from muster.client.jobs.readable import readable_jobs
from muster.client.views.node_causes import causes, may_be_the_nodes_fault
from muster.kube.client import Client
from muster.plan.messages import in_brief

Finding = Literal["Suspect", "OneJob", "JobsFailElsewhere", "NotTheNode"]
JOBS_FOR_SUSPICION = 2

_Family = tuple[str, str, str]
"""A job together with its reruns and its schedule's other runs, which have the same faults."""


@dataclass(frozen=True)
class NodeFailure:
    namespace: str
    job: str
    """As `kind/NAME`."""
    time: datetime
    reason: str
    description: str
    points_to_node: bool
    """False if its job has failed on other nodes too, or if no node can be at fault for it."""


@dataclass(frozen=True)
class Node:
    name: str
    finding: Finding
    jobs: int
    """How many different jobs have failed or were disrupted there. A job's reruns count as it."""
    jobs_pointing_to_node: int
    failures: int
    disruptions: int
    evidence: tuple[NodeFailure, ...]
    """The latest comes first."""


@dataclass(frozen=True)
class NodeRanking:
    nodes: tuple[Node, ...]
    """The likeliest to be at fault comes first. A node on which nothing began is not listed."""
    jobs_read: int
    left_out: tuple[str, ...]
    """Each is a phrase that says which jobs the user may not list."""


@dataclass(frozen=True)
class _Cause:
    job: ClusterObject
    family: _Family
    failure: Failure


async def rank_nodes(client: Client, namespace: str | None) -> NodeRanking:
    found = await readable_jobs(client, namespace)
    return NodeRanking(rank(found.jobs), len(found.jobs), tuple(found.left_out))


def rank(jobs: Sequence[ClusterObject]) -> tuple[Node, ...]:
    # The rerun of a scheduled job does not say which schedule that was from, but its original does.
    schedules = {
        (each.metadata.namespace, each.metadata.name): name
        for each in jobs
        if (name := each.metadata.labels.get(SCHEDULED_JOB))
    }
    by_node = defaultdict[str, list[_Cause]](list)
    nodes_of = defaultdict[_Family, set[str]](set)
    for job in jobs:
        for failure in causes(job.job) if job.body.get("status", {}).get("failures") else ():
            family = _family(job, schedules)
            by_node[failure.node].append(_Cause(job, family, failure))
            if not failure.disruption:
                nodes_of[family].add(failure.node)
    everywhere = {family for family, nodes in nodes_of.items() if len(nodes) > 1}
    nodes = (_judge(name, found, everywhere) for name, found in by_node.items())

    def order(node: Node) -> tuple[int, int, int, str]:
        return -node.jobs_pointing_to_node, -node.jobs, -len(node.evidence), node.name

    return tuple(sorted(nodes, key=order))


def _family(job: ClusterObject, schedules: dict[tuple[str, str], str]) -> _Family:
    namespace, original = job.metadata.namespace, re.sub(r"(-r\d+)+$", "", job.metadata.name)
    schedule = job.metadata.labels.get(SCHEDULED_JOB) or schedules.get((namespace, original))
    if schedule:
        return namespace, SCHEDULED_JOB, schedule
    return namespace, job.resource.kind, job.body["metadata"].get("generateName") or original


def _judge(name: str, found: list[_Cause], everywhere: set[_Family]) -> Node:
    def points_to_node(cause: _Cause) -> bool:
        is_the_jobs = cause.family in everywhere and not cause.failure.disruption
        return may_be_the_nodes_fault(cause.failure) and not is_the_jobs

    pointing = len({each.family for each in found if points_to_node(each)})
    finding: Finding = "NotTheNode"
    if pointing:
        finding = "Suspect" if pointing >= JOBS_FOR_SUSPICION else "OneJob"
    elif any(each.family in everywhere and not each.failure.disruption for each in found):
        finding = "JobsFailElsewhere"
    evidence = tuple(
        NodeFailure(
            each.job.metadata.namespace,
            str(each.job),
            each.failure.time,
            each.failure.reason,
            in_brief(each.failure),
            points_to_node(each),
        )
        for each in sorted(found, key=lambda each: each.failure.time, reverse=True)
    )
    disruptions = sum(each.failure.disruption for each in found)
    jobs = len({each.family for each in found})
    return Node(name, finding, jobs, pointing, len(found) - disruptions, disruptions, evidence)
