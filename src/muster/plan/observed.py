"""What the operator knows of the world around one job: the input to `plan`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from muster.api.dependencies import Dependency, DependencyStatus
from muster.api.objects import Object
from muster.api.pods import Pod

LONGEST_PAUSE_SECONDS = 30

Ref = tuple[str, str]
"""The kind and name of an object in the job's namespace."""


@dataclass(frozen=True)
class CreateError:
    """The API server would not create something. If this is forgotten, we just ask again."""

    ref: Ref
    message: str
    time: datetime
    times: int = 1
    """How many refusals in a row this job has met."""
    permanent: bool = False
    """The server's own validation refused it. An admission webhook or policy may yet relent."""

    @property
    def by_quota(self) -> bool:
        return "exceeded quota" in self.message

    @property
    def pause_seconds(self) -> float:
        """Before asking again. It doubles."""
        return min(2.0 ** min(self.times - 1, 16), LONGEST_PAUSE_SECONDS)


@dataclass(frozen=True)
class LogActivity:
    """What came of a `CheckLogs`."""

    time: datetime
    last_line: datetime | None
    """When the job last logged, if it has."""
    complete: bool
    """Every running replica's log was read. Listening stops at the first that is not silent."""


@dataclass(frozen=True)
class KillingEvents:
    """What the kubelets' events say about the running containers that they have stopped."""

    stopped: Mapping[tuple[str, str], datetime | None] = field(default_factory=dict)
    """When each was last told to stop, by its pod's UID and its own name."""
    readable: bool = True
    """False if the operator has no permission to list events."""
    error: str = ""
    """Why the list failed, if it may succeed later. No result is recorded until it has."""


@dataclass(frozen=True)
class Observed:
    """Any of this may lag behind the job, or be ahead of it."""

    pods: Sequence[Pod] = ()
    """Those that belong to a job of this kind and name, by their owner or else by their labels."""
    objects: Mapping[Ref, Object] = field(default_factory=dict)
    """Likewise of every other kind, and whatever else holds a name that the job needs."""
    at_deletion: Mapping[str, Pod] = field(default_factory=dict)
    """By UID: a pod as it was when its deletion began. It may have ended a moment later."""
    unready_nodes: Mapping[str, datetime] = field(default_factory=dict)
    create_error: CreateError | None = None
    log_activity: LogActivity | None = None
    finalized: Mapping[str, Pod] = field(default_factory=dict)
    """By name: its pods that are `finalized`. They are not among `pods`."""
    upstream: Mapping[Dependency, DependencyStatus | str] = field(default_factory=dict)
    """Each job that this one waits for, or else why it cannot be seen, if that is known."""
    cycle: Sequence[str] = ()
    awaited: bool = False
    """Another job may have yet to copy this one's result."""
    nodes_shutting_down: Collection[str] = ()
    """Those of `unready_nodes` whose kubelet is stopping its pods before the machine goes."""
    killing_events: KillingEvents | None = None
    """They are read only for a plan that `needs_killing_events`."""
