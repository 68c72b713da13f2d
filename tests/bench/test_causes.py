"""The benchmark's cases are valid jobs, and its score forgives nothing."""

from datetime import UTC, datetime

import pytest

from bench.causes.cases import POLICIES, Case, Run, load
from bench.causes.scoring import complaint
from muster.api.status import Failure, Status
from tests.support.command import ROOT
from tests.support.jobs import read

LAUNCHED = Case(ROOT, "c", "PyTorchJob", "torchrun a.py", processes=2, error="^ValueError")
RIGHT = {"role": "Worker", "rank": 3, "error": "ValueError: a", "error_kind": "Exception"}


def test_every_case_is_a_job_under_each_policy():
    tables = sorted(ROOT.glob("bench/causes/*/cases.yaml"))
    assert tables
    for case in (case for table in tables for case in load(table.parent)):
        for policy in POLICIES:
            job = read(Run(case, 0, policy, case.ranks[0]).manifest())
            assert job.restarts_together == (policy != "never")


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"role": "Master"},
        {"rank": 2},
        {"rank": None},
        {"alike": 1},
        {"error": "OSError"},
        {"error_kind": "LostPeer"},
    ],
)
def test_only_the_right_pod_rank_and_line_count(change):
    rest = {"pod": "p", "index": 0, "reason": "Error", "time": datetime.now(UTC), "saved_log": "a"}
    status = Status(failures=[Failure(**rest, **RIGHT | change)])
    assert bool(complaint(Run(LAUNCHED, 0, "never", culprit=3), status)) == bool(change)
