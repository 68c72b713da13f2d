import json
import re
import subprocess

import pytest

from muster.install.crds import crds
from tests.install.jobs import resource, tf


@pytest.fixture
def kubectl(plane, namespace, tmp_path):
    def kubectl(*arguments, given=None):
        command = [plane.programs / "kubectl", "--kubeconfig", plane.kubeconfig, "-n", namespace]
        command += ["--cache-dir", tmp_path, *arguments]
        return subprocess.run(
            command, input=json.dumps(given), capture_output=True, text=True, check=True
        )

    return kubectl


@pytest.mark.parametrize("crd", crds(), ids=lambda crd: crd["metadata"]["name"])
def test_a_definition_fits_in_the_annotation_of_a_client_side_apply(crd):
    as_go_writes_it = json.dumps(crd, separators=(",", ":"))
    escapes = sum(map(as_go_writes_it.count, "<>&")) * len("u0026")
    assert len(as_go_writes_it) + escapes < 256 * 1024


def test_v1alpha2_is_served_with_a_warning_and_read_as_v1(kubectl):
    old = tf(cleanPodPolicy="All") | {"apiVersion": "kubeflow.org/v1alpha2"}

    assert "v1alpha2 TFJob is deprecated" in kubectl("create", "-f", "-", given=old).stderr

    stored = json.loads(kubectl("get", "tfjob", "train", "-o", "json").stdout)
    assert stored["apiVersion"] == "kubeflow.org/v1"
    assert stored["spec"] == old["spec"] | {"runPolicy": {"suspend": False}}


def test_kubectl_get_shows_how_a_job_is_going(kubectl):
    conditions = [{"type": name, "status": "True"} for name in ("Created", "Failed")]
    status = {"conditions": conditions, "reason": "ReplicaFailed", "retries": 2, "message": "why"}
    progress = {"step": 420, "percent": 42, "etaSeconds": 58, "metrics": {"loss": "0.3"}}
    status |= {"lastFailure": "what", "progress": progress}
    kubectl("create", "-f", "-", given=tf())
    patch = json.dumps({"status": status})
    kubectl("patch", "tfjob", "train", "--subresource=status", "--type=merge", "-p", patch)

    lines = kubectl("get", "tfjobs", "-o", "wide").stdout.splitlines()

    heading, row = (re.split(" {2,}", line) for line in lines)
    assert heading[:7] == ["NAME", "STATE", "REASON", "RETRIES", "AGE", "LAST FAILURE", "MESSAGE"]
    assert row[:4] + row[5:7] == ["train", "Failed", "ReplicaFailed", "2", "what", "why"]
    assert heading[7:] == ["STEP", "PERCENT", "ETA SECONDS", "METRICS"]
    assert row[7:] == ["420", "42", "58", '{"loss":"0.3"}']


async def test_the_null_time_that_go_programs_write_is_accepted(kube, namespace):
    body = tf()
    body["spec"]["tfReplicaSpecs"]["Worker"]["template"]["metadata"] = {"creationTimestamp": None}
    await kube.create(resource(body), namespace, body, {"fieldValidation": "Strict"})
