"""`status.timeSpent`: dividing a job's life into waiting, starting, running and recovering.

The status holds the totals up to the last change, and what has been going on since. A change is
recorded only in a status that is written anyway. It is dated by the pods where they can tell, so
it does not matter how late the operator sees it.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta

from muster.api.reasons import Reason
from muster.api.status import Failure
from muster.api.time_spent import Activity, TimeSpent, Timing
from muster.model.time_spent import add
from muster.plan import supervisors
from muster.plan.draft import Draft
from muster.plan.modes.roster import Roster
from muster.plan.state.phase import Phase, phase_of
from muster.plan.status.run_times import Run, at_the_latest, latest_run

_WAITS = (
    Reason.FAILED_CREATE,
    Reason.INVALID_SPEC,
    Reason.QUEUED,
    Reason.WAITING_FOR_CAPACITY,
    Reason.WAITING_FOR_DEPENDENCY,
    Reason.WAITING_FOR_GANG,
    Reason.WAITING_FOR_QUOTA,
    Reason.WAITING_FOR_TURN,
    "SchedulingGated",
    "Unschedulable",
)


def record(draft: Draft, expected_at_first: Roster) -> None:
    """`expected_at_first` has the replicas as they were before this reconcile recorded anything."""
    status, now = draft.status, _to_the_millisecond(draft.now)
    # A job that has a status or pods already has a past that nobody has measured.
    if not (draft.job.status.conditions or draft.members):
        created = draft.job.metadata.creation_timestamp or now
        created = max(at_the_latest(created, now), created)
        status.time_spent, status.tracking.timing = TimeSpent(), Timing("Waiting", created)
    spent, timing = status.time_spent, status.tracking.timing
    if not (spent and timing and timing.activity and timing.since):
        return

    current, since = timing.activity, timing.since
    for activity, time in _changes(draft, expected_at_first, current, since):
        if activity != current:
            # A node's clock, or an earlier operator's, may differ from ours.
            until = max(min(_to_the_millisecond(time), now), since)
            add(spent, current, (until - since).total_seconds())
            current, since = activity, until
        if current in ("Running", "Recovering") and timing.initial_wait_seconds is None:
            timing.initial_wait_seconds = spent.waiting_seconds
    timing.activity, timing.since = current, since
    if draft.finished:
        add(spent, current, max((now - since).total_seconds(), 0))
        timing.activity = timing.since = None


def _changes(
    draft: Draft, expected_at_first: Roster, previous: Activity, since: datetime
) -> Iterator[tuple[Activity, datetime]]:
    """What the job has done since its status was last written, in order, and from when."""
    stored, now = draft.job.status, draft.now
    known = {(each.pod, each.time) for each in stored.failures}
    failures = [each for each in draft.status.failures if (each.pod, each.time) not in known]
    failed_at = min((_work_stopped(draft, each) for each in failures), default=None)

    present = None if draft.finished else _present_run(draft)
    if present and not present.ended:
        if previous == "Running" and failed_at and failed_at <= present.began:
            yield "Recovering", failed_at  # The kubelet has restarted the container already.
        yield "Running", present.began
        return

    last = None
    if phase_of(stored) not in (Phase.STOPPING, Phase.SUSPENDED):
        in_place = stored.tracking.in_place
        unconfirmed = in_place is not None and not in_place.confirmed
        last = latest_run(draft, expected_at_first, failures, unconfirmed)
    if previous != "Running" and last and since <= last.began <= (last.ended or now):
        previous = "Running"  # The job ran between two writes of its status.
        yield previous, last.began
    if previous == "Running":
        if last and last.ended and not any(each.reason == "Stalled" for each in failures):
            stopped, has_failed = last.ended, last.failed
        else:
            stopped, has_failed = failed_at or now, bool(failures)
        previous = "Recovering" if has_failed else _idle_activity(draft, present, previous)
        yield previous, stopped
    if not draft.finished:
        yield _idle_activity(draft, present, previous), now


def _present_run(draft: Draft) -> Run | None:
    if draft.phase in (Phase.STOPPING, Phase.SUSPENDED):
        return None
    return latest_run(draft, draft.mode.expected(), unconfirmed=supervisors.is_starting(draft))


def _idle_activity(draft: Draft, present: Run | None, previous: Activity) -> Activity:
    """Which kind of time passes while the job's program does not run."""
    phase = draft.phase
    if phase is Phase.STOPPING:
        return "Recovering"
    if draft.finished or phase is Phase.SUSPENDED or draft.status.reason in _WAITS:
        return "Waiting"
    if phase is Phase.RESTARTING or (present and present.failed):
        return "Recovering"
    if not draft.mode.unstarted():
        return "Waiting"  # For example for a sidecar, or because `parallelism` is 0.
    return "Recovering" if previous == "Recovering" else "Starting"


def _work_stopped(draft: Draft, failure: Failure) -> datetime:
    """A job that has stalled had done nothing for the whole of its timeout."""
    time, timeout = at_the_latest(failure.time, draft.now), draft.job.policy.stall_timeout_seconds
    if failure.reason == "Stalled" and timeout:
        return time - timedelta(seconds=min(timeout, max(time.timestamp(), 0)))
    return time


def _to_the_millisecond(time: datetime) -> datetime:
    return time.replace(microsecond=time.microsecond // 1000 * 1000)
