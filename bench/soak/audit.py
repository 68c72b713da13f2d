"""Check each job's record against its script, and that the soak's faults really happened."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise, product
from math import inf

from bench.soak.record import Record, final_condition
from bench.soak.scripts import Script

# A leader works for up to 4 s, and its successor needs the lease and a few seconds to start.
MOST_SECONDS_A_KILL = 20


def missing_faults(faults: Counter[str], seconds: float) -> Iterator[str]:
    """Describe each kind of fault that was too rare while jobs ran for the soak to show much."""
    fewest = dict.fromkeys(
        ["standbys killed", "pods crashed", "pods evicted", "starts in place"], 1
    )
    fewest["leaders killed"] = max(1, int(seconds / MOST_SECONDS_A_KILL))
    for name, needed in fewest.items():
        if faults[name] < needed:
            yield f"too few {name} in {seconds:.0f} s of work: {faults[name]}, not {needed} or more"


def violations(script: Script, record: Record) -> Iterator[str]:
    for check in (_ranks, _commands, _timing, _outcome):
        yield from (f"{script.name}: {violation}" for violation in check(script, record))
    yield from leftovers(script, record)


def leftovers(script: Script, record: Record) -> Iterator[str]:
    for pod in record.pods_of(script.name):
        if pod.has_finalizer:
            yield f"{script.name}: {pod.name} still holds the finalizer"
        if not pod.ended:
            yield f"{script.name}: {pod.name} is still alive"


def _ranks(script: Script, record: Record) -> Iterator[str]:
    pods = record.pods[script.name]
    for rank in sorted(pods.keys() | script.endings.keys()):
        had, due = pods[rank], script.pods_due(rank) + record.unanswered[script.name, rank]
        if len(had) != due:
            yield f"{rank} had {len(had)} pods, not {due}"
        for earlier, later in pairwise(had):
            if later.created < (earlier.ended or inf):
                yield f"{later.name} was created while {earlier.name} was alive"


def _commands(script: Script, record: Record) -> Iterator[str]:
    commands = record.commands[script.name]
    for rank, endings in script.endings.items() if script.is_supervised else ():
        attempts = [each.attempt for each in commands if each.rank == rank]
        if attempts != list(range(len(endings))):
            yield f"{rank} ran the attempts {attempts}, not each of {len(endings)} once"
    for old, new in product(commands, commands):
        if old.attempt < new.attempt and new.began < old.ended:
            yield f"{new.rank} began attempt {new.attempt} while {old.rank} ran {old.attempt}"


def _timing(script: Script, record: Record) -> Iterator[str]:
    for pod in record.pods_of(script.name):
        if pod.created > record.ended.get(script.name, inf):
            yield f"{pod.name} was created after the job had ended"
        for dependency in script.after:
            if pod.created < record.ended.get(dependency, inf):
                yield f"{pod.name} was created before {dependency} had ended"


def _outcome(script: Script, record: Record) -> Iterator[str]:
    status = record.statuses.get(script.name, {})
    found = status | {"condition": final_condition(status)}
    for name, due in script.outcome.items():
        if found.get(name) != due:
            yield f"{name} is {found.get(name)!r}, not {due!r} ({status.get('message')})"
    if len(verdicts := record.verdicts[script.name]) > 1:
        yield f"its verdict changed: {sorted(verdicts)}"
