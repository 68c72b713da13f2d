"""Reading a status that others can write too. An impossible value is taken as unset."""

import re
from datetime import datetime

import msgspec

from muster.api.conformance import salvage
from muster.api.fields import MOST_REPLICAS
from muster.api.indexes import Indexes
from muster.api.objects import is_plausible
from muster.api.pods import STAMP_DIGITS
from muster.api.status import Failure, RoleRecord, Status
from muster.model import time_spent

# A count that is stamped on pods must have room to rise, and still be read back from them.
_LARGEST_COUNT = 10 ** (STAMP_DIGITS - 1)
_COUNT = re.compile(f"[0-9]{{1,{STAMP_DIGITS - 1}}}")


def read_status(declared: type[Status], raw: msgspec.Raw) -> Status:
    status = salvage(raw, declared)
    tracking = status.tracking
    unset_implausible(status, tracking, *status.conditions)
    if tracking.last_eviction:
        unset_implausible(tracking.last_eviction)
    if (progress := status.progress) and progress.time and not is_plausible(progress.time):
        progress.time = None
    status.failures = list(filter(_if_plausible, status.failures))
    tracking.ended_by = _if_plausible(tracking.ended_by)
    tracking.lost_rank = _if_plausible(tracking.lost_rank)
    if in_place := tracking.in_place:
        unset_implausible(in_place)
        times = in_place.start_times.items()
        in_place.start_times = {role: time for role, time in times if is_plausible(time)}
        in_place.kept = {role: _with_indexes(stamps) for role, stamps in in_place.kept.items()}
    tracking.roles = {name: _readable(record) for name, record in tracking.roles.items()}
    if wait := tracking.capacity_wait:
        priority = wait.priority  # This is no count, and may be negative.
        unset_implausible(wait)
        wait.priority = priority
    spent, timing = status.time_spent, tracking.timing
    if not (spent and timing and time_spent.is_usable(spent, timing)):
        status.time_spent = tracking.timing = None
    return status


def _if_plausible(failure: Failure | None) -> Failure | None:
    if failure is None or not 0 <= failure.index < MOST_REPLICAS:
        return None
    return failure if is_plausible(failure.time) and is_plausible(failure.earliest_time) else None


def unset_implausible(*parts: msgspec.Struct) -> None:
    """Reset the times and counts that could not be compared with ours, or added to."""
    for part in parts:
        for name in part.__struct_fields__:
            value = getattr(part, name)
            if isinstance(value, datetime) and not is_plausible(value):
                setattr(part, name, None)
            elif isinstance(value, int) and not 0 <= value < _LARGEST_COUNT:
                setattr(part, name, 0)


def _readable(record: RoleRecord) -> RoleRecord:
    return RoleRecord(
        succeeded=_indexes(record.succeeded),
        failed=_indexes(record.failed),
        incarnations=_counts(record.incarnations),
        charges=_counts(record.charges),
        interrupted=_indexes(record.interrupted),
        started=_indexes(record.started),
        disrupted=_indexes(record.disrupted),
        free_restarts=_counts(record.free_restarts),
    )


def _indexes(text: str) -> str:
    try:
        Indexes.parse(text)
    except ValueError:
        return ""
    return text


def _with_indexes(written: dict[str, str]) -> dict[str, str]:
    return {key: text for key, text in written.items() if _indexes(text)}


def _counts(written: dict[str, str]) -> dict[str, str]:
    return {n: text for n, text in written.items() if _COUNT.fullmatch(n) and _indexes(text)}
