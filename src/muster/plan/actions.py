"""The output of `plan`, for jobs and for schedules: a status, actions and events.

A new action needs a stage and a handler in `controller/apply/`. mypy reports a missing one.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Generic, TypeVar

from muster.api.fields import Json
from muster.api.objects import Metadata
from muster.api.stacks import Stacks
from muster.api.status import Status
from muster.api.supervision import Order
from muster.kinds.scheduled.spec import ScheduleStatus
from muster.plan.kueue_answers import Question
from muster.plan.log_questions import LogQuestion
from muster.plan.observed import ContainerLog, Ref

# A wide job takes several reconciles, so that an edit or a failure need not wait for all its pods.
MOST_CREATES = 512


@dataclass(frozen=True)
class Create:
    """Create an object that the job owns."""

    ref: Ref
    build: Callable[[], Json]
    """Each pod is a copy of a template that can be a megabyte, so it is built when it is sent."""


@dataclass(frozen=True)
class Update:
    """Merge these fields into the job, or into an object that it owns."""

    kind: str
    target: Metadata
    fields: Json


@dataclass(frozen=True)
class UpdateStatus:
    """Merge these fields into the status of an object of the job's, unless it has changed since."""

    kind: str
    target: Metadata
    status: Json


@dataclass(frozen=True)
class AddMetadata:
    """Add labels, a finalizer or an owner to a pod or Service, unless it has changed since."""

    kind: str
    target: Metadata
    additions: Json


@dataclass(frozen=True)
class RemoveFinalizer:
    """Take our finalizer off a pod."""

    target: Metadata


@dataclass(frozen=True)
class Stop:
    """End a pod's containers, and keep the pod and its logs. If that is refused, delete it."""

    target: Metadata
    before_deleting: "SaveLog | None" = None


@dataclass(frozen=True)
class Delete:
    """Delete an object that the job owns."""

    kind: str
    target: Metadata
    force: bool = False
    """If True, the pod is removed without waiting for the kubelet to stop it."""
    if_unchanged: bool = False
    """If True, nothing is deleted if the object has changed since it was read."""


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
    keep: frozenset[str] | None
    """With None, no key is dropped, and the log is saved only if the ConfigMap has room."""
    collectors: tuple[str, ...] = ()
    """The sidecars that may have the container's output. Their logs are saved with it."""
    attempt: int | None = None
    """If the pod is supervised, the attempt whose part of the log is saved."""


@dataclass(frozen=True)
class ReadStacks:
    """Start to ask these pods' supervisors where their ranks stand.

    The reconcile does not wait. A later one has the answer in `Observed.stacks`.
    """

    request: str
    attempt: int
    supervised: Mapping[str, tuple[str, int]]
    """Each pod's role and index, by its UID."""
    unsupervised: tuple[tuple[str, int], ...]
    bystanders: frozenset[str]
    """The roles that no other rank waits for."""


@dataclass(frozen=True)
class SaveStacks:
    """Put these stacks into a ConfigMap, and keep its other keys."""

    config_map: Json
    key: str
    stacks: Stacks


@dataclass(frozen=True)
class CheckLogs:
    """Start to find out whether all these logs have been silent for that long.

    The reconcile does not wait. A later one has the answer in `Observed.log_activity`.
    """

    logs: tuple[ContainerLog, ...]
    timeout_seconds: int
    stacks: ReadStacks | None = None
    """If all have been silent, these stacks are read too, and are part of the answer."""


@dataclass(frozen=True)
class CreateRunJob:
    """Create one job of a schedule's run. If that fails, the plan's later jobs are not created."""

    body: Json

    @property
    def ref(self) -> Ref:
        return self.body["kind"], self.body["metadata"]["name"]


@dataclass(frozen=True)
class DeleteRunJob:
    """Delete a job that a schedule created."""

    kind: str
    target: Metadata
    finished: bool
    """True if the job has a result, which another job may still need."""


@dataclass(frozen=True)
class RemoveRunJobFinalizer:
    """Take our finalizer off a job that a schedule created, unless the job has changed since."""

    kind: str
    target: Metadata


Action = (
    Create
    | Update
    | UpdateStatus
    | AddMetadata
    | RemoveFinalizer
    | Stop
    | Delete
    | DeleteJob
    | AnnotateJob
    | SaveLog
    | CheckLogs
    | ReadStacks
    | SaveStacks
    | CreateRunJob
    | DeleteRunJob
    | RemoveRunJobFinalizer
)

AnyStatus = Status | ScheduleStatus
StatusT = TypeVar("StatusT", bound=AnyStatus, covariant=True)


@dataclass(frozen=True)
class Event:
    reason: str
    message: str
    warning: bool = False


@dataclass(frozen=True)
class Plan(Generic[StatusT]):
    """What one reconcile should do about a job or a schedule.

    The status is written first, on condition that the object has not changed. If that write fails,
    nothing else is done. So no action can take effect before the record that accounts for it.
    """

    status: StatusT | None = None
    """The new status, or None if there is nothing to write."""
    actions: tuple[Action, ...] = ()
    events: tuple[Event, ...] = ()
    orders: Mapping[str, Order] = field(default_factory=dict)
    """What to answer each pod's supervisor from now on, by the pod's UID."""
    progress_from: str | None = None
    """The UID of the pod that speaks for the job. It is empty if any may, and None if none may."""
    wake_time: datetime | None = None
    """When to reconcile again if nothing changes before then."""
    confirm: bool = False
    """The plan would do harm if the cache was stale, so the reconciler checks with the API server.

    A job is read again unless its status is written. A schedule is read again with its jobs and
    pods, and then planned again.
    """
    awaits_quota: bool = False
    """The job is reconciled again as soon as a quota of its namespace has more room."""
    needs_killing_events: bool = False
    """A pod's result depends on `Killing` events. The reconciler reads them and plans again."""
    needs_kueue: Question | None = None
    """The plan depends on this answer. The reconciler reads it and plans again."""
    needs_logs: tuple[LogQuestion, ...] = ()
    """The plan depends on these answers. The reconciler reads them and plans again."""
    used_logs: Collection[LogQuestion] = ()
    """The next plan may ask these questions again, so their answers are worth keeping."""
    needs_every_pod: bool = False
    """The plan must not rest on cached pods. The reconciler lists them and plans again."""
