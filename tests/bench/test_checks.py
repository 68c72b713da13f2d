"""The soak and the benchmark fail when they should."""

from collections import Counter

import pytest

from bench.soak.audit import missing_faults
from bench.speed import report

FAULTS = {"leaders killed": 5, "standbys killed": 1, "pods crashed": 1, "pods evicted": 1}


@pytest.mark.parametrize("spared", FAULTS)
def test_a_soak_needs_each_of_its_faults(spared):
    assert list(missing_faults(Counter(FAULTS), seconds=100)) == []
    [complaint] = missing_faults(Counter(FAULTS | {spared: 0}), seconds=100)
    assert spared in complaint


def test_a_long_soak_needs_more_than_one_killed_leader():
    [complaint] = missing_faults(Counter(FAULTS | {"leaders killed": 1}), seconds=100)
    assert complaint == "too few leaders killed in 100 s of work: 1, not 5 or more"


def restart_samples(**seconds):
    return {("restart", "seconds", who): [value] for who, value in seconds.items()}


def test_the_benchmarks_check_names_a_missed_target():
    assert report.failures(restart_samples(muster=2, floor=1), ["restart"]) == []
    [failure] = report.failures(restart_samples(muster=2.5, floor=1), ["restart"])
    assert failure.startswith("Missed: A group restart")


def test_a_target_that_was_not_measured_has_not_been_met():
    [failure] = report.failures(restart_samples(muster=1), ["restart"])
    assert failure.startswith("Not measured: A group restart")
