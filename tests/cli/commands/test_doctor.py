"""`muster doctor`, on a cluster of its own. The tests play the kubelet and the leader."""

import re
from copy import deepcopy

import pytest

from muster.api.labels import FINALIZER
from muster.api.supervision import UNHEARD
from muster.install.crds import crd
from muster.install.deployments import DEPLOYMENTS, LEASE_NAME, OLD_WEBHOOKS, WEBHOOKS
from muster.install.leases import lease_metadata
from muster.kinds.custom_resources import CUSTOM_RESOURCES
from muster.kube.lease import Lease, Timing
from muster.kube.resources import CRDS, LEASES, PODS
from tests.install.conftest import own_cluster, site  # noqa: F401
from tests.support.access import grant, new_token, write_kubeconfig
from tests.support.in_process import cli
from tests.support.jobs import tf_job
from tests.support.proxy import ALWAYS, proxy_for, reply
from tests.support.waiting import eventually

HOME = "muster-system"
IMAGE = "--image=example.org/muster:1"
CONTAINERS = [{"name": "main", "image": "example.org/training-operator:1"}]


@pytest.fixture
def api(site):  # noqa: F811
    site.resources |= {each.kind: each for each in (LEASES, WEBHOOKS)}
    yield site
    for resource in (LEASES, DEPLOYMENTS, PODS):
        for each in site.call(site.client.list_all(resource)):
            found = each["metadata"]
            place = resource, found["namespace"], found["name"]
            if found["namespace"] != "kube-system":
                site.call(site.client.patch(*place, {"metadata": {"finalizers": None}}))
                site.call(site.client.delete(*place, uid=found["uid"]))


def install(api, home, *flags, watched="", kinds=tuple(CUSTOM_RESOURCES)):
    """Install Muster, with ready pods and a leader. Returns that leader's Lease."""
    assert api.muster("install", IMAGE, "-n", home, *flags).status == 0
    set_ready(api, home, 2)
    identity = "muster-abc_1"
    metadata = lease_metadata(identity, watched, kinds)
    lease = Lease(api.client, home, LEASE_NAME, identity, Timing(lease=3600), metadata)
    api.call(lease.acquire())
    return lease


def set_ready(api, home, count):
    status = {"status": {"replicas": 2, "readyReplicas": count}}
    api.call(api.client.patch(DEPLOYMENTS, home, "muster", status, "status"))


def hold_a_pod(api):
    metadata = {"name": "held", "finalizers": [FINALIZER]}
    api.create({"kind": "Pod", "metadata": metadata, "spec": {"containers": CONTAINERS}})
    api.delete("Pod", "held")


def old_webhook(plural):
    rule = {"apiGroups": ["kubeflow.org"], "apiVersions": ["v1"], "operations": ["CREATE"]}
    return {
        "name": f"{plural}.example.org",
        "rules": [rule | {"resources": [plural]}],
        "clientConfig": {"service": {"namespace": "default", "name": "old"}},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }


def findings(result):
    """What is not `ok`, as `level check` and its text. The exit status must agree with it."""
    lines = re.findall(r"^(\w+) +(\S+(?: \S+)?)  +(.*)", result.text, re.MULTILINE)
    assert len(lines) >= 7, result.text
    found = {}
    for level, check, text in lines:
        if level != "ok":
            found[f"{level} {check}"] = f"{found.get(f'{level} {check}', '')} {text}".strip()
    assert result.status == any(each.startswith("problem") for each in found), result.text
    assert ("Every check passed" in result.text) == (not found)
    return found


def doctor(api, *flags):
    return findings(api.muster("doctor", *flags))


def test_a_healthy_installation_and_then_each_way_in_which_it_stops(api):
    assert "no Muster is installed" in doctor(api)["problem Operator"]
    lease = install(api, HOME)
    hold_a_pod(api)
    eventually(lambda: doctor(api) == {})

    set_ready(api, HOME, 1)
    assert doctor(api).keys() == {"warning Operator"}

    set_ready(api, HOME, 0)
    api.call(lease.release())
    found = doctor(api)
    assert found.keys() == {"problem Operator", "problem Finalizers"}
    assert re.search("0 of 2 pods ready.* has no leader", found["problem Operator"])
    assert found["problem Finalizers"].endswith("1 in default; it blocks the deletion of 1")
    assert doctor(api, "-n", "kube-system").keys() == {"problem Operator"}
    assert api.get("Pod", "held")["metadata"]["finalizers"] == [FINALIZER]


