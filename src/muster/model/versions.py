"""The API versions, other than today's, under which people have written a kind."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from muster.api.fields import Json
from muster.api.policy import CleanPodPolicy
from muster.api.problems import Path, Problem


@dataclass
class Upgrade:
    """An old spec in today's shape. Problems and losses have their paths in the old one."""

    spec: Json
    origins: dict[Path, Path] = field(default_factory=dict)
    """Where the parts that moved used to be."""
    problems: list[Problem] = field(default_factory=list)
    losses: list[Problem] = field(default_factory=list)

    def origin(self, path: Path) -> Path:
        for length in range(len(path), 0, -1):
            if path[:length] in self.origins:
                return self.origins[path[:length]] + path[length:]
        return path


@dataclass(frozen=True)
class Version:
    api_version: str
    served: bool = False
    """The API server still takes it. With no webhook, that needs a spec of today's shape."""
    upgrade: Callable[[Json], Upgrade] = Upgrade


@dataclass(frozen=True)
class Predecessor:
    """A kind of Kubernetes' own that `muster convert` turns into ours. Nothing else does."""

    api_version: str
    kind: str
    convert: Callable[[Json], Json]


@dataclass(frozen=True)
class Versions:
    older: Sequence[Version] = ()
    replaces: Predecessor | None = None
    foreign: Mapping[str, str] = field(default_factory=dict)
    """Versions that belong to other operators, with those operators' names."""
    old_clean_pod_policy: CleanPodPolicy = "None"
    """The default before Kubeflow 1.6."""

    def find(self, api_version: str) -> Version | None:
        return next((each for each in self.older if each.api_version == api_version), None)
