"""An installation with some of the kinds leaves the others to their own operator."""

import json

import pytest

from muster.api.labels import FINALIZER
from muster.api.settings import Settings
from muster.controller.resources import owned_resources
from muster.install import rbac, steps
from muster.install.deployments import WEBHOOKS
from muster.install.kind_choice import EVERY_KIND, kinds_in
from muster.install.objects import OPERATOR
from muster.kinds.registry import KINDS
from muster.kube.resources import CRDS
from tests.install.test_moving import set_up_old_operator
from tests.install.test_upgrade import NEW, OLD, cluster_rights, container, held, install, pod
from tests.support.in_process import cli
from tests.support.jobs import batch_job, jax_job
from tests.support.world import name_of

OURS = "--kinds=ScheduledJob,batchjobs"


def versions_of_crds(site):
    return {name_of(each): each["metadata"]["resourceVersion"] for each in site.list(CRDS.kind)}


def granted(site):
    rules = site.get("ClusterRole", "muster")["rules"]
    return {resource for rule in rules for resource in rule["resources"]}


@pytest.mark.parametrize("scope", [[], ["--single-namespace", "-n", "team"]])
def test_nothing_that_is_installed_names_another_kind(scope):
    printed = cli("manifests", OLD, "--kinds=JAXJob", *scope, "-o", "json").text
    definition, *rest = json.loads(printed)["items"]

    assert name_of(definition) == "jaxjobs.kubeflow.org"
    text = json.dumps(rest)
    assert [kind.name for kind in EVERY_KIND if kind.plural in text] == ["JAXJob"]
    assert [each for each in ("pods/exec", "rolebindings", "autoscalers") if each in text] == []


@pytest.mark.parametrize("kind", EVERY_KIND, ids=lambda kind: kind.name)
def test_one_kind_alone_may_watch_and_create_all_that_it_owns(kind):
    rules = [rule for permission in rbac.in_namespaces([kind]) for rule in permission.rules()]
    allowed = {(name, verb) for r in rules for name in r["resources"] for verb in r["verbs"]}
    owned = owned_resources(kind, Settings(gang_scheduler="volcano"))
    assert allowed >= {(each.plural, verb) for each in owned for verb in ("watch", "create")}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--kinds=tfjb"], "tfjb is not a kind; did you mean TFJob?"),
        (["--init-image-registry=https://mirror"], "give a host, and a path"),
        (["--kinds="], "an empty name is not a kind; give all, or some of TFJob, "),
        (["--kinds=TFJob", "--arg=--enable-scheme=mpijob"], "mpijob is not one of tfjob"),
    ],
)
def test_a_wrong_choice_is_refused(flags, words):
    said = cli("manifests", *flags)
    assert (said.status, words in said.text) == (2, True)


def test_the_kinds_are_read_from_flags_in_any_spelling():
    assert kinds_in(["--kinds=TFJob", "-kinds", "batchjobs, LaterJob"]) == (KINDS["BatchJob"],)
    assert kinds_in(["--kinds=$(KINDS)"]) == kinds_in(["--dependency-kinds=x"]) == EVERY_KIND


def test_it_shares_a_cluster_with_training_operator_through_upgrades(site):
    site.resources[WEBHOOKS.kind] = WEBHOOKS
    set_up_old_operator(site)
    theirs = {name: at for name, at in versions_of_crds(site).items() if "kubeflow" in name}
    try:
        assert "--kinds" in site.muster("install", OLD, "--kinds=BatchJob,JAXJob").text
        install(site, OLD, OURS)
        for upgrade in ([NEW], ["--crds"]):
            assert "kubeflow" not in install(site, *upgrade)

        assert container(site, "muster-system")["args"][5:] == ["--kinds=BatchJob,ScheduledJob"]
        assert theirs.items() <= versions_of_crds(site).items()
        assert site.get("Deployment", "training-operator")["spec"]["replicas"] == 1
    finally:
        for kind in ("Deployment", "Pod", WEBHOOKS.kind):
            for each in site.list(kind):
                site.delete(kind, name_of(each))


def test_a_deleted_deployment_does_not_come_back_with_more_kinds(site):
    install(site, OLD, OURS)
    site.namespace = "muster-system"
    site.delete("Deployment", "muster")

    install(site, NEW)
    assert "tfjobs" not in granted(site)
    site.muster("uninstall")
    assert cluster_rights(site) == []


def test_a_kind_that_is_taken_away_is_released_once_the_old_pods_have_stopped(site, monkeypatch):
    install(site, OLD, "--kinds=JAXJob,BatchJob,ScheduledJob", "--arg=--enable-scheme=jaxjob")
    install(site, "--kinds=JAXJob,BatchJob,ScheduledJob")
    pod(site, "default", "kept", "BatchJob")
    pod(site, "default", "handed-over", "JAXJob")
    scheduled = {"finalizers": [FINALIZER]}
    site.create(batch_job("kept", metadata=scheduled))
    site.create(jax_job("handed-over", Worker=1, metadata=scheduled))

    said = install(site, OURS, "--replicas=0")

    assert "Muster will no longer run JAXJob default/handed-over." in said
    assert held(site) == ["kept"]
    assert site.get("BatchJob", "kept")["metadata"]["finalizers"] == [FINALIZER]
    assert "finalizers" not in site.get("JAXJob", "handed-over")["metadata"]
    assert "jaxjobs" not in granted(site)

    site.namespace = "muster-system"
    site.create({"kind": "ServiceAccount", "metadata": {"name": "default"}})
    spec = {"containers": [container(site, "muster-system") | {"volumeMounts": []}]}
    spec["securityContext"] = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    site.create({"kind": "Pod", "metadata": {"name": "old", "labels": OPERATOR}, "spec": spec})
    monkeypatch.setattr(steps, "TIMEOUT_SECONDS", 0)
    said = site.muster("install", "--kinds=ScheduledJob").text
    site.delete("Pod", "old")
    assert "muster-system/old has not stopped; run `muster release` when it has" in said
    assert held(site) == ["kept"]
    site.muster("release")
    assert held(site) == []
