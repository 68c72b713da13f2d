"""What a queue label means for the rest of a manifest."""

import pytest

from muster.api import kueue
from muster.client.manifests import read_manifests
from tests.support.jobs import batch_job, kubernetes_job, scheduled_job, tf_job

QUEUED = {"labels": {kueue.QUEUE: "team"}}
CRON_JOB = """\
apiVersion: batch/v1
kind: CronJob
metadata: {name: report}
spec:
  schedule: "@hourly"
  suspend: true
  jobTemplate:
    metadata:
      labels: {kueue.x-k8s.io/queue-name: team}
    spec:
      suspend: true
      template:
        spec:
          restartPolicy: OnFailure
          containers: [{name: report, image: report:1}]
"""


def warnings(body):
    return "\n".join(read_manifests([body])[0].warnings)


def test_a_queued_cron_job_keeps_its_label_and_its_own_suspension_but_not_kueues(tmp_path):
    (path := tmp_path / "old.yaml").write_text(CRON_JOB)

    (new,) = read_manifests([path], converting=True)

    template = new.body["spec"]["jobTemplate"]
    assert (template["metadata"], list(template["spec"])) == (QUEUED, ["template"])
    assert new.body["spec"]["suspend"] is True
    (warning,) = new.warnings
    assert warning.startswith(f"{path}:11: spec.jobTemplate.spec.suspend is dropped")
    assert warnings(new.body) == ""


@pytest.mark.parametrize(("labels", "suspend"), [(QUEUED["labels"], None), ({"a": "b"}, True)])
def test_a_job_loses_its_suspension_only_beside_a_queue_label(labels, suspend):
    old = kubernetes_job("j", suspend=True, metadata={"labels": labels})
    (new,) = read_manifests([old], converting=True)
    assert (new.body["metadata"]["labels"], new.body["spec"].get("suspend")) == (labels, suspend)
    assert len(new.warnings) == (not suspend)


def test_a_suspended_job_with_a_queue_label_gets_a_warning():
    suspended = batch_job(suspend=True, metadata=QUEUED)
    assert "will not join its queue until it is resumed" in warnings(suspended)
    assert "will not join its queue" in warnings(scheduled_job(suspended | {"metadata": QUEUED}))
    assert "will not join its queue" in warnings(tf_job(Worker=1, suspend=True, metadata=QUEUED))
    assert warnings(batch_job(suspend=True)) == warnings(batch_job(metadata=QUEUED)) == ""


@pytest.mark.parametrize("count", [8, 9])
def test_more_roles_than_an_older_kueue_takes_get_a_warning(count):
    roles = {f"Extra{number}": 1 for number in range(count - 1)}
    assert ("has 9 roles" in warnings(tf_job(Worker=1, metadata=QUEUED, **roles))) == (count == 9)
