"""The flags and variables of `muster operator`, which include all of the old operator's."""

import sys
from dataclasses import fields
from pathlib import Path
from types import SimpleNamespace

import pytest

from muster.api.settings import Settings
from muster.cli.arguments.operator_flags import Flags
from muster.cli.main import main
from muster.controller import main as operator_main
from muster.controller.options import LEASE_NAME, Election, Options
from muster.kube.lease import Timing
from tests.support.jobs import env, pytorch_job, tf_job
from tests.support.operators import VARIABLES, operator_process

KUBECONFIG = """\
current-context: a
contexts: [{name: a, context: {cluster: c}}, {name: b, context: {cluster: c, namespace: b}}]
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]
"""
NAMES = ["--" + field.name.replace("_", "-") for field in fields(Flags)]


@pytest.fixture
def muster(monkeypatch, tmp_path, capsys):
    """Runs the command up to the point where it would connect, and tells what it had by then."""
    monkeypatch.chdir(tmp_path)
    Path("config").write_text(KUBECONFIG)
    monkeypatch.setenv("KUBECONFIG", "config")
    monkeypatch.setenv("COLUMNS", "80")
    for name in VARIABLES:
        monkeypatch.delenv(name, raising=False)
    import rich  # noqa: F401 (once it is loaded, the command does not shut it out)

    def run(*flags):
        got = SimpleNamespace()

        def started(*arguments):
            got.config, got.options, got.warnings = arguments

        monkeypatch.setattr(operator_main, "run", started)
        monkeypatch.setattr(operator_main, "set_up_logs", lambda *how: setattr(got, "logs", how))
        monkeypatch.setattr(sys, "argv", ["muster", "operator", *flags])
        with pytest.raises(SystemExit) as ending:
            main()
        got.status, (got.out, got.err) = ending.value.code, capsys.readouterr()
        return got

    return run


def test_the_defaults_are_the_old_operators_but_for_its_limits(muster):
    got = muster()
    assert got.options == Options(metrics_address=(None, 8080), probe_address=(None, 8081))
    assert (got.logs, got.warnings) == (("info", True), [])
    assert muster("--leader-elect").options.election == Election(
        "1ca428e5.training-operator.kubeflow.org", None, Timing(15, 10, 2)
    )


@pytest.mark.parametrize("spelling", ["--{}={}", "--{} {}", "-{}={}", "-{} {}"])
def test_every_old_flag_works_in_every_spelling_that_go_takes(muster, spelling):
    Path("init.yaml").write_text("- {name: wait, image: i}")
    given = [
        ("kubeconfig", "config"),
        ("metrics-bind-address", "127.0.0.1:9090"),
        ("health-probe-bind-address", "[::1]:9091"),
        ("leader-election-id", "lock"),
        ("enable-scheme", "PYTORCHJOB"),
        ("enable-scheme", "tfjob"),
        ("gang-scheduler-name", "Volcano"),
        ("namespace", "team"),
        ("controller-threads", "3"),
        ("kube-api-qps", "20"),
        ("kube-api-burst", "40"),
        ("pytorch-init-container-image", "busybox"),
        ("pytorch-init-container-max-tries", "7"),
        ("pytorch-init-container-template-file", "init.yaml"),
        ("mpi-kubectl-delivery-image", "kubectl:1"),
        ("zap-log-level", "ERROR"),
        ("zap-encoder", "console"),
    ]
    unused = [
        ("webhook-server-port", "9443"),
        ("webhook-service-name", "s"),
        ("webhook-secret-name", "s"),
        ("zap-stacktrace-level", "panic"),
        ("zap-time-encoding", "iso8601"),
    ]
    line = " ".join(spelling.format(*flag) for flag in given + unused)
    got = muster("-leader-elect", *line.split(), "-zap-devel=false")
    assert got.options == Options(
        Settings(
            gang_scheduler="volcano",
            pytorch_init_image="busybox",
            pytorch_init_tries=7,
            pytorch_init_template="- {name: wait, image: i}",
            mpi_kubectl_image="kubectl:1",
        ),
        kinds=("TFJob", "PyTorchJob"),
        namespace="team",
        workers=6,
        queries_per_second=20,
        burst=40,
        metrics_address=("127.0.0.1", 9090),
        probe_address=("::1", 9091),
        election=Election("lock"),
    )
    assert got.logs == ("error", False)
    assert got.warnings == [f"--{name} has no effect" for name in [*dict(unused), "zap-devel"]]


@pytest.mark.parametrize(
    ("flags", "field", "value"),
    [
        ("--leader-elect=true", "election", Election()),
        ("-leader-elect=1", "election", Election()),
        ("--leader-elect=T", "election", Election()),
        ("--leader-elect=False", "election", None),
        ("--leader-elect --leader-elect=false", "election", None),
        ("--namespace=a --namespace=b", "namespace", "b"),
        ("--kubeconfig= --gang-scheduler-name= --namespace=", "namespace", None),
        ("--kube-api-qps=-1", "queries_per_second", None),
        ("--metrics-bind-address=0", "metrics_address", None),
        ("--health-probe-bind-address=", "probe_address", None),
        ("--resync-period=1h30m0.5s", "resync_seconds", 5400.5),
        (
            "--leader-elect --leader-election-namespace=n --leader-elect-lease-duration=1m "
            "--leader-elect-renew-deadline=40 --leader-elect-retry-period=500ms",
            "election",
            Election(LEASE_NAME, "n", Timing(60, 40, 0.5)),
        ),
    ],
)
def test_values_mean_what_they_did_in_go(muster, flags, field, value):
    got = muster(*flags.split())
    assert (got.err, getattr(got.options, field)) == ("", value)


