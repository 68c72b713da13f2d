"""One object from a file."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from muster.api.dependencies import group_of
from muster.api.fields import Json
from muster.api.problems import Path, Problem
from muster.client.manifests.documents import Node
from muster.kinds.registry import API_VERSIONS, SERVED
from muster.kinds.scheduled.spec import SCHEDULED
from muster.model.kind import CustomResource, Kind


@dataclass(eq=False)
class Manifest:
    body: Json = field(repr=False)
    """Ready to send: a job is in today's version, and nothing that a server set is left."""
    file: str
    source: Node = field(repr=False)
    kind: Kind[Any] | None = None
    """None for an object that is not one of our jobs, such as a ConfigMap."""
    is_faulty: bool = False
    """Its body may then lack any part."""
    warnings: list[str] = field(default_factory=list)
    origin: Callable[[Path], Path] = field(default=lambda path: path, repr=False)
    """From a path in the body to the path in the file, where an old version had another shape."""

    @property
    def title(self) -> str:
        """Such as `TFJob mnist`."""
        metadata = self.body["metadata"]
        return f"{self.body['kind']} {metadata.get('name') or metadata['generateName'] + '*'}"

    @property
    def is_schedule(self) -> bool:
        written = self.body.get("apiVersion"), self.body.get("kind")
        return written == (SCHEDULED.api_version, SCHEDULED.name)

    @property
    def is_job(self) -> bool:
        """One of ours, or a batch/v1 Job."""
        return (self.body.get("kind"), self.body.get("apiVersion")) in API_VERSIONS.items()

    @property
    def successor(self) -> CustomResource | None:
        """The kind of ours that `muster convert` would make of it."""
        # By group, since many a CronJob is still written as batch/v1beta1.
        written = group_of(str(self.body.get("apiVersion"))), self.body.get("kind")
        for kind in SERVED.values():
            old = kind.versions.replaces
            if old and written == (group_of(old.api_version), old.kind):
                return kind
        return None

    @property
    def outdated(self) -> bool:
        """The file has it in an older version."""
        written = self.source.child("apiVersion")
        return written is not None and written.value != self.body["apiVersion"]

    def line(self, path: Path) -> int:
        return self.source.line_of(self.origin(path))

    def where(self, path: Path = ()) -> str:
        """Such as `job.yaml:14`."""
        return f"{self.file}:{self.line(path)}"

    def locate(self, problem: Problem) -> str:
        as_written = Problem(self.origin(problem.path), problem.complaint)
        return f"{self.where(problem.path)}: {as_written}"

    def warn(self, path: Path, remark: str) -> None:
        self.warnings.append(self.locate(Problem(path, remark)))
