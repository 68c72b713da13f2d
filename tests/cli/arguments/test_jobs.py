"""A blank or malformed argument never makes a command act on more jobs, or on other ones."""

import pytest

from muster import KubeError, ManifestError, connect
from muster.client.manifests import read_manifests
from muster.kube import kubeconfig
from tests.support.access import write_kubeconfig
from tests.support.in_process import cli
from tests.support.jobs import after, scheduled_job

EVERYTHING = ["", " ", "\t\r\n", ",", " , ", "team!=", "team != ,a!=b", "team notin ()"]


@pytest.fixture
def jobs(api, config, tmp_path, monkeypatch):
    """Two jobs in the default namespace of the default cluster, which must stay as they are."""
    default = write_kubeconfig(tmp_path / "config", config, namespace=api.namespace)
    monkeypatch.setenv("KUBECONFIG", str(default))
    before = [api.create(after(name, metadata={"labels": {"team": name}})) for name in "ab"]
    return lambda: api.list("BatchJob") == before


@pytest.mark.parametrize("command", ["delete", "suspend", "resume", "restart", "rerun"])
def test_a_selector_that_matches_everything_by_accident_is_refused(jobs, command):
    statuses = {selector: cli(command, "-l", selector).status for selector in EVERYTHING}
    assert statuses == dict.fromkeys(EVERYTHING, 2)
    assert jobs()


def test_a_selector_that_excludes_on_purpose_still_works(jobs):
    for selector in ("team!=a", " team notin (a, c) ", "team=b,!other", "team in (b,)"):
        assert cli("list", "-l", selector, "-o", "name").text == "batchjob/b\n"
    assert cli("delete", "-l", "team!=a").text == "batchjob/b deleted\n"


@pytest.mark.parametrize(
    "arguments",
    [
        ["a", "-n", ""],
        ["a", "--namespace="],
        ["a", "--context", ""],
        ["a", "--kubeconfig", ""],
        ["a", "-l", ""],
        ["-l", "team=a", "-l", "team"],
        ["a", "-n", "../default"],
        ["a", ""],
        ["a", "batchjob/"],
        ["a", "batchjob/.."],
        ["/a"],
        ["batchjob.example.org/a"],
        ["batchjob.muster.dev/elsewhere/a"],
        ["a?x=1"],
        ["%61"],
        ["\udcff"],
    ],
    ids=ascii,
)
def test_an_empty_or_odd_argument_is_bad_usage(jobs, arguments):
    assert cli("delete", *arguments).status == 2
    assert jobs()


def test_the_error_names_the_flag_that_is_empty(jobs):
    said = cli("delete", "a", "--context", "").text
    assert "--context" in said
    assert "it is empty" in said


def test_a_kind_may_be_written_as_for_kubectl(jobs):
    for kind in ("BatchJob", "batchjobs", "batchjob.muster.dev", "batchjobs.v1.muster.dev"):
        assert cli("resume", f"{kind}/a").text == "batchjob/a was not suspended\n"


def test_trigger_does_not_drop_what_stands_before_a_slash(api, jobs, monkeypatch):
    monkeypatch.setattr("muster.client.jobs.trigger.TIMEOUT_SECONDS", 0)
    api.create(scheduled_job(name="a", schedule="@yearly"))
    assert "other-team is not a kind" in cli("trigger", "other-team/a").text
    assert "batchjob/a is not a schedule" in cli("trigger", "batchjob/a").text


def test_the_python_api_refuses_the_same(jobs):
    for blank in ({"kubeconfig": ""}, {"context": ""}, {"namespace": ""}, {"namespace": ".."}):
        with pytest.raises(KubeError):
            connect(**blank)
    with connect() as cluster:
        for selector in [*EVERYTHING[1:], "\0team=a"]:
            with pytest.raises(KubeError, match="the selector"):
                cluster.jobs(selector)
        assert len(cluster.jobs()) == len(cluster.jobs("")) == 2


def test_a_pod_does_not_use_its_own_cluster_in_place_of_the_one_that_was_named(
    tmp_path, monkeypatch
):
    (tmp_path / "token").write_text("token")
    monkeypatch.setattr(kubeconfig, "SERVICE_ACCOUNT", tmp_path)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("KUBECONFIG", raising=False)
    assert kubeconfig.load().cluster.server == "https://127.0.0.1"
    with pytest.raises(KubeError, match="there is no kubeconfig"):
        kubeconfig.load(context="staging")
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "mistyped"))
    with pytest.raises(KubeError, match="there is no kubeconfig"):
        kubeconfig.load()


@pytest.mark.parametrize(
    ("field", "text"),
    [("name", ".."), ("name", "a/b"), ("namespace", ".."), ("namespace", "<fill me in>")],
)
def test_a_manifest_cannot_put_an_odd_path_into_a_url(field, text):
    with pytest.raises(ManifestError, match=f"metadata.{field} "):
        read_manifests(
            [{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "a", field: text}}]
        )
