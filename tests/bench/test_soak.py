"""The soak's audits fail when they should."""

from collections import Counter
from itertools import count

import pytest

from bench.soak import schedule_audit
from bench.soak.audit import missing_faults, violations
from bench.soak.record import CommandRecord, Record
from bench.soak.schedules import ScheduleScript
from bench.soak.scripts import Ending, Script
from muster.api import labels

FAULTS = {"leaders killed": 5, "standbys killed": 1, "pods crashed": 1, "pods evicted": 1}
FAULTS |= {"starts in place": 1}


@pytest.mark.parametrize("spared", FAULTS)
def test_a_soak_needs_each_of_its_faults(spared):
    assert list(missing_faults(Counter(FAULTS), seconds=100)) == []
    [complaint] = missing_faults(Counter(FAULTS | {spared: 0}), seconds=100)
    assert spared in complaint


def test_a_long_soak_needs_more_than_one_killed_leader():
    [complaint] = missing_faults(Counter(FAULTS | {"leaders killed": 1}), seconds=100)
    assert complaint == "too few leaders killed in 100 s of work: 1, not 5 or more"


def test_commands_that_overlap_or_run_twice_are_found():
    first, second = ("worker", 0), ("worker", 1)
    manifest = {"metadata": {"name": "j"}, "spec": {"runPolicy": {"supervise": True}}}
    endings = {rank: [Ending.CRASH, Ending.SUCCEED] for rank in (first, second)}
    script, record = Script("supervised", manifest, endings, {}), Record()

    def complaints():
        return [each for each in violations(script, record) if "attempt" in each]

    commands = record.commands["j"]
    commands += [CommandRecord(rank, n, 2 * n, 2 * n + 1) for n in (0, 1) for rank in endings]
    assert complaints() == []
    commands[0].ended = 2.5
    assert f"j: {second} began attempt 1 while {first} ran 0" in complaints()
    commands.append(CommandRecord(second, 1, 4, 5))
    assert f"j: {second} ran the attempts [0, 1, 1], not each of 2 once" in complaints()


class Watched:
    """Feeds a record with what the watches would show of a schedule whose ticks are 1 and 2."""

    def __init__(self, policy):
        endings = {("worker", 0): [Ending.SUCCEED]}
        step = Script("batch", {"metadata": {"name": "only"}}, endings, {"condition": "Succeeded"})
        self.script, self.record = ScheduleScript("s", policy, [step]), Record()
        self.record.schedules["s"].first_tick, self.record.schedules["s"].last_tick = 1, 2
        self._versions = count(1)

    def status(self, started=None, **tracking):
        status = {"lastScheduleTime": started and minute(started), "tracking": tracking}
        schedule = {"metadata": {"name": "s"}, "spec": {"suspend": False}, "status": status}
        self.record.note_schedule("MODIFIED", schedule)

    def start(self, tick):
        self.status(started=tick)
        self.record.note_job("ADDED", self._object(tick, {}))
        self.record.note_pod("ADDED", self._object(tick, {"phase": "Running"}))

    def end_job(self, tick):
        succeeded = {"conditions": [{"type": "Succeeded", "status": "True"}]}
        self.record.note_job("MODIFIED", self._object(tick, succeeded))

    def end_pod(self, tick):
        self.record.note_pod("MODIFIED", self._object(tick, {"phase": "Succeeded"}))

    def finish(self, tick):
        self.end_pod(tick)
        self.end_job(tick)

    def run(self, tick):
        self.start(tick)
        self.finish(tick)

    def violations(self):
        return list(schedule_audit.violations(self.script, self.record))

    def _object(self, tick, status):
        name = f"s-{tick}-only"
        marks = {labels.SCHEDULED_JOB: "s", labels.RUN: f"s-{tick}"}
        marks |= {labels.JOB_NAME: name, labels.REPLICA_TYPE: "worker"}
        version = str(next(self._versions))
        metadata = {"name": name, "uid": name, "labels": marks, "resourceVersion": version}
        return {"metadata": metadata, "status": status}


def minute(tick, second=0):
    return f"1970-01-01T00:{tick:02}:{second:02}Z"


def test_a_tick_that_runs_twice_is_found():
    seen = Watched("Allow")
    seen.run(1)
    seen.run(2)
    assert seen.violations() == []
    seen.run(2)
    assert "s: tick 2 ran more than once: s-2-only was created 2 times" in seen.violations()


@pytest.mark.parametrize("record", [{"skipped": minute(1)}, {"passedOver": minute(1, 59)}])
def test_a_tick_that_did_not_run_must_be_in_the_status(record):
    seen = Watched("Allow")
    seen.run(2)
    assert seen.violations() == [
        "s: tick 1 did not run, and the status shows it neither skipped nor missed"
    ]
    seen.status(**record)
    assert seen.violations() == []


def test_a_started_tick_must_get_its_jobs_or_be_cancelled():
    seen = Watched("Allow")
    seen.run(1)
    seen.status(started=2)
    assert seen.violations() == ["s: tick 2 was started, but s-2-only was never created"]
    seen.status(runs=[{"time": minute(2), "cancelled": True}])
    assert seen.violations() == []


def test_a_schedule_cannot_pass_by_missing_every_tick():
    seen = Watched("Allow")
    seen.status(passedOver=minute(2, 59))
    assert seen.violations() == ["s: it never ran"]


@pytest.mark.parametrize(
    ("policy", "before", "after", "expected"),
    [
        ("Forbid", Watched.finish, Watched.end_pod, []),
        ("Forbid", Watched.end_pod, Watched.end_job, ["job s-1-only was active"]),
        ("Forbid", Watched.end_job, Watched.end_pod, ["pod s-1-only was alive"]),
        ("Allow", Watched.end_pod, Watched.end_job, []),
    ],
)
def test_runs_may_not_overlap_under_forbid(policy, before, after, expected):
    seen = Watched(policy)
    seen.start(1)
    seen.status(skipped=minute(2))
    before(seen, 1)
    seen.run(2)
    after(seen, 1)
    assert seen.violations() == [f"s: tick 2 started while {each}" for each in expected]


def test_forbid_must_have_been_put_to_the_test():
    seen = Watched("Forbid")
    seen.run(1)
    seen.run(2)
    assert seen.violations() == ["s: Forbid never skipped a tick, although a run was kept active"]
