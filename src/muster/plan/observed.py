"""The input to `plan`: what the operator knows about one job's pods and other objects."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Literal, NamedTuple

from muster.api.dependencies import Dependency, DependencyStatus
from muster.api.objects import Object
from muster.api.pods import Pod
from muster.api.progress_sample import Sample
from muster.api.quotas import Quota, QuotaRefusal
from muster.api.stacks import Stacks
from muster.api.supervision import Report
from muster.model.contenders import Rivals
from muster.plan.kueue_answers import KueueAnswers
from muster.plan.log_questions import LogAnswer, LogQuestion

LONGEST_PAUSE_SECONDS = 30

Ref = tuple[str, str]
"""The kind and name of an object in the job's namespace."""


@dataclass(frozen=True)
class CreateError:
    """The API server refused a create. If the operator forgets this, it only retries sooner."""

    ref: Ref
    message: str
    time: datetime
    times: int = 1
    """How many creates in a row have been refused."""
    permanent: bool = False
    """True if the server's own validation failed. A webhook or policy may accept a later try."""

    @cached_property
    def quota_refusal(self) -> QuotaRefusal | None:
        return QuotaRefusal.parse(self.message)

    @property
    def pause_seconds(self) -> float:
        """How long to wait before the next try. The pause doubles with each refusal."""
        return min(2.0 ** min(self.times - 1, 16), LONGEST_PAUSE_SECONDS)


class ContainerLog(NamedTuple):
    """The log of one run of a container."""

    pod: str
    container: str
    started: datetime
    supervised_uid: str = ""
    """The pod's UID, if it has a supervisor that can be asked instead."""


class Silence(NamedTuple):
    """How long a log is known to have had no new line."""

    since: datetime
    is_empty: bool = False
    """If True, `since` is when the log was first seen empty. It may have been rotated just then."""
    lacks: Literal["line", "output", "step"] = "line"
    """A log shows only whole lines. A supervisor sees all output, or looks for new steps."""
    never_matched: bool = False
    """True if `progressPattern` has matched no line since the command started."""


@dataclass(frozen=True)
class LogActivity:
    """The result of the job's latest `CheckLogs` action."""

    began: datetime
    ended: datetime
    silences: Mapping[ContainerLog, Silence]
    """A check may stop once it has found a recent line, so some of these are from earlier ones."""
    readable: bool
    """False if some log could not be read."""
    stacks: Stacks | None = None


@dataclass(frozen=True)
class KillingEvents:
    """What the kubelets' events say about the running containers that they have stopped."""

    stopped: Mapping[tuple[str, str], datetime | None] = field(default_factory=dict)
    """When each container was last told to stop, by its pod's UID and its own name."""
    readable: bool = True
    """False if the operator has no permission to list events."""
    error: str = ""
    """Why the list failed, if it may succeed later. No result is recorded until it has."""


@dataclass(frozen=True)
class Supervisors:
    """Reports are not stored. After a failover, each supervisor sends its latest one again."""

    reports: Mapping[str, Report] = field(default_factory=dict)
    """The latest report from each of the job's pods, by the pod's UID."""
    listening_since: datetime | None = None
    """Since when this operator has been taking reports. A silence before then proves nothing."""


@dataclass(frozen=True)
class ProgressReports:
    samples: Mapping[str, Sample] = field(default_factory=dict)
    """The latest from each of the job's pods, by the pod's UID."""
    is_due: bool = False
    """True if it is the job's turn to have its status written for progress alone."""


@dataclass(frozen=True)
class Observed:
    """Each kind has its own watch, so any field may be older or newer than the job itself."""

    pods: Sequence[Pod] = ()
    """The pods that belong to a job of this kind and name, by owner or else by labels."""
    objects: Mapping[Ref, Object] = field(default_factory=dict)
    """The job's objects of other kinds, and any foreign object that has a name the job needs."""
    namesakes: Sequence[Mapping[Ref, Object]] = ()
    """The pods and Services of each other job whose name could give them this job's names."""
    at_deletion: Mapping[str, Pod] = field(default_factory=dict)
    """Each terminating pod as it was when its deletion began, by UID. It may have ended since."""
    unready_nodes: Mapping[str, datetime] = field(default_factory=dict)
    create_error: CreateError | None = None
    log_activity: LogActivity | None = None
    stacks: Stacks | None = None
    """The result of the job's latest `ReadStacks` action."""
    log_answers: Mapping[LogQuestion, LogAnswer] = field(default_factory=dict)
    finalized: Mapping[str, Pod] = field(default_factory=dict)
    """The job's `finalized` pods, by name. They are not in `pods`."""
    dependencies: Mapping[Dependency, DependencyStatus | str] = field(default_factory=dict)
    """The status of each unresolved dependency, or the reason (maybe empty) why it is unknown."""
    cycle: Sequence[str] = ()
    """The jobs of a dependency cycle through this job, if there is one."""
    awaited: bool = False
    """True if another job may still need to copy this job's result."""
    nodes_shutting_down: Collection[str] = ()
    """The `unready_nodes` whose kubelet is stopping its pods for a graceful shutdown."""
    killing_events: KillingEvents | None = None
    """This is None until a plan sets `needs_killing_events`."""
    quotas: Sequence[Quota] | None = None
    """The namespace's ResourceQuotas, or None if the operator cannot see them."""
    rivals: Rivals | None = None
    """The jobs that wait for the same nodes. None unless the job waits, and all jobs are known."""
    is_next_in_turn: bool = False
    """True if the job's concurrency group has a free turn that no older job waits for."""
    kueue: KueueAnswers = field(default_factory=KueueAnswers)
    """The job's Workload is among its `objects`."""
    supervisors: Supervisors = field(default_factory=Supervisors)
    progress: ProgressReports = field(default_factory=ProgressReports)
