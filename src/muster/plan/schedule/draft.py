"""The input and output of planning for a schedule, and the plan in the making."""

import copy
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from muster.api import labels
from muster.api.dependencies import Result, title
from muster.api.fields import Json
from muster.api.objects import Metadata
from muster.api.pods import Pod
from muster.kinds.scheduled import checks
from muster.kinds.scheduled.schedule import Schedule
from muster.kinds.scheduled.spec import ScheduleStatus
from muster.plan.actions import Event
from muster.plan.messages import clip
from muster.plan.observed import CreateError


@dataclass(frozen=True)
class RunJob:
    """A job that a schedule of this name has made."""

    kind: str
    metadata: Metadata
    result: Result
    origin: str = ""

    @property
    def run(self) -> str:
        return self.metadata.labels.get(labels.RUN, "")

    @property
    def held(self) -> bool:
        return labels.FINALIZER in self.metadata.finalizers

    def __str__(self) -> str:
        return title(self.kind, self.metadata.name)


@dataclass(frozen=True)
class Observed:
    jobs: Sequence[RunJob] = ()
    awaited: Collection[str] = ()
    """The UIDs of those whose result another job has yet to copy."""
    kinds: Collection[str] = ()
    """Those that this operator can make and watch."""
    pods: Sequence[Pod] = ()
    """Those of its runs. They are read only to `confirm` a plan."""
    objection: CreateError | None = None
    """What the API server said to a dry run of a spec that has not been found right yet."""
    refusal: CreateError | None = None


@dataclass
class Plan:
    """As for a job, the status is written first, and nothing is done if that fails."""

    status: ScheduleStatus | None = None
    creates: list[Json] = field(default_factory=list)
    """One after another, and no further than the first that fails."""
    deletes: list[RunJob] = field(default_factory=list)
    releases: list[RunJob] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    wake_time: datetime | None = None
    confirm: bool = False
    """This rests on what is *not* there. Read everything afresh, and plan again."""


class Draft:
    def __init__(self, schedule: Schedule, seen: Observed, now: datetime) -> None:
        self.schedule = schedule
        self.spec = schedule.spec
        self.seen = seen
        self.now = now
        self.stamp = now.replace(microsecond=0)
        self.status = copy.deepcopy(schedule.status)
        self.tracking = self.status.tracking
        self.jobs = [job for job in seen.jobs if self.owns(job)]
        self.fault = fault_of(schedule, seen.kinds)
        if seen.objection and seen.objection.permanent:
            self.fault = seen.objection.message
        self.plan = Plan()
        self.obstacle: tuple[str, str] | None = None

    def owns(self, job: RunJob) -> bool:
        owner = job.metadata.controller
        return owner is not None and owner.uid == self.schedule.metadata.uid

    def jobs_of(self, run: str) -> list[RunJob]:
        return [job for job in self.jobs if job.run == run]

    def active_runs(self) -> list[str]:
        unfinished = (job.run for job in self.jobs if not job.result)
        return list(dict.fromkeys([*(run.name for run in self.tracking.runs), *unfinished]))

    def wake_at(self, time: datetime) -> None:
        self.plan.wake_time = min(time, self.plan.wake_time or time)

    def held_up(self, reason: str, message: str) -> None:
        self.obstacle = self.obstacle or (reason, message)

    def tell(self, reason: str, message: str, warning: bool = False) -> None:
        self.plan.events.append(Event(reason, clip(message), warning))


def is_checked(schedule: Schedule) -> bool:
    return schedule.status.tracking.checked_generation == schedule.metadata.generation > 0


def fault_of(schedule: Schedule, kinds: Collection[str]) -> str:
    """Why no run can be made, if none can. Checking 256 templates is too slow for every pass."""
    if not is_checked(schedule) and (problems := checks.problems(schedule)):
        return "; ".join(map(str, problems[:8]))
    if absent := sorted({step.kind for step in schedule.steps} - set(kinds)):
        return f"the operator does not run the kind {', '.join(absent)}; its log says why"
    return ""
