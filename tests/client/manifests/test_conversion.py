"""Every shape that a job has had is read as today's."""

import pytest
import yaml

from muster.client.manifests.conversion import move_policy_fields
from tests.client.manifests.samples import JOB

FIRST = """\
apiVersion: kubeflow.org/v1alpha1
kind: TFJob
metadata: {name: mnist}
spec:
  replicaSpecs:
    - template: &pod
        spec:
          restartPolicy: OnFailure
          containers: [{name: tensorflow, image: "train:1"}]
    - {tfReplicaType: WORKER, replicas: 3, template: *pod}
    - {tfReplicaType: PS, tfPort: 3333, template: *pod}
"""
CLEAN_UP = "spec.cleanPodPolicy used to default to Running; now no pod is deleted unless it is set"


def chief(name, index=0):
    return f"  terminationPolicy: {{chief: {{replicaName: {name}, replicaIndex: {index}}}}}\n"


@pytest.mark.parametrize("version", ["v1alpha2", "v1beta1", "v1beta2"])
def test_versions_of_the_same_shape_change_only_their_name(read, version):
    (job,) = read(JOB.replace("/v1", f"/{version}"))

    assert job.body == yaml.safe_load(JOB)
    assert job.warnings == [
        f"job.yaml:1: apiVersion kubeflow.org/{version} is old, and becomes kubeflow.org/v1",
        f"job.yaml:5: {CLEAN_UP}",
    ]


def test_other_kinds_have_older_versions_too(read):
    pytorch = JOB.replace("TFJob", "PyTorchJob").replace("tensorflow", "pytorch")
    pytorch = pytorch.replace("tfReplica", "pytorchReplica")

    (job,) = read(pytorch.replace("/v1", "/v1beta1"))

    assert job.body == yaml.safe_load(pytorch)
    assert len(job.warnings) == 1


def test_exit_codes_that_are_now_retried_get_a_warning(read):
    (job,) = read(JOB.replace("/v1", "/v1beta2") + "      restartPolicy: ExitCode\n")
    assert "job.yaml:15: spec.tfReplicaSpecs.Worker.restartPolicy ExitCode now" in job.warnings[-1]


def test_the_first_version_had_a_list_of_roles(read):
    def role(replicas, **container):
        containers = [{"name": "tensorflow", "image": "train:1", **container}]
        template = {"spec": {"containers": containers, "schedulerName": "gang"}}
        return {"replicas": replicas, "restartPolicy": "OnFailure", "template": template}

    (job,) = read(FIRST + chief("MASTER") + "  schedulerName: gang\n  RuntimeId: a1b2\n")

    assert job.body["apiVersion"] == "kubeflow.org/v1"
    assert job.body["spec"] == {
        "tfReplicaSpecs": {
            "Master": role(1),
            "Worker": role(3),
            "PS": role(1, ports=[{"name": "tfjob-port", "containerPort": 3333}]),
        }
    }


def test_what_cannot_be_carried_over_gets_a_warning(read):
    (job,) = read(FIRST + chief("WORKER", 2) + "  tfImage: old\n  tensorboard: {logDir: /logs}\n")

    assert job.body["spec"]["runPolicy"] == {"successRules": [{"role": "Worker"}]}
    assert [warning.split()[:2] for warning in job.warnings[1:4]] == [
        ["job.yaml:13:", "spec.tfImage"],
        ["job.yaml:14:", "spec.tensorboard"],
        ["job.yaml:12:", "spec.terminationPolicy.chief"],
    ]


def test_a_job_does_not_succeed_before_its_old_chief_has(read, paper):
    (converted,) = read(FIRST + chief("WORKER", 2))
    job = paper.submit(converted.body)
    paper.run_all(job)

    paper.exit(job.pod("worker-0"), job.pod("worker-1"))
    assert job.status.ending is None
    paper.exit(job.pod("worker-2"))
    assert job.status.ending == "Succeeded"


def test_worker_0_as_chief_needs_no_rule(read):
    workers = FIRST.replace("WORKER", "PS").replace(
        "- template", "- tfReplicaType: WORKER\n      template"
    )
    (job,) = read(workers.rpartition("    - ")[0] + chief("WORKER"))
    assert "runPolicy" not in job.body["spec"]


@pytest.mark.parametrize(
    ("right", "wrong", "error"),
    [
        (
            "tfPort",
            "tfport",
            "11: spec.replicaSpecs[2].tfport is not a field; did you mean tfPort?",
        ),
        ("3333, template: *pod", "3333", "11: spec.replicaSpecs[2].template is required"),
        ("PS", "WORKER", "11: spec.replicaSpecs[2] is a second WORKER"),
        ("name: tensorflow", "name: tf", "9: spec.replicaSpecs[0].template.spec.containers must"),
    ],
)
def test_errors_name_the_paths_of_the_old_shape(errors, right, wrong, error):
    assert errors(FIRST.replace(right, wrong))[0].startswith(f"job.yaml:{error}")


def test_policy_fields_move_only_when_asked(read):
    (job,) = read(JOB + "  backoffLimit: 3\n  ttlSecondsAfterFinished: 60\n")
    assert "runPolicy" not in job.body["spec"]

    move_policy_fields(job)

    assert list(job.body["spec"]) == ["runPolicy", "tfReplicaSpecs"]
    assert job.body["spec"]["runPolicy"] == {"backoffLimit": 3, "ttlSecondsAfterFinished": 60}
    assert job.warnings == [f"job.yaml:5: {CLEAN_UP}"]


def test_run_policy_wins_over_the_old_place(read):
    (job,) = read(JOB + "  backoffLimit: 3\n  runPolicy: {backoffLimit: 0}\n")

    move_policy_fields(job)

    assert job.body["spec"]["runPolicy"] == {"backoffLimit": 0}
    assert "spec.backoffLimit is ignored" in job.warnings[0]
