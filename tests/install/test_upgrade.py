"""An upgrade keeps every choice that it is not told to change."""

import re
import shlex
import subprocess

import pytest
import yaml

from muster.api.labels import FINALIZER
from muster.install import install_steps
from muster.install.deployments import DEPLOYMENTS
from tests.support.command import ROOT
from tests.support.helm import helm_program
from tests.support.world import name_of

OLD, NEW = "--image=example.org/muster:1", "--image=example.org/muster:2"
TEAM = ["-n", "team", "--single-namespace"]


@pytest.fixture(autouse=True)
def without_crds(monkeypatch):
    """The cluster has them, and checking them again would take most of each test's time."""

    async def none(*_):
        return []

    monkeypatch.setattr(install_steps, "definitions", none)


def install(site, *flags):
    said = site.muster("install", *flags)
    assert said.status == 0, said.text
    return said.text


def operators(site):
    found = site.call(site.client.list_all(DEPLOYMENTS))
    return {each["metadata"]["namespace"]: each["spec"] for each in found}


def container(site, namespace):
    return operators(site)[namespace]["template"]["spec"]["containers"][0]


def cluster_rights(site):
    found = [*site.list("ClusterRole"), *site.list("ClusterRoleBinding")]
    return [name for name in map(name_of, found) if name.startswith("muster")]


