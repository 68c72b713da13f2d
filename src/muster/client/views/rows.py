"""The view model of `muster list`: one row for each job or schedule."""

from dataclasses import dataclass
from datetime import datetime

from muster.api.progress import Progress
from muster.client.jobs.lookup import ClusterObject
from muster.client.views.queueing import queue_of
from muster.kinds.scheduled.schedule import Schedule
from muster.plan.state.phase import latest_condition


@dataclass(frozen=True)
class Readiness:
    ready: int
    wanted: int


@dataclass(frozen=True)
class Row:
    uid: str
    namespace: str
    name: str
    kind: str
    state: str
    reason: str
    message: str
    ready: Readiness | None
    """None for a schedule, and for a finished job that has no pod left running."""
    retries: int | None
    """None for a schedule."""
    age_seconds: float
    queue: str
    """The job's LocalQueue. Empty for a schedule, and for a job that is in no queue."""
    progress: Progress | None = None


def row_of(
    found: ClusterObject, now: datetime, *, deleted: bool = False, leftovers: int = 0
) -> Row:
    """`deleted` is for a watch, which shows the last version of an object that has gone."""
    parsed, metadata = found.parsed, found.metadata
    ready, retries, queue = None, None, ""
    if isinstance(parsed, Schedule):
        state = "Suspended" if parsed.spec.suspend else "Scheduled"
    else:
        status, queue = parsed.status, queue_of(parsed)
        condition = latest_condition(status)
        state, retries = "New" if condition is None else condition, status.retries
        if not status.ending:
            active = sum(counts.active for counts in status.replica_statuses.values())
            ready = Readiness(active - (status.unready or 0), parsed.width)
        elif leftovers:
            ready = Readiness(leftovers, parsed.width)
    return Row(
        uid=metadata.uid,
        namespace=metadata.namespace,
        name=metadata.name,
        kind=found.resource.kind,
        state="Deleted" if deleted else state,
        reason=parsed.status.reason,
        message=parsed.status.message,
        ready=ready,
        retries=retries,
        age_seconds=(now - (metadata.creation_timestamp or now)).total_seconds(),
        queue=queue,
        progress=None if isinstance(parsed, Schedule) else parsed.status.progress,
    )
