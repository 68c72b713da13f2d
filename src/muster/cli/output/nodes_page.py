"""Rendering the page of `muster nodes`: a table, and the evidence against each suspect node."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from datetime import datetime

import msgspec

from muster.api.fields import Json
from muster.client.views.nodes import Node, NodeRanking
from muster.client.views.text import short_duration

MOST_EVIDENCE = 8

_HEADINGS = ("NODE", "JOBS", "FAILURES", "DISRUPTIONS", "LATEST", "FINDING")
_FINDINGS = {
    "Suspect": "{} different jobs point to this node",
    "OneJob": "only one job points to it, and the fault may be that job's",
    "JobsFailElsewhere": "the jobs that fail here fail on other nodes too",
    "NotTheNode": "only drains, preemptions, memory limits or NaN losses",
}
_NO_COMPARISON = (
    "No other node is listed. If these jobs have run nowhere else, each may have its own fault."
)


def render(ranking: NodeRanking, now: datetime, kubectl_flags: Sequence[str] = ()) -> str:
    rows = [_HEADINGS, *(_cells(node, now) for node in ranking.nodes)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    parts = ["\n".join(lines)]
    suspects = [node for node in ranking.nodes if node.finding == "Suspect"]
    for node in suspects:
        cordon = shlex.join(["kubectl", *kubectl_flags, "cordon", node.name])
        advice = ["To keep new pods off it:", f"  {cordon}"]
        parts.append("\n  ".join([node.name, *_evidence(node, now), *advice]))
    if not suspects:
        parts.append("The evidence points to no node.")
    elif len(ranking.nodes) == 1:
        parts.append(_NO_COMPARISON)
    return "\n\n".join(parts)


def as_json(ranking: NodeRanking) -> Json:
    def in_camel_case(fields: list[tuple[str, object]]) -> Json:
        return {name[0] + name.title().replace("_", "")[1:]: value for name, value in fields}

    body: Json = msgspec.to_builtins(asdict(ranking, dict_factory=in_camel_case))
    return body


def _cells(node: Node, now: datetime) -> tuple[str, ...]:
    counts = map(str, (node.jobs, node.failures, node.disruptions))
    finding = _FINDINGS[node.finding].format(node.jobs_pointing_to_node)
    return node.name, *counts, _ago(node.evidence[0].time, now), finding


def _evidence(node: Node, now: datetime) -> Iterator[str]:
    pointing = [each for each in node.evidence if each.points_to_node]
    for each in pointing[:MOST_EVIDENCE]:
        description = " ".join(each.description.split())
        yield f"{_ago(each.time, now):>10}  {each.job} in {each.namespace}: {description}"
    if len(pointing) > MOST_EVIDENCE:
        yield f"and {len(pointing) - MOST_EVIDENCE} more"


def _ago(time: datetime, now: datetime) -> str:
    return f"{short_duration((now - time).total_seconds())} ago"
