"""The `runAfter` dependencies of the jobs in a set of manifests."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec

from muster.api.dependencies import Dependency
from muster.api.problems import Path, Problem, did_you_mean
from muster.client.manifests.errors import ManifestError
from muster.client.manifests.manifest import Manifest
from muster.model.graph import any_cycle, in_words

_RUN_AFTER = ("spec", "runPolicy", "runAfter")


@dataclass(frozen=True)
class Edge:
    dependent: Manifest
    path: Path
    dependency: Dependency
    matches: list[Manifest]

    def locate(self, complaint: str) -> str:
        return self.dependent.locate(Problem(self.path, complaint))


def edges(manifests: Sequence[Manifest]) -> Iterator[Edge]:
    by_name = defaultdict[tuple[str, str], list[Manifest]](list)
    for job in filter(lambda each: each.is_job, manifests):
        by_name[_namespace(job), job.body["metadata"].get("name", "")].append(job)
    for job in filter(lambda each: each.kind, manifests):
        written = job.body["spec"].get("runPolicy", {}).get("runAfter", [])
        for position, each in enumerate(msgspec.convert(written, list[Dependency])):
            named = [
                other
                for other in ([] if each.cluster else by_name[_namespace(job), each.name])
                if each.admits(other.body["apiVersion"], other.body["kind"])
            ]
            others = [other for other in named if other is not job]
            yield Edge(job, (*_RUN_AFTER, position), each, others or named)


def waits_for(manifests: Sequence[Manifest]) -> dict[Manifest, list[Manifest]]:
    graph: dict[Manifest, list[Manifest]] = {each: [] for each in manifests if each.is_job}
    for edge in edges(manifests):
        graph[edge.dependent] += edge.matches
    return graph


def endless_waits(manifests: Sequence[Manifest]) -> list[str]:
    """Return an error for each dependency that matches two jobs, or else for a dependency cycle."""
    if unclear := [edge for edge in edges(manifests) if len(edge.matches) > 1]:
        return [edge.locate("could be more than one job here; give its kind") for edge in unclear]
    cycle = any_cycle(waits_for(manifests))
    path = in_words([each.body["metadata"]["name"] for each in cycle])
    return [cycle[0].locate(Problem(_RUN_AFTER, f"makes a cycle: {path}"))] if cycle else []


def place(manifests: Sequence[Manifest], namespace: str) -> None:
    """Set each job's namespace, and check for the cycles and ambiguities that this reveals."""
    for job in filter(lambda each: each.is_job, manifests):
        job.body["metadata"]["namespace"] = _namespace(job) or namespace
    if errors := endless_waits(manifests):
        raise ManifestError(errors)


def suggestion(edge: Edge, manifests: Sequence[Manifest]) -> str:
    """Suggest a job in the files that an unmatched dependency may have meant."""
    home = _namespace(edge.dependent)
    kinds = {
        each.body["metadata"].get("name", ""): each.body["kind"]
        for each in manifests
        if each.is_job and each is not edge.dependent and _namespace(each) == home
    }
    if kind := kinds.get(edge.dependency.name):
        return f"; did you mean the {kind} of that name?"
    return did_you_mean(edge.dependency.name, kinds)


def near_misses(manifests: Sequence[Manifest]) -> Iterator[str]:
    """Warn about dependencies that look misspelt.

    Others may exist in a cluster that we cannot ask.
    """
    for edge in edges(manifests):
        unmatched = not edge.matches and not edge.dependency.cluster
        if unmatched and (hint := suggestion(edge, manifests)):
            yield edge.locate(f"names {edge.dependency}, which is not in these files{hint}")


def _namespace(manifest: Manifest) -> str:
    return str(manifest.body["metadata"].get("namespace", ""))
