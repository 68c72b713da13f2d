"""A quantity may be an unquoted fraction wherever a Pod allows one, as in `cpu: 0.5`."""

import json

import pytest

from muster.client.manifests import read_manifests
from muster.kinds.registry import KINDS
from tests.support.command import write
from tests.support.in_process import cli
from tests.support.jobs import (
    ONE_OF_EACH,
    batch_job,
    kubernetes_job,
    pytorch_job,
    role,
    scheduled_job,
    tf_job,
)

HALF = {"cpu": 0.5, "memory": 1.5e9}
CLAIM = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": 1e9 + 0.5}}}
MILLICORES = {"resourceFieldRef": {"resource": "requests.cpu", "divisor": 0.001}}
EVERYWHERE = role(
    resources={"requests": HALF, "limits": HALF},
    env=[{"name": "MILLICORES", "valueFrom": MILLICORES}],
    pod={
        "initContainers": [{"name": "first", "image": "a", "resources": {"limits": HALF}}],
        "resources": {"limits": {"cpu": 1.5}},
        "volumes": [
            {"name": "scratch", "emptyDir": {"sizeLimit": 1e6 + 0.5}},
            {"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": CLAIM}}},
        ],
    },
)
JOBS = {name: make(Worker=EVERYWHERE) for name, make in ONE_OF_EACH.items()}
JOBS["BatchJob"] = batch_job(worker=EVERYWHERE)


def test_every_kind_is_tried():
    assert JOBS.keys() == KINDS.keys()


@pytest.mark.parametrize("manifest", JOBS.values(), ids=JOBS)
def test_a_job_with_fractions_is_valid_and_gets_its_pods(real, manifest):
    read_manifests([manifest, scheduled_job(manifest)])

    real.submit(manifest)

    requests = [
        pod["spec"]["containers"][0]["resources"].get("requests") for pod in real.list("Pod")
    ]
    assert {"cpu": "500m", "memory": "1500M"} in requests


def test_a_pod_group_gets_fractions_as_strings(world):
    world.configure(gang_scheduler="volcano")
    world.submit(tf_job("given", Worker=1, schedulingPolicy={"minResources": {"cpu": 1.5}}))
    overhead = {"overhead": {"cpu": 0.25}}
    world.submit(tf_job("summed", Worker=role(3, resources={"limits": {"cpu": 0.1}}, pod=overhead)))

    assert world.get("PodGroup", "given")["spec"]["minResources"] == {"cpu": "1.5"}
    assert world.get("PodGroup", "summed")["spec"]["minResources"] == {"cpu": "1050m"}


def test_an_autoscaler_with_a_fraction_is_written_once(real):
    external = {"metric": {"name": "backlog"}, "target": {"type": "Value", "value": 0.5}}
    metrics = [{"type": "External", "external": external}]
    policy = {"minReplicas": 1, "maxReplicas": 4, "metrics": metrics}
    real.submit(pytorch_job(Worker=1, elasticPolicy=policy))

    [stored] = real.get("HorizontalPodAutoscaler", "j")["spec"]["metrics"]
    assert stored["external"]["target"]["value"] == "500m"
    assert not [path for method, path in real.writes if method == "PATCH"]


def test_a_number_that_no_pod_can_have_harms_only_its_own_job(real):
    wrong = real.submit(batch_job("wrong", worker=role(resources={"limits": {"cpu": -1e-300}})))
    right = real.submit(batch_job("right", worker=role(resources={"limits": HALF})))
    assert (wrong.pods(), right.pods()) == ([], ["0"])
    assert "greater than or equal to 0" in wrong.status.message


def test_a_job_and_a_cron_job_with_fractions_convert_and_render(tmp_path):
    job = kubernetes_job("half", worker=EVERYWHERE)
    spec = {"schedule": "@daily", "jobTemplate": {"spec": job["spec"]}}
    file = write(tmp_path / "jobs.yaml", job, job | {"kind": "CronJob", "spec": spec})

    converted = cli("convert", file, "-o", "json")
    assert converted.status == 0
    ours = write(tmp_path / "ours.yaml", *json.loads(converted.text)["items"], scheduled_job(job))
    rendered = cli("render", ours)
    assert (rendered.status, "cpu: 0.5" in rendered.text) == (0, True)