def test_each_way_in_which_supervisors_go_unheard(api):
    def trouble():
        return doctor(api).get("problem Supervisors", "")

    install(api, HOME)
    job = api.create(tf_job(Worker=1))
    message = f"the supervisor of j-worker-0 {UNHEARD} at http://example.org"
    api.patch("TFJob", "j", {"status": {"message": message}}, "status")
    assert trouble() == f"a supervisor of tfjob/j in default {UNHEARD}"
    api.delete("TFJob", job["metadata"]["name"])

    api.namespace = HOME
    for change, words in [
        ({"ports": [{"port": 8082, "targetPort": "metrics"}]}, "does not lead to the port 8082"),
        ({"selector": {"a": "b"}}, "does not select the operator's pods"),
    ]:
        api.patch("Service", "muster-supervisors", {"spec": change})
        assert words in trouble()
    api.delete("Service", "muster-supervisors")
    assert "there is no Service muster-system/muster-supervisors" in trouble()

    binding = "ClusterRoleBinding", "system:service-account-issuer-discovery"
    subjects = api.get(*binding)["subjects"]
    api.patch(*binding, {"subjects": None})
    try:
        eventually(trouble, lambda text: "may not read /openid/v1/jwks" in text)
    finally:
        api.patch(*binding, {"subjects": subjects})

    assert api.muster("install", "--arg=--supervisor-bind-address=0").status == 0
    assert "run unsupervised" in doctor(api)["warning Supervisors"]


def test_missing_permissions_and_an_old_crd_and_the_chosen_kinds(api):
    kinds = ("TFJob", "BatchJob")
    install(api, HOME, f"--kinds={','.join(kinds)}", kinds=kinds)
    rules = api.get("ClusterRole", "muster")["rules"]
    for rule in rules:
        if "pods" in rule["resources"]:
            rule["verbs"].remove("patch")
    kept = [rule for rule in rules if "podgroups" not in rule["resources"]]
    api.patch("ClusterRole", "muster", {"rules": kept})
    for name in ("TFJob", "JAXJob"):
        versions = deepcopy(crd(CUSTOM_RESOURCES[name])["spec"]["versions"])
        status = versions[0]["schema"]["openAPIV3Schema"]["properties"]["status"]
        del status["properties"]["failures"]["items"]["properties"]["logTail"]
        api.patch(CRDS.kind, f"{name.lower()}s.kubeflow.org", {"spec": {"versions": versions}})

    lacking = f"the service account {HOME}/muster may not patch pods; patch services"
    found = eventually(lambda: doctor(api), lambda it: it.get("problem Permissions") == lacking)
    assert found.keys() == {"problem Permissions", "problem CRDs"}
    assert found["problem CRDs"].startswith("TFJob: older than Muster")

    # The leader is of another release, whose needs this command does not know.
    about = lease_metadata("muster-abc_1", "", kinds)["annotations"]
    later = {key: re.sub(r'"version":"', r"\g<0>9", text) for key, text in about.items()}
    api.call(api.client.patch(LEASES, HOME, LEASE_NAME, {"metadata": {"annotations": later}}))
    assert doctor(api).keys() == {"warning Permissions", "unknown CRDs"}
    assert api.muster("install", "--kinds=all").status == 0


def test_a_rival_is_a_problem_only_for_the_kinds_that_it_shares(api):
    def run_only(kind, replicas=1):
        container = CONTAINERS[0] | {"args": [f"--enable-scheme={kind}"]}
        spec = {"replicas": replicas, "template": {"spec": {"containers": [container]}}}
        api.patch("Deployment", "old", {"spec": spec})

    install(api, HOME, "--kinds=TFJob", kinds=["TFJob"])
    template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": CONTAINERS}}
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": template}
    api.create({"kind": "Deployment", "metadata": {"name": "old"}, "spec": spec})
    api.create({"kind": WEBHOOKS.kind, "metadata": {"name": OLD_WEBHOOKS}})
    fight = doctor(api)["problem Other operators"]
    assert fight.endswith("(Deployment default/old) both run tfjob in every namespace")

    run_only("pytorchjob")
    eventually(lambda: doctor(api) == {})
    run_only("tfjob", replicas=0)
    assert "has no operator behind it" in doctor(api)["problem Other operators"]
    api.delete(WEBHOOKS.kind, OLD_WEBHOOKS)


