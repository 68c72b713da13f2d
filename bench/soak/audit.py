"""Holding the record to the scripts."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from math import inf

from bench.soak.record import Record, ending_of
from bench.soak.scripts import Script

# A leader works for up to 4 s, and its successor needs the lease and a few seconds to start.
MOST_SECONDS_A_KILL = 20


def missing_faults(faults: Counter[str], seconds: float) -> Iterator[str]:
    """A soak that was spared its faults shows nothing. These are counted while jobs still ran."""
    fewest = dict.fromkeys(["standbys killed", "pods crashed", "pods evicted"], 1)
    fewest["leaders killed"] = max(1, int(seconds / MOST_SECONDS_A_KILL))
    for name, needed in fewest.items():
        if faults[name] < needed:
            yield f"too few {name} in {seconds:.0f} s of work: {faults[name]}, not {needed} or more"


def breaches(script: Script, record: Record) -> Iterator[str]:
    for check in (_ranks, _timing, _outcome):
        yield from (f"{script.name}: {breach}" for breach in check(script, record))


def _ranks(script: Script, record: Record) -> Iterator[str]:
    pods = record.pods[script.name]
    for rank in sorted(pods.keys() | script.fates.keys()):
        had, due = pods[rank], len(script.fates.get(rank, []))
        if len(had) != due:
            yield f"{rank} had {len(had)} pods, not {due}"
        for earlier, later in pairwise(had):
            if later.born < (earlier.died or inf):
                yield f"{later.name} was created while {earlier.name} was alive"


def _timing(script: Script, record: Record) -> Iterator[str]:
    for pod in (each for rank in record.pods[script.name].values() for each in rank):
        if pod.born > record.ended.get(script.name, inf):
            yield f"{pod.name} was created after the job had ended"
        for dependency in script.after:
            if pod.born < record.ended.get(dependency, inf):
                yield f"{pod.name} was created before {dependency} had ended"
        if pod.held:
            yield f"{pod.name} still holds the finalizer"
        if not pod.died:
            yield f"{pod.name} is still alive"


def _outcome(script: Script, record: Record) -> Iterator[str]:
    status = record.statuses.get(script.name, {})
    found = status | {"ending": ending_of(status)}
    for name, due in script.outcome.items():
        if found.get(name) != due:
            yield f"{name} is {found.get(name)!r}, not {due!r} ({status.get('message')})"
    if len(verdicts := record.verdicts[script.name]) > 1:
        yield f"its verdict changed: {sorted(verdicts)}"