def pod(site, namespace, name, kind):
    """One that holds our finalizer."""
    owner = {"apiVersion": "v1", "kind": kind, "name": name, "uid": name, "controller": True}
    metadata = {"name": name, "finalizers": [FINALIZER], "ownerReferences": [owner]}
    body = {"metadata": metadata, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    site.namespace = namespace
    if not site.get("ServiceAccount", "default"):
        site.create({"kind": "ServiceAccount", "metadata": {"name": "default"}})
    site.create({"kind": "Pod", **body})


def held(site):
    pods = site.call(site.client.list_all(site.resources["Pod"]))
    return sorted(name_of(each) for each in pods if each["metadata"].get("finalizers"))


@pytest.mark.parametrize("where", [[], ["-n", "team"]], ids=["without -n", "with -n"])
def test_an_upgrade_changes_only_what_it_is_told_to_and_says_so(site, where):
    install(site, OLD, *TEAM, "--replicas=3", "--monitoring", "--arg=--no-capture-logs")
    expected = operators(site)
    expected["team"]["template"]["spec"]["containers"][0]["image"] = "example.org/muster:2"

    said = install(site, NEW, *where)

    assert operators(site) == expected
    assert cluster_rights(site) == []
    assert [line.strip() for line in said.splitlines() if not line.startswith("keep")][:2] == [
        "change    Deployment team/muster",
        'spec.template.spec.containers[0].image changes from "example.org/muster:1" '
        'to "example.org/muster:2"',
    ]
    assert "keep      ServiceMonitor team/muster" in said


def test_each_choice_can_be_undone(site):
    install(site, OLD, "-n", "team")
    defaults = operators(site)
    install(site, *TEAM, "--replicas=3", "--monitoring", "--arg=--no-capture-logs")

    undo = ["--no-single-namespace", "--no-monitoring", "--remove-arg=--no-capture-logs"]
    install(site, *undo, "--replicas=2")

    assert operators(site) == defaults
    site.namespace = "team"
    assert (site.list("ServiceMonitor"), site.get("Role", "muster")) == ([], None)


def test_narrowing_removes_the_permissions_in_the_cluster_and_warns(site):
    install(site, OLD, "-n", "team")
    assert site.muster("install", "--single-namespace").status == 2

    assert "run `muster release`" in install(site, *TEAM)
    assert cluster_rights(site) == []


def test_flags_are_replaced_one_by_one(site):
    def after(*flags):
        install(site, OLD, *flags)
        return " ".join(container(site, "muster-system")["args"][5:])

    first = "--no-capture-logs --zap-log-level debug --enable-scheme=tfjob"
    assert after(*(f"--arg={each}" for each in first.split())) == first
    assert after("--arg=--no-capture-logs") == first
    assert after("--arg=--log-level=error", "--arg=--enable-scheme=mxjob") == (
        "--no-capture-logs --enable-scheme=tfjob --log-level=error --enable-scheme=mxjob"
    )
    assert after("--remove-arg=--enable-scheme=TFJob", "--remove-arg=--log-level") == (
        "--no-capture-logs --enable-scheme=mxjob"
    )
    assert after("--arg=--capture-logs", "--remove-arg=--enable-scheme") == "--capture-logs"
    assert site.muster("install", "--remove-arg=--legacy-labels").status == 2


def test_the_first_releases_image_gets_no_flag_that_it_would_refuse(site):
    install(site, OLD)
    site.namespace, shipped = "muster-system", container(site, "muster-system")["args"]
    first = [each for each in shipped if not each.startswith("--supervisor-")]
    edit = {"spec": {"template": {"spec": {"containers": [{"name": "muster", "args": first}]}}}}
    site.call(site.client.patch(DEPLOYMENTS, site.namespace, "muster", edit, "", "strategic-merge"))

    assert "jobs will run unsupervised" in install(site, "--replicas=3")
    assert container(site, "muster-system")["args"] == first != shipped
    assert "unsupervised" not in install(site, NEW)
    assert container(site, "muster-system")["args"] == shipped


def test_what_was_set_by_hand_stays(site):
    install(site, OLD)
    site.namespace = "muster-system"
    main = {
        "name": "muster",
        "args": ["operator", "--leader-elect", "--namespace=", "--log-level", "$(LEVEL)"],
        "env": [{"name": "LEVEL", "value": "debug"}],
        "resources": {"requests": {"cpu": None, "memory": "2Gi"}},
        "livenessProbe": {"failureThreshold": 60},
    }
    spec = {
        "containers": [main],
        "tolerations": [{"operator": "Exists"}],
        "volumes": [{"name": "secrets", "secret": {"secretName": "ours"}}],
    }
    edit = {"spec": {"replicas": 1, "template": {"spec": spec}}}
    site.call(site.client.patch(DEPLOYMENTS, site.namespace, "muster", edit, "", "strategic-merge"))
    site.patch("PodDisruptionBudget", "muster", {"spec": {"maxUnavailable": 2}})
    edited = operators(site)

    for _ in range(2):
        said = install(site)
        assert "change " not in said
        assert "spec.maxUnavailable stays 2; the default is 1" in said
        assert operators(site) == edited
    install(site, NEW, "--replicas=2")
    assert operators(site)["muster-system"]["replicas"] == 2
    assert container(site, "muster-system")["livenessProbe"]["failureThreshold"] == 60


def test_a_deleted_deployment_does_not_come_back_with_wider_permissions(site):
    install(site, OLD, *TEAM)
    site.namespace = "team"
    site.delete("Deployment", "muster")

    install(site, NEW, "-n", "team")
    assert cluster_rights(site) == []


def test_with_several_installations_an_upgrade_must_name_one(site):
    install(site, OLD, *TEAM)
    install(site, OLD, "-n", "other", "--single-namespace")
    assert "installed in other and team; pass -n" in site.muster("install", NEW).text


def test_an_empty_image_is_not_taken_for_the_current_one(site):
    assert site.muster("install", "--image=").status == 2


def test_nothing_is_installed_if_an_object_for_a_new_namespace_is_invalid(site):
    said = site.muster("install", OLD, "-n", "new", f"--replicas={2**31}")
    assert (said.status, site.get("Namespace", "new"), cluster_rights(site)) == (1, None, [])


def test_removing_one_installation_leaves_the_pods_of_another(site):
    install(site, OLD, "--arg=--enable-scheme=tfjob")
    install(site, OLD, *TEAM, "--arg=--enable-scheme=batchjob")
    pod(site, "team", "batch", "BatchJob")
    pod(site, "team", "tensorflow", "TFJob")
    pod(site, "team", "abandoned", "JAXJob")

    assert "leave     1 pods and jobs that Muster (Deployment team/" in site.muster("release").text
    assert held(site) == ["batch", "tensorflow"]
    site.muster("uninstall", "-n", "team")
    assert held(site) == ["tensorflow"]
    site.muster("uninstall")
    assert held(site) == []


def test_the_manuals_helm_command_keeps_earlier_values(site, own_cluster, tmp_path):
    def helm(*arguments):
        command = [helm_program(), *arguments, "--kubeconfig", own_cluster.kubeconfig]
        return subprocess.check_output(command, cwd=ROOT, env={"HOME": tmp_path}, text=True)

    [line] = re.findall(r"`helm (upgrade --install .*?)`", (ROOT / "docs/install.md").read_text())
    upgrade = [*shlex.split(line.replace("muster-system", "helms")), "--skip-crds"]
    helm(*upgrade, "--set=singleNamespace=true,args={--enable-scheme=batchjob}")
    try:
        helm(*upgrade, "--set=image=example.org/muster:2")
        assert container(site, "helms")["args"][2:] == [
            "--namespace=helms",
            "--supervisor-bind-address=:8082",
            "--supervisor-url=http://muster-supervisors.helms.svc:8082",
            "--enable-scheme=batchjob",
        ]
        assert cluster_rights(site) == []
        assert "belongs to the Helm release muster" in site.muster("install", NEW).text
        hooks = yaml.safe_load_all(helm("get", "hooks", "muster", "-n", "helms"))
    finally:
        helm("uninstall", "muster", "-n", "helms", "--no-hooks")

    [job] = [each for each in hooks if each and each["kind"] == "Job"]
    pod(site, "helms", "its-own", "BatchJob")
    pod(site, "helms", "anothers", "TFJob")
    assert site.muster(*job["spec"]["template"]["spec"]["containers"][0]["args"]).status == 0
    assert held(site) == ["anothers"]
    site.muster("release")
