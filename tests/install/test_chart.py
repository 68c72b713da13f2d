"""The chart's templates are written by hand. They must make what `muster manifests` prints."""

import itertools
import json
import subprocess

import pytest
import yaml

from muster.api.labels import OPERATOR_NAME
from muster.install.kind_choice import EVERY_KIND
from muster.install.objects import OPERATOR, UNPUBLISHED_IMAGE
from muster.kube.resources import CRDS, Resource
from tests.install.test_deploy import by_name, printed
from tests.install.test_upgrade import held, pod
from tests.support.access import write_kubeconfig
from tests.support.command import ROOT
from tests.support.helm import helm_program
from tests.support.in_process import cli
from tests.support.jobs import batch_job
from tests.support.waiting import eventually
from tests.support.world import name_of

CHART = ROOT / "deploy/chart"
IMAGE = "example.org/muster:1"


def helm(*arguments, values=None):
    command = [helm_program(), *arguments, *([] if values is None else ["--values=-"])]
    done = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)
    if done.returncode:
        raise ValueError(done.stderr)
    return done.stdout


def template(values, *flags):
    text = helm("template", "muster", CHART, "-n", "team", *flags, values=values)
    return by_name(yaml.load_all(text, yaml.CSafeLoader))


def only(*kinds):
    return {"kinds": dict.fromkeys(kinds, True) | {"others": False}}


def comparable(objects):
    """Make each permission an entry of its own, because its place among the rules has no effect."""

    def permissions(rule):
        parts = rule["apiGroups"], rule["resources"], rule["verbs"]
        return itertools.product(*parts, rule.get("resourceNames", [None]))

    granted = {
        (*key, *each): True
        for key, body in objects.items()
        for rule in body.pop("rules", ())
        for each in permissions(rule)
    }
    return objects | granted


CHOICES = {
    "the defaults": ({}, []),
    "all the flags": (
        {
            "singleNamespace": True,
            "monitoring": True,
            "replicas": 1,
            "initImageRegistry": "mirror.example.org:5000/hub",
            "args": ["--cluster-domain=b: c", "--controller-threads", 4],
            **only("PyTorchJob", "ScheduledJob"),
        },
        [
            "--single-namespace",
            "--monitoring",
            "--replicas=1",
            "--kinds=ScheduledJob,PyTorchJob",
            "--init-image-registry=mirror.example.org:5000/hub",
            *("--arg=--cluster-domain=b: c", "--arg=--controller-threads", "--arg=4"),
        ],
    ),
    "all kinds but one": (
        {"kinds": {"MPIJob": False}},
        [f"--kinds={kind.name}" for kind in EVERY_KIND if kind.name != "MPIJob"],
    ),
    **{f"only {k}": (only(k), [f"--kinds={k}"]) for k in ("MPIJob", "BatchJob", "ScheduledJob")},
}


@pytest.mark.parametrize(("values", "flags"), CHOICES.values(), ids=CHOICES)
def test_helm_makes_what_the_command_prints(values, flags):
    helms = template({"image": IMAGE, **values}, "--include-crds", "--no-hooks")

    ours = by_name(printed("-n", "team", f"--image={IMAGE}", *flags))
    ours.pop(("Namespace", "team"), None)
    assert comparable(helms) == comparable(ours)


def test_the_usual_values_reach_both_pods_and_cannot_break_the_selector():
    labels = {"team": "ml", "app.kubernetes.io/name": "other"}
    placement = {
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {}}},
        "nodeSelector": {"pool": "system"},
        "tolerations": [{"operator": "Exists"}],
        "priorityClassName": "high",
        "imagePullSecrets": [{"name": "pull"}],
    }
    variables = [{"name": "NO_PROXY", "value": "{{ not a template }}"}]
    made = template(
        {
            "imagePullPolicy": "Always",
            "commonLabels": labels,
            "commonAnnotations": {"owner": "a: b"},
            "podLabels": {"app.kubernetes.io/component": "operator", "logs": "on"},
            "podAnnotations": {"note": "1"},
            "podSecurityContext": {"runAsUser": 1000},
            "securityContext": {"readOnlyRootFilesystem": False},
            "extraEnv": variables,
            **placement,
        }
    )

    for body in made.values():
        metadata = body["metadata"]
        assert metadata["labels"].items() >= (labels | {"app.kubernetes.io/name": "muster"}).items()
        assert metadata["annotations"]["owner"] == "a: b"
    for owner in (("Deployment", "muster"), ("Job", "muster-release")):
        metadata, spec = map(made[owner]["spec"]["template"].get, ("metadata", "spec"))
        [main] = spec["containers"]
        assert (metadata["labels"].items() >= OPERATOR.items()) == (owner[0] == "Deployment")
        assert (metadata["labels"]["logs"], metadata["annotations"]) == ("on", {"note": "1"})
        assert spec.items() >= placement.items()
        assert spec["securityContext"].items() >= {"runAsUser": 1000, "runAsNonRoot": True}.items()
        assert main["securityContext"]["readOnlyRootFilesystem"] is False
        assert main["securityContext"]["capabilities"] == {"drop": ["ALL"]}
        assert (main["image"], main["imagePullPolicy"]) == (UNPUBLISHED_IMAGE, "Always")
        assert main["env"] == variables


