"""What is to be done about one job: the output of `plan`."""

from dataclasses import dataclass
from datetime import datetime

from muster.api.fields import Json
from muster.api.objects import Metadata
from muster.api.status import Status
from muster.plan.observed import Ref


@dataclass(frozen=True)
class Create:
    body: Json

    @property
    def ref(self) -> Ref:
        return self.body["kind"], self.body["metadata"]["name"]


@dataclass(frozen=True)
class Update:
    """Merge these fields into an object that the job owns."""

    kind: str
    target: Metadata
    fields: Json


@dataclass(frozen=True)
class AddMetadata:
    """Add labels, a finalizer or an owner to a pod or Service, if it is still as we saw it."""

    kind: str
    target: Metadata
    additions: Json


@dataclass(frozen=True)
class RemoveFinalizer:
    """Take our finalizer off a pod."""

    target: Metadata


@dataclass(frozen=True)
class Stop:
    """End a pod's containers, and keep the pod and its logs. If it refuses, delete it."""

    target: Metadata


@dataclass(frozen=True)
class Delete:
    kind: str
    target: Metadata
    force: bool = False
    """Do not wait for the kubelet to confirm."""


@dataclass(frozen=True)
class DeleteJob:
    """Delete the job itself, unless it has been edited since."""


@dataclass(frozen=True)
class AnnotateJob:
    """Change the job's own annotations, unless it has been edited since. None removes one."""

    annotations: dict[str, str | None]


@dataclass(frozen=True)
class SaveLog:
    """Put the end of a container's log into a ConfigMap, and drop keys that are not in `keep`."""

    pod: str
    container: str
    previous: bool
    config_map: Json
    key: str
    keep: frozenset[str]


@dataclass(frozen=True)
class CheckLogs:
    """Find out whether any of these containers has logged a line since then, and plan again."""

    logs: tuple[tuple[str, str], ...]
    """Pod and container names."""
    since: datetime


Action = (
    Create
    | Update
    | AddMetadata
    | RemoveFinalizer
    | Stop
    | Delete
    | DeleteJob
    | AnnotateJob
    | SaveLog
    | CheckLogs
)


@dataclass(frozen=True)
class Event:
    reason: str
    message: str
    warning: bool = False


@dataclass(frozen=True)
class Plan:
    """The status is written first, on condition that the job has not changed. If that fails,
    nothing else is done. So no action can take effect before the record that accounts for it.
    """

    status: Status | None = None
    actions: tuple[Action, ...] = ()
    events: tuple[Event, ...] = ()
    wake_time: datetime | None = None
    confirm: bool = False
    """The actions would do harm if the job was out of date, so check even with nothing to write."""
    needs_killing_events: bool = False
    """A pod's result depends on them. Nothing else is planned: read them, and plan again."""
    needs_every_pod: bool = False
    """This plan takes the last attempt's pods to be gone. List the job's pods, and plan again."""
