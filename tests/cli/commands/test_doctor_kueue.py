"""What `muster doctor` finds out about Kueue, and about the operator's rights for queues."""

import re
from dataclasses import replace

import pytest
import yaml

from muster.client.doctor.default_queues import CONFIGURATION
from muster.install.objects import Installation, objects
from muster.kinds.registry import KINDS
from muster.kube.discovery import find_resource
from muster.kube.resources import CONFIG_MAPS, NAMESPACES
from tests.support import real
from tests.support.command import ROOT
from tests.support.in_process import cli
from tests.support.jobs import batch_job, pytorch_job
from tests.support.kueue.administrator import cpus, queued
from tests.support.kueue.setups import AS_SHIPPED, INTEGRATIONS_ON
from tests.support.waiting import eventually


@pytest.fixture
def world(real_with_kueue):
    return real_with_kueue


def doctor(world, check="Kueue"):
    """The texts and remedies of one check's findings, by level."""
    text = cli("doctor", "--kubeconfig", world.kubeconfig, "-n", world.namespace).text
    found = {}
    for level, words in re.findall(rf"^(\w+) +{check}  +(.*(?:\n +->.*)?)", text, re.MULTILINE):
        found[level] = f"{found.get(level, '')}{words}\n"
    return found


def apply(world, *bodies):
    for body in bodies:
        resource = world.call(find_resource(world.client, body["apiVersion"], body["kind"]))
        world.call(world.client.apply(resource, world.namespace, body["metadata"]["name"], body))


@pytest.mark.parametrize(
    ("kueue_setup", "theirs", "ours"),
    [
        (AS_SHIPPED, "no kind", ", ".join(KINDS)),
        (
            INTEGRATIONS_ON,
            "TFJob, PyTorchJob, XGBoostJob, JAXJob, PaddleJob",
            "MPIJob, MXJob, BatchJob",
        ),
    ],
    ids=["as_shipped", "integrations_on"],
)
def test_it_says_who_queues_each_kind_and_stores_nothing(world, theirs, ours):
    assert doctor(world) == {
        "ok": "it is installed, and Muster uses its API kueue.x-k8s.io/v1beta2\n"
        f"it handles {theirs} itself, and Muster queues {ours}\n"
    }
    assert not [each for kind in (*KINDS, "Workload", "Pod") for each in world.list(kind)]
    with world.kueue.down():
        assert doctor(world)["problem"].startswith("it does not answer")


@pytest.mark.parametrize("kueue_setup", [replace(INTEGRATIONS_ON, admission_gates=False)], ids=[""])
def test_an_integration_that_ignores_admission_gates_gets_a_warning(world):
    assert "AdmissionGatedBy" in doctor(world)["warning"]


def test_a_default_queue_needs_each_kind_among_the_external_frameworks(world):
    world.kueue.add_queue("default", cpu=2)
    world.submit(queued(pytorch_job(Worker=1, suspend=True)))

    found = doctor(world)
    missing = "PyTorchJob.v1.kubeflow.org, MPIJob.v1.kubeflow.org, MXJob.v1.kubeflow.org, BatchJob"
    assert f"add {missing}.v1.muster.dev to integrations.externalFrameworks" in found["problem"]
    assert "pods of TFJob, XGBoostJob, JAXJob, PaddleJob\n" in found["unknown"]

    world.kueue.start(replace(AS_SHIPPED, external_frameworks=tuple(KINDS)))
    found = doctor(world)
    assert ("problem" in found, "jobs of PyTorchJob\n" in found["ok"]) == (False, True)

    # For a kind that has no labelled job, only Kueue's configuration can tell.
    entries = [f"{name}.v1.{KINDS[name].api_version.split('/')[0]}" for name in list(KINDS)[1:]]
    settings = {"kind": "Configuration", "integrations": {"externalFrameworks": entries}}
    home, name = CONFIGURATION
    apply(world, {"apiVersion": "v1", "kind": NAMESPACES.kind, "metadata": {"name": home}})
    data = {"controller_manager_config.yaml": yaml.safe_dump(settings)}
    stored = world.call(
        world.client.create(CONFIG_MAPS, home, {"metadata": {"name": name}, "data": data})
    )
    found = doctor(world)
    world.call(world.client.delete(CONFIG_MAPS, home, name, uid=stored["metadata"]["uid"]))
    assert ("unknown" in found, "add TFJob.v1.kubeflow.org to" in found["problem"]) == (False, True)


def test_a_single_namespace_installation_queues_jobs_with_the_manuals_role(world, monkeypatch):
    home = world.namespace
    apply(world, *objects(Installation(namespace=home, watched=home)))
    monkeypatch.setattr(real, "OPERATOR", f"system:serviceaccount:{home}:muster")
    found = eventually(lambda: doctor(world, "Permissions"), lambda found: "ok" in found)
    assert "may not get resourceflavors.kueue.x-k8s.io" in found["warning"]
    world.restart_operator()
    world.kueue.add_queue(cpu=2)
    job = world.submit(queued(batch_job("waits", worker=cpus())))
    world.until(lambda: job.status.reason == "Queued" and "priorityclasses" in job.status.message)

    page = (ROOT / "docs/install.md").read_text().partition("### Queues in a single-namespace")[2]
    roles = re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1]
    apply(world, *yaml.safe_load_all(roles.replace("team", home)))

    eventually(lambda: doctor(world, "Permissions").keys() == {"ok"})
    world.until(world.submit(queued(batch_job("runs", worker=cpus()))).pods)
