"""The view models of `list` and `why` are plain data, worked out without a terminal."""

import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from muster.client.jobs.lookup import ClusterObject
from muster.client.views.diagnosis import Diagnosis
from muster.client.views.explanation import Retries, explain_job
from muster.client.views.log_evidence import Silence
from muster.client.views.rows import Readiness, row_of
from tests.support.jobs import tf_job

CREATED = datetime(2030, 1, 1, tzinfo=UTC)


def stored(reason, **status):
    body = tf_job(Worker=3, backoffLimit=4)
    body["metadata"]["creationTimestamp"] = CREATED.isoformat()
    conditions = [{"type": reason, "status": "True"}]
    return ClusterObject(body | {"status": {"reason": reason, "conditions": conditions, **status}})


def test_a_row_holds_numbers_rather_than_text():
    job = stored("Running", retries=1, replicaStatuses={"Worker": {"active": 2}})
    row = row_of(job, CREATED + timedelta(seconds=90))
    assert (row.state, row.retries, row.age_seconds) == ("Running", 1, 90)
    assert row.ready == Readiness(ready=2, wanted=3)


def test_a_finished_job_has_no_readiness():
    assert row_of(stored("Failed"), CREATED).ready is None


def test_an_explanation_has_the_answer_and_the_retries():
    job = stored("Running", retries=1, disruptions=2).job
    view = explain_job(Diagnosis(job, CREATED, {}))
    assert (view.answer, view.retries) == ("TFJob j is running.", Retries(1, limit=4, free=2))


@pytest.mark.parametrize("empty", [set(), {"worker-1"}])
def test_an_empty_log_is_not_taken_for_proof_of_silence(empty):
    silence = Silence({"worker-0": 7200, "worker-1": 7200}, empty)
    answer = explain_job(Diagnosis(stored("Running").job, CREATED, {}, silence)).answer
    assert ("none has printed a line for 2h0m" in answer) == (not empty)
    assert ("may just have been rotated" in answer) == bool(empty)


def test_the_view_models_do_not_load_the_command_line():
    views = "muster.client.views.explanation, muster.client.views.rows"
    code = f"import sys, {views}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"cyclopts", "muster.cli"} & set(loaded)


@pytest.mark.parametrize(("active", "outlook"), [(0, ""), (2, ": waiting for its pods to stop")])
def test_a_suspended_jobs_answer_does_not_depend_on_the_operators_wording(active, outlook):
    job = stored("Suspended", message="on hold", replicaStatuses={"Worker": {"active": active}}).job
    assert explain_job(Diagnosis(job, CREATED, {})).answer == f"TFJob j is suspended{outlook}."