@pytest.mark.parametrize("single", [False, True])
def test_the_network_policy_admits_jobs_pods_and_leaves_the_other_ports_open(site, single):
    nodes = {"ipBlock": {"cidr": "10.0.0.0/8"}}
    values = {"singleNamespace": single, "networkPolicy": {"enabled": True, "alsoFrom": [nodes]}}
    made = template(values)
    body, pod = made["NetworkPolicy", "muster"], made["Deployment", "muster"]["spec"]["template"]
    policies = Resource(body["apiVersion"], body["kind"], "networkpolicies")
    body["metadata"]["namespace"] = "default"
    strictly = {"dryRun": "All", "fieldValidation": "Strict"}
    spec = site.call(site.client.create(policies, "default", body, strictly))["spec"]

    assert spec["podSelector"]["matchLabels"] == OPERATOR
    opened = {port["port"]: rule.get("from") for rule in spec["ingress"] for port in rule["ports"]}
    assert opened.keys() == {port["name"] for port in pod["spec"]["containers"][0]["ports"]}
    labelled = {"matchExpressions": [{"key": OPERATOR_NAME, "operator": "Exists"}]}
    jobs = {"podSelector": labelled} | ({} if single else {"namespaceSelector": {}})
    assert opened == {"metrics": None, "probes": None, "supervisors": [jobs, nodes]}


def test_the_dashboard_is_a_config_map_with_the_label_that_grafanas_sidecar_looks_for():
    body = template({"grafanaDashboard": True})["ConfigMap", "muster-dashboard"]
    assert body["metadata"]["labels"]["grafana_dashboard"] == "1"
    assert body["data"] == {"muster.json": (ROOT / "deploy/dashboard.json").read_text()}


def test_an_upgrade_that_reuses_the_first_releases_values_lacks_only_values_with_no_effect():
    first = {"image", "replicas", "args", "singleNamespace", "monitoring", "resources"}
    later = yaml.safe_load((CHART / "values.yaml").read_text()).keys() - first
    assert template(dict.fromkeys(later), "--include-crds") == template({}, "--include-crds")


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"replica": 3}, "'replica' not allowed"),
        ({"image": {"repository": "muster"}}, "/image"),
        ({"kinds": {"MpiJob": False}}, "'MpiJob' not allowed"),
        (only(), "every kind is turned off"),
        ({"args": ["--kinds=TFJob"]}, "use the value `kinds`"),
    ],
)
def test_a_wrong_value_is_refused(values, words):
    with pytest.raises(ValueError, match=words):
        template(values)


def test_helm_leaves_other_crds_alone_and_deletes_none(site, own_cluster, tmp_path):
    def release(*arguments, **values):
        return helm(*arguments, "-n", "ops", f"--kubeconfig={own_cluster.kubeconfig}", **values)

    def definitions():
        return {name_of(each): each["spec"] for each in site.list(CRDS.kind)}

    for name in ("batchjobs.muster.dev", "mpijobs.kubeflow.org"):
        site.delete(CRDS.kind, name)
        eventually(lambda name=name: not site.get(CRDS.kind, name))
    site.patch(CRDS.kind, "jaxjobs.kubeflow.org", {"spec": {"names": {"shortNames": ["theirs"]}}})
    before = definitions()

    release("install", "muster", CHART, "--create-namespace", values=only("BatchJob", "JAXJob"))
    installed = definitions()
    assert installed == before | {"batchjobs.muster.dev": installed["batchjobs.muster.dev"]}
    job = site.create(batch_job())

    notes = release("upgrade", "muster", CHART, values=only("JAXJob", "ScheduledJob"))
    assert "muster release" in notes
    hooks = by_name(yaml.safe_load_all(release("get", "hooks", "muster")))
    release("uninstall", "muster", "--no-hooks")
    assert definitions() == installed
    assert site.get("BatchJob", "j") == job

    # This cluster runs no pods, so the test runs the hook's command, with the hook's permissions.
    pod(site, "ops", "its-own", "JAXJob")
    pod(site, "ops", "anothers", "BatchJob")
    [main] = hooks.pop(("Job", "muster-release"))["spec"]["template"]["spec"]["containers"]
    for body in hooks.values():
        site.create(body)
    token = site.request("POST", "ServiceAccount", "muster-release", {"spec": {}}, "token")
    config = write_kubeconfig(tmp_path / "c", site.config, user={"token": token["status"]["token"]})
    eventually(lambda: cli(*main["args"], "--kubeconfig", config).status == 0)
    assert held(site) == ["anothers"]
