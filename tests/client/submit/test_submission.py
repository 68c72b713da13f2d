"""The API server checks everything before anything is changed."""

import pytest

from muster import KubeError, ManifestError, connect
from muster.kube.errors import UnreachableError
from muster.kube.resources import CONFIG_MAPS, CRDS, JOBS, PERSISTENT_VOLUME_CLAIMS
from tests.support.access import grant, new_token, write_kubeconfig
from tests.support.command import write
from tests.support.in_process import cli
from tests.support.jobs import after, kubernetes_job, scheduled_job, tf_job
from tests.support.waiting import eventually


def plain(kind, name, metadata=None, **fields):
    return {
        "apiVersion": "v1",
        "kind": kind,
        "metadata": {"name": name, **(metadata or {})},
    } | fields


def settings(value, **metadata):
    return plain("ConfigMap", "settings", metadata, data={"rate": value})


def claim(name, **spec):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}} | spec
    return plain("PersistentVolumeClaim", name, spec=spec)


def definition(group):
    spec = {"type": "object", "properties": {"size": {"type": "integer", "maximum": 9}}}
    schema = {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema}
    names = {"kind": "Dataset", "plural": "datasets"}
    spec = {"group": group, "scope": "Namespaced", "names": names, "versions": [version]}
    return plain(CRDS.kind, f"datasets.{group}", apiVersion=CRDS.api_version, spec=spec)


@pytest.fixture
def cluster(api, plane):
    """It has a ConfigMap that a running job might be using."""
    api.resources |= {each.kind: each for each in (CONFIG_MAPS, CRDS, PERSISTENT_VOLUME_CLAIMS)}
    api.create(settings("old"))
    with connect(plane.kubeconfig, namespace=api.namespace) as connected:
        yield connected


def is_untouched(api):
    return api.get("ConfigMap", "settings")["data"] == {"rate": "old"} and not api.list("BatchJob")


REFUSED = {
    "a ConfigMap": plain("ConfigMap", "second", data={"not a key": "1"}),
    "a Secret": plain("Secret", "second", type="kubernetes.io/tls"),
    "a claim": claim("second", accessModes=[]),
    "a Namespace": plain("Namespace", "not.a.namespace"),
    "a kind that the cluster lacks": plain("Thing", "second", apiVersion="example.org/v1"),
    "a namespace that the cluster lacks": plain("ConfigMap", "second", {"namespace": "absent"}),
}


@pytest.mark.parametrize("wrong", REFUSED.values(), ids=REFUSED)
def test_nothing_is_changed_if_a_later_object_is_refused(api, cluster, wrong):
    with pytest.raises((ManifestError, KubeError), match=wrong["metadata"]["name"]):
        cluster.submit_all(settings("new"), wrong, after("train"))
    assert is_untouched(api)


def test_every_refusal_is_reported_at_once(cluster):
    with pytest.raises(ManifestError) as refusal:
        cluster.submit_all(REFUSED["a ConfigMap"], REFUSED["a claim"], after("train"))
    assert len(refusal.value.errors) == 2


@pytest.mark.parametrize("make", [lambda **where: settings("new", **where), None])
def test_an_object_may_not_come_twice_with_and_without_its_namespace(api, cluster, make):
    make = make or (lambda **where: after("train", metadata=where))
    with pytest.raises(ManifestError, match="is also the name of"):
        cluster.submit_all(make(), make(namespace=api.namespace))
    assert is_untouched(api)


def test_a_namespace_and_a_crd_wait_for_the_check_too(api, cluster):
    api.create(tf_job("taken", Worker=1))
    relabelled = plain("Namespace", api.namespace, {"labels": {"team": "other"}})
    crd = definition(f"{api.namespace}.example.org")

    with pytest.raises(KubeError, match="already exists"):
        cluster.submit_all(relabelled, crd, tf_job("taken", Worker=1))

    assert "team" not in api.get("Namespace", api.namespace)["metadata"]["labels"]
    assert api.get(CRDS.kind, crd["metadata"]["name"]) is None


def test_objects_are_validated_before_their_new_namespace_is_created(api, cluster):
    new = {"namespace": f"{api.namespace}-new"}
    files = [settings("new"), after("train", metadata=new), plain("Namespace", new["namespace"])]

    with pytest.raises(ManifestError, match="not a key"):
        cluster.submit_all(*files, plain("ConfigMap", "second", new, data={"not a key": "1"}))
    assert is_untouched(api)
    assert api.get("Namespace", new["namespace"]) is None

    [job] = cluster.submit_all(*files, settings("new", **new))
    assert job.read().metadata.namespace == new["namespace"]