@pytest.mark.parametrize(("zap", "level"), [("2", "debug"), ("Debug", "debug"), ("panic", "error")])
def test_zaps_levels_become_ours(muster, zap, level):
    assert muster(f"--zap-log-level={zap}").logs[0] == level


def test_the_old_variables_apply_unless_a_flag_is_given(muster, monkeypatch):
    for name, value in zip(VARIABLES, ["team", "cluster.local", "kubeflow"], strict=True):
        monkeypatch.setenv(name, value)
    got = muster()
    assert (got.options.namespace, got.options.settings.cluster_domain) == ("team", "cluster.local")
    assert got.warnings == ["MY_POD_NAMESPACE has no effect"]
    assert muster("-n", "other").options.namespace == "other"
    assert muster("--namespace=").options.namespace is None


def test_our_own_flags(muster):
    got = muster("--context=b", "--legacy-labels", "--no-capture-logs")
    assert got.options.settings == Settings(legacy_labels=True, capture_logs=False)
    assert got.config.namespace == "b"


def test_a_file_that_was_asked_for_and_changes_nothing_gets_a_warning(muster):
    Path("empty").touch()
    got = muster("--default-run-policy=empty", "--pytorch-init-container-template-file=absent")
    assert got.warnings == [
        "empty sets no default",
        "absent is empty or cannot be read; using the built-in init container",
    ]


@pytest.mark.parametrize(
    ("flag", "advice"),
    [
        ("--metrics-bind-address=8080", "give HOST:PORT"),
        ("--metrics-bind-address=:99999", "give HOST:PORT"),
        ("--namespace=a,b", "give one namespace"),
        ("--namespace=..", "give one namespace"),
        ("--leader-election-id=My Lock", "give a name in lower-case"),
        ("--resync-period=soon", "such as 15s"),
        ("--controller-threads=0", "> 0"),
        ("--kube-api-qps=fast", "fast"),
        ("--no-such-flag", "Unknown"),
    ],
)
def test_a_value_of_the_wrong_form_is_named_with_exit_status_2(muster, monkeypatch, flag, advice):
    monkeypatch.setenv("COLUMNS", "200")
    got = muster(flag)
    assert (got.status, hasattr(got, "options")) == (2, False)
    (line,) = [line for line in got.err.splitlines() if advice in line]
    assert flag.partition("=")[0] in line


@pytest.mark.parametrize(
    ("flag", "advice"),
    [
        ("--enable-scheme=sparkjob", "sparkjob is not one of tfjob, "),
        ("--log-level=loud", "loud is not one of debug, "),
        ("--zap-encoder=xml", "xml is not one of json, console"),
        ("--leader-elect-renew-deadline=20s", "must be above the renew deadline"),
        ("--context=absent", "there is no context named 'absent'"),
        ("--kubeconfig=absent", "cannot read the kubeconfig absent"),
        ("--kubeconfig=broken", "broken:2: this is not valid YAML"),
        ("--default-run-policy=absent", "absent: cannot be read"),
        ("--default-run-policy=broken", "broken:"),
        ("--pytorch-init-container-template-file=broken", "broken: "),
    ],
)
def test_a_bad_value_or_file_is_one_line_and_exit_status_2(muster, flag, advice):
    Path("broken").write_text("a: b\nc: d: e\n")
    got = muster("--leader-elect", flag)
    assert (got.status, hasattr(got, "options")) == (2, False)
    (line,) = got.err.splitlines()
    assert advice in line


@pytest.mark.parametrize("flag", ["--help", "-help"])
def test_the_help_has_each_flag_whole_and_no_empty_default(muster, flag):
    got = muster(flag)
    assert set(NAMES) <= set(got.out.split())
    assert "Run jobs only while holding a Lease." in got.out
    assert not [text for text in ("()", '""', "False") if text in got.out]


def test_the_docs_have_each_flag_and_variable():
    page = (Path(__file__).parents[3] / "docs/operator.md").read_text()
    assert [name for name in [*NAMES, *VARIABLES] if f"`{name}" not in page] == []


def test_flags_and_variables_reach_the_pods(plane, api, tmp_path):
    (tmp_path / "policy").write_text("restartScope: Group")
    flags = ["-pytorch-init-container-image", "waiter:1", "-webhook-server-port=9443"]
    flags += [f"--default-run-policy={tmp_path / 'policy'}", "--zap-encoder=console"]
    variables = {"CUSTOM_CLUSTER_DOMAIN": "corp.test", "MY_POD_NAMESPACE": "kubeflow"}
    api.create(tf_job("tf", Worker=2))
    api.create(pytorch_job("torch", Master=1, Worker=1))
    with operator_process(plane.kubeconfig, api.namespace, *flags, variables=variables) as operator:
        operator.until(lambda: len(api.list("Pod")) == 4)
        assert [line.partition(" ")[2] for line in operator.lines[:2]] == [
            "level='warning' event='--webhook-server-port has no effect'",
            "level='warning' event='MY_POD_NAMESPACE has no effect'",
        ]
    tensorflow = env(api.get("Pod", "tf-worker-0"))
    assert ".svc.corp.test:" in tensorflow["TF_CONFIG"]
    assert tensorflow["MUSTER_ATTEMPT"] == "0"
    assert api.get("Pod", "torch-worker-0")["spec"]["initContainers"][0]["image"] == "waiter:1"
