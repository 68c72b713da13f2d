"""What a schedule is told about dependencies that lead out of its run."""

import pytest

from muster.kinds.scheduled import checks
from muster.kinds.scheduled.schedule import read_schedule_manifest
from tests.support.jobs import batch_job, scheduled_job


@pytest.mark.parametrize(
    ("dependency", "hints"),
    [
        ({"name": "prepare"}, []),
        ({"name": "prepar"}, ["did you mean prepare?"]),
        ({"name": "export"}, ["give its kind if that is meant"]),
        ({"name": "export", "kind": "Job"}, []),
        ({"name": "prepare", "kind": "TFJob"}, ["that template is of another kind"]),
        ({"name": "prepar", "cluster": "eu"}, []),
    ],
)
def test_a_dependency_outside_the_run_is_doubted_unless_it_is_plainly_meant(dependency, hints):
    templates = [batch_job("prepare"), batch_job("train", runPolicy={"runAfter": [dependency]})]
    schedule = read_schedule_manifest(scheduled_job(*templates))
    assert checks.problems(schedule) == []
    assert [each.message.rpartition("; ")[2] for each in checks.notices(schedule)] == hints