def test_a_new_crd_is_created_to_check_its_objects_and_the_error_says_so(api, cluster):
    group = f"{api.namespace}.example.org"

    def dataset(size):
        return plain("Dataset", "d", apiVersion=f"{group}/v1", spec={"size": size})

    with pytest.raises(ManifestError) as refusal:
        cluster.submit_all(settings("new"), definition(group), dataset(10), after("train"))

    wrong, created = refusal.value.errors
    assert "spec.size" in wrong
    assert created.endswith(f"datasets.{group} was created before this error")
    assert is_untouched(api)
    assert cluster.submit_all(definition(group), dataset(9), after("train"))


def test_a_pod_may_use_a_service_account_from_the_same_files(api, cluster):
    spec = {"serviceAccountName": "viewer", "containers": [{"name": "a", "image": "a"}]}
    cluster.submit_all(plain("ServiceAccount", "viewer"), plain("Pod", "board", spec=spec))
    assert api.get("Pod", "board")


def test_a_claim_that_is_being_deleted_is_refused(api, cluster):
    api.create(claim("data") | {"metadata": {"name": "data", "finalizers": ["example.org/hold"]}})
    api.delete("PersistentVolumeClaim", "data")
    with pytest.raises(KubeError, match="data: it is being deleted"):
        cluster.submit_all(settings("new"), claim("data"), after("train"))
    assert is_untouched(api)


def test_a_write_that_fails_after_the_check_lists_what_was_written(api, cluster):
    quota = {"hard": {"persistentvolumeclaims": "1"}}
    api.create(plain("ResourceQuota", "team", spec=quota))
    eventually(lambda: api.get("ResourceQuota", "team")["status"].get("used"))

    with pytest.raises(KubeError) as refusal:
        cluster.submit_all(settings("new"), claim("first"), claim("second"), after("train"))

    refused, written = str(refusal.value).splitlines()
    assert "exceeded quota" in refused
    assert written.endswith("PersistentVolumeClaim first was created before this error")
    assert is_untouched(api)


def test_a_connection_that_is_lost_midway_lists_what_was_written(cluster, monkeypatch):
    transport = cluster._client.transport
    request = transport.request

    async def cut_at_the_job(method, path, query=None, *rest):
        if method == "POST" and "dryRun" not in query:
            raise UnreachableError("cannot reach the cluster")
        return await request(method, path, query, *rest)

    cluster.submit_all(same := plain("ConfigMap", "same"))
    monkeypatch.setattr(transport, "request", cut_at_the_job)
    with pytest.raises(UnreachableError) as refusal:
        cluster.submit_all(same, settings("new"), after("train"))

    assert [line.partition(": ")[2] for line in str(refusal.value).splitlines()[1:]] == [
        "ConfigMap settings was changed before this error",
        "BatchJob train may or may not have been written",
    ]


@pytest.mark.parametrize("command", ["delete", "suspend"])
def test_no_job_is_acted_on_if_another_name_is_wrong_or_forbidden(api, config, tmp_path, command):
    before = [api.create(after("mine")), api.create(scheduled_job(name="theirs"))]
    token, user = new_token(api, "limited")
    rights = {"batchjobs.muster.dev": "get list patch delete", "scheduledjobs.muster.dev": "get"}
    grant(api, user, rights)
    limited = write_kubeconfig(tmp_path / "config", config, user={"token": token})

    for other, words in (("absent", "there is no absent"), ("theirs", "nothing was changed")):
        said = cli(command, "mine", other, "--kubeconfig", limited, "-n", api.namespace)
        assert (said.status, words in said.text) == (1, True)
        assert [*api.list("BatchJob"), *api.list("ScheduledJob")] == before


def test_follow_does_not_report_success_for_a_job_that_it_cannot_follow(api, plane, tmp_path):
    file = write(tmp_path / "job.yaml", kubernetes_job("export"))
    said = cli("submit", "--follow", file, "--kubeconfig", plane.kubeconfig, "-n", api.namespace)
    assert (said.status, "--follow cannot report its result" in said.text) == (2, True)
    assert api.call(api.client.list_all(JOBS, api.namespace)) == []
