"""Where a job's time has gone, up to the present. The commands and the metrics both read this."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import datetime

from muster.api.objects import is_plausible
from muster.api.status import Status
from muster.api.time_spent import Activity, TimeSpent, Timing

_FIELDS: dict[Activity, str] = {
    "Waiting": "waiting_seconds",
    "Starting": "starting_seconds",
    "Running": "running_seconds",
    "Recovering": "recovering_seconds",
}
_MOST_SECONDS = 10**12


@dataclass(frozen=True)
class TimeBreakdown:
    """The first four add up to the job's life. The last two are parts of those."""

    waiting_seconds: float
    starting_seconds: float
    running_seconds: float
    recovering_seconds: float
    redone_seconds: float
    """The part of `running_seconds` that repeated steps after a restart."""
    initial_wait_seconds: float
    """The part of `waiting_seconds` that came before the job first ran."""

    @property
    def productive_seconds(self) -> float:
        return self.running_seconds - self.redone_seconds

    @property
    def later_wait_seconds(self) -> float:
        return self.waiting_seconds - self.initial_wait_seconds

    @property
    def seconds_since_first_start(self) -> float:
        busy = self.starting_seconds + self.running_seconds + self.recovering_seconds
        return busy + self.later_wait_seconds

    @property
    def goodput(self) -> float | None:
        """The productive share of the time since the first start. None until the job has run."""
        if not (self.running_seconds or self.recovering_seconds):
            return None
        return self.productive_seconds / self.seconds_since_first_start


def time_spent(status: Status, now: datetime) -> TimeBreakdown | None:
    """None for a job whose time has not been measured from its creation."""
    spent, timing = status.time_spent, status.tracking.timing
    return breakdown(spent, timing, now) if spent and timing else None


def breakdown(spent: TimeSpent, timing: Timing, now: datetime) -> TimeBreakdown:
    """Add the time since the last change, which the status does not hold, to the stored totals."""
    seconds = {name: getattr(spent, name) for name in _FIELDS.values()}
    if timing.activity and timing.since:
        seconds[_FIELDS[timing.activity]] += max((now - timing.since).total_seconds(), 0)
    waited, initial = seconds["waiting_seconds"], timing.initial_wait_seconds
    return TimeBreakdown(
        **seconds,
        redone_seconds=min(spent.redone_seconds, seconds["running_seconds"]),
        initial_wait_seconds=waited if initial is None else min(initial, waited),
    )


def total(jobs: Sequence[TimeBreakdown]) -> TimeBreakdown:
    names = (each.name for each in fields(TimeBreakdown))
    return TimeBreakdown(*(sum(getattr(job, name) for job in jobs) for name in names))


def add(spent: TimeSpent, activity: Activity, seconds: float) -> None:
    name = _FIELDS[activity]
    setattr(spent, name, round(getattr(spent, name) + seconds, 3))


def is_usable(spent: TimeSpent, timing: Timing) -> bool:
    """False if someone else has written a value there that no job could have."""
    seconds = [getattr(spent, name) for name in spent.__struct_fields__]
    if not all(0 <= each < _MOST_SECONDS for each in (*seconds, timing.initial_wait_seconds or 0)):
        return False
    return timing.activity is None or (timing.since is not None and is_plausible(timing.since))
