"""The types of `runAfter`: the jobs that a job waits for, and their results in its status."""

from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta, Struct

from muster.api.fields import Word, doc

Result = Literal["", "Succeeded", "Skipped", "Failed", "Deleted"]

_Name = Annotated[str, Meta(max_length=253, pattern="^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$")]


class Dependency(Struct, rename="camel", omit_defaults=True, frozen=True):
    name: Annotated[_Name, doc("A job in the same namespace.", required=True)] = ""
    kind: Annotated[Word, doc("It may be left out where the name is unique.")] = ""
    api_version: Annotated[
        Annotated[str, Meta(max_length=253)], doc("Needed only where two groups have the kind.")
    ] = ""
    when: Annotated[
        Literal["Succeeded", "Failed", "Finished"], doc("How it must end. Default: Succeeded.")
    ] = "Succeeded"
    cluster: Annotated[Word, doc("One of the operator's --remote-cluster names.")] = ""

    def admits(self, api_version: str, kind: str) -> bool:
        """True if the dependency could name an object of this kind, in any API version."""
        same_group = group_of(self.api_version) == group_of(api_version)
        return self.kind in ("", kind) and (not self.api_version or same_group)

    def __str__(self) -> str:
        return title(self.kind, self.name, self.cluster)


class DependencyStatus(Struct, rename="camel", omit_defaults=True, frozen=True):
    name: Annotated[str, doc("The dependency's name.")]
    kind: Annotated[str, doc("Its kind.")]
    api_version: Annotated[str, doc("Its API version.")]
    uid: Annotated[str, doc("The one that was first seen. No later job of this name counts.")]
    cluster: Annotated[str, doc("Its cluster, if that is another.")] = ""
    result: Annotated[Result, doc("How it ended, once it has. Deleted means unfinished.")] = ""
    origin: Annotated[str, doc("The job where its failure began, if that is another.")] = ""

    @property
    def failed(self) -> bool:
        return self.result in ("Failed", "Deleted")

    def __str__(self) -> str:
        return title(self.kind, self.name, self.cluster)


def status_of(
    dependency: Dependency, statuses: Iterable[DependencyStatus]
) -> DependencyStatus | None:
    for each in statuses:
        same = each.name == dependency.name and each.cluster == dependency.cluster
        if same and dependency.admits(each.api_version, each.kind):
            return each
    return None


def title(kind: str, name: str, cluster: str = "") -> str:
    """Format a dependency, as in `BatchJob/ingest in cluster eu`."""
    return (f"{kind}/{name}" if kind else name) + (f" in cluster {cluster}" if cluster else "")


def name_in(title: str) -> str:
    """Extract the job's name from the result of `title`."""
    return title.partition(" ")[0].rpartition("/")[2]


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]