def test_an_operator_with_other_kinds_must_not_share_the_lease_or_keep_our_webhooks(api):
    lease = install(api, "default", "--kinds=TFJob", kinds=["TFJob"])
    container = CONTAINERS[0] | {"args": ["-leader-elect", "--enable-scheme=jaxjob"]}
    template = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [container]}}
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": template}
    api.create({"kind": "Deployment", "metadata": {"name": "old"}, "spec": spec})
    served, unserved = map(old_webhook, ["jaxjobs", "tfjobs"])
    metadata = {"name": OLD_WEBHOOKS}
    api.create({"kind": WEBHOOKS.kind, "metadata": metadata, "webhooks": [served, unserved]})
    api.call(lease.release())
    api.delete(LEASES.kind, LEASE_NAME)
    api.call(Lease(api.client, "default", LEASE_NAME, "old-abc_1", Timing(lease=3600)).acquire())

    refused, found = api.muster("install", "--dry-run"), doctor(api)
    assert refused.status == 1
    for text in (refused.text, found["problem Other operators"]):
        assert "have the same Lease" in text
        assert re.findall(r"does not serve its webhook (\S+),", text) == [unserved["name"]]
    assert "is held by old-abc_1" in found["warning Operator"]

    api.patch(WEBHOOKS.kind, OLD_WEBHOOKS, {"webhooks": [served]})
    mended = api.muster("install", "--arg=--leader-election-id=own", "--replace-training-operator")
    assert mended.status == 0
    assert "default/old) is not replaced, because Muster runs none of its jobs" in mended.text
    assert "has never had a leader" in doctor(api)["problem Operator"]
    about = lease_metadata("muster-abc_1", "", ["TFJob"])
    api.call(Lease(api.client, "default", "own", "muster-abc_1", Timing(3600), about).acquire())
    eventually(lambda: doctor(api) == {})
    api.delete(WEBHOOKS.kind, OLD_WEBHOOKS)


def test_a_stopped_installation_is_not_credited_with_anothers_leader(api):
    flag, kinds = "--kinds=BatchJob", ["BatchJob"]
    api.call(install(api, HOME, flag, "--replicas=0", kinds=kinds).release())
    install(api, "kube-public", flag, "--single-namespace", watched="kube-public", kinds=kinds)
    hold_a_pod(api)

    found = doctor(api)
    assert "muster-system/muster) has no leader" in found["problem Operator"]
    assert found.keys() == {"problem Operator", "problem Finalizers"}


def test_one_namespace_as_its_admin_and_as_a_user_with_few_rights(api, tmp_path):
    def as_user(name, rights):
        token, user = new_token(api, name)
        grant(api, user, rights)
        config = write_kubeconfig(tmp_path / name, api.config, user={"token": token})
        return lambda: findings(cli("doctor", "--kubeconfig", config))

    lease = install(api, "default", "--single-namespace", watched="default")
    hold_a_pod(api)
    eventually(lambda: doctor(api) == {})
    assert "namespace kube-system" in doctor(api, "-n", "kube-system")["problem Operator"]

    jobs = dict.fromkeys(["pods", "tfjobs.kubeflow.org"], "list get")
    more = dict.fromkeys(["deployments.apps", "leases.coordination.k8s.io"], "list get")
    reviews = {"localsubjectaccessreviews.authorization.k8s.io": "create"}
    user, admin = as_user("user", jobs), as_user("admin", jobs | more | reviews)
    hidden = {"unknown CRDs", "unknown Other operators", "unknown Supervisors"}
    assert admin().keys() == hidden

    api.call(lease.release())
    assert admin().keys() == hidden | {"problem Operator", "problem Finalizers"}
    assert user().keys() == hidden - {"unknown Supervisors"} | {
        "unknown Operator",
        "unknown Permissions",
        "unknown Finalizers",
    }


def test_an_old_kubernetes_is_a_problem_and_nothing_is_written(api, own_cluster, tmp_path):  # noqa: F811
    install(api, HOME)
    proxying = proxy_for(own_cluster)
    proxy = api.call(proxying.__aenter__())
    old = reply('{"gitVersion": "v1.29.9-gke.1"}')
    proxy.inject("get", old, ALWAYS, when=lambda each: each.path == "/version")
    result = cli("doctor", "--kubeconfig", write_kubeconfig(tmp_path / "config", proxy.config))
    api.call(proxying.__aexit__(None, None, None))

    assert findings(result)["problem Kubernetes"] == "v1.29.9-gke.1 is too old for Muster"
    assert "-> upgrade it to 1.30 or later" in result.text
    writes = [each for each in proxy.exchanges if each.verb not in ("get", "list")]
    assert {each.path.split("/")[2] for each in writes} == {"authorization.k8s.io"}
