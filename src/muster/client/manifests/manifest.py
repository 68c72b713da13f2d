"""One object from a file."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from muster.api.dependencies import group_of
from muster.api.fields import Json
from muster.api.problems import Path, Problem
from muster.client.manifests.documents import Node
from muster.kinds.custom_resources import CUSTOM_RESOURCES
from muster.kinds.registry import API_VERSIONS
from muster.kinds.scheduled.spec import SCHEDULED
from muster.model.kind import CustomResource, Kind


@dataclass(eq=False)
class Manifest:
    body: Json = field(repr=False)
    """The object as it will be sent: in the current API version, without server-set fields."""
    file: str
    source: Node = field(repr=False)
    kind: Kind[Any] | None = None
    """None for an object that is not one of our jobs, such as a ConfigMap."""
    is_faulty: bool = False
    """True if the object is invalid, in which case any part of `body` may be missing."""
    warnings: list[str] = field(default_factory=list)
    origin: Callable[[Path], Path] = field(default=lambda path: path, repr=False)
    """Maps a path in `body` to its path in the file, which differs for an older API version."""

    @property
    def title(self) -> str:
        """The kind and name, such as `TFJob mnist`."""
        metadata = self.body["metadata"]
        return f"{self.body['kind']} {metadata.get('name') or metadata['generateName'] + '*'}"

    @property
    def is_schedule(self) -> bool:
        written = self.body.get("apiVersion"), self.body.get("kind")
        return written == (SCHEDULED.api_version, SCHEDULED.name)

    @property
    def is_job(self) -> bool:
        """True for any of Muster's kinds of job, and for a batch/v1 Job."""
        return (self.body.get("kind"), self.body.get("apiVersion")) in API_VERSIONS.items()

    @property
    def successor(self) -> CustomResource | None:
        """The Muster kind that `muster convert` would turn this object into, if any."""
        # Compare only the API group, because many CronJobs are still written as batch/v1beta1.
        written = group_of(str(self.body.get("apiVersion"))), self.body.get("kind")
        for kind in CUSTOM_RESOURCES.values():
            old = kind.versions.replaces
            if old and written == (group_of(old.api_version), old.kind):
                return kind
        return None

    @property
    def outdated(self) -> bool:
        """True if the file uses an older API version than `body`."""
        written = self.source.child("apiVersion")
        return written is not None and written.value != self.body["apiVersion"]

    def line(self, path: Path) -> int:
        return self.source.line_of(self.origin(path))

    def where(self, path: Path = ()) -> str:
        """The file and line of `path`, such as `job.yaml:14`."""
        return f"{self.file}:{self.line(path)}"

    def locate(self, problem: Problem) -> str:
        as_written = Problem(self.origin(problem.path), problem.complaint)
        return f"{self.where(problem.path)}: {as_written}"

    def warn(self, path: Path, remark: str) -> None:
        self.warnings.append(self.locate(Problem(path, remark)))
