import io
import json
from pathlib import Path

import pytest
import yaml
from cyclopts import App, CycloptsError

from muster.cli.commands import convert, install, render, validate
from muster.cli.errors import UsageError
from muster.cli.output.manifests import print_objects
from muster.client.manifests import ManifestError
from muster.kinds.custom_resources import CUSTOM_RESOURCES
from tests.client.manifests.samples import JOB, OTHER, SCHEDULE
from tests.support.jobs import role, tf_job


@pytest.fixture
def muster(tmp_path, monkeypatch, capsys):
    """Run a command line, in a folder where job.yaml holds `given`."""
    monkeypatch.chdir(tmp_path)
    app = App(result_action="return_none", exit_on_error=False)
    for command in (validate.validate, render.render, convert.convert, install.manifests):
        app.command(command)

    def muster(line, given=JOB):
        Path("job.yaml").write_text(given, "utf-8")
        with Path("job.yaml").open() as piped:
            monkeypatch.setattr("sys.stdin", piped)
            app(line.split())
        return capsys.readouterr()

    return muster


def test_validate_names_each_object(muster):
    assert muster("validate job.yaml", f"{JOB}---\n{OTHER}").out.splitlines() == [
        "job.yaml:1: TFJob mnist is valid",
        "job.yaml:16: Note note is not a job that Muster runs, and was not checked in full",
    ]


def test_one_error_means_that_nothing_is_printed(muster, capsys):
    with pytest.raises(ManifestError, match="did you mean replicas"):
        muster("render job.yaml", f"{OTHER}---\n{JOB.replace('replicas', 'replica')}")
    assert capsys.readouterr().out == ""


def test_control_characters_do_not_reach_the_terminal(muster):
    odd = OTHER.replace("name: note", r'name: "\e[2J\x9b"')
    for line in ("validate -", "convert -", "convert - -o json"):
        assert not {"\x1b", "\x9b"} & set(muster(line, odd).out)


def test_render_prints_the_same_objects_in_yaml_and_json(muster):
    as_yaml = muster("render - -n research").out
    as_json = json.loads(muster("render job.yaml -n research -o json").out)

    objects = list(yaml.safe_load_all(as_yaml))
    assert as_json == {"apiVersion": "v1", "kind": "List", "items": objects}
    assert sorted(each["kind"] for each in objects) == ["Pod", "Pod", "Service", "Service"]
    assert "mnist-worker-1.research.svc:2222" in as_yaml
    assert "&" not in as_yaml


def test_render_shows_a_supervised_pod_as_an_installation_makes_it(muster):
    job = json.dumps(tf_job(Worker=role(command=["train"]), supervise=True))
    made = {each["kind"]: each for each in yaml.safe_load_all(muster("render -", job).out)}
    command = made["Pod"]["spec"]["containers"][0]["command"]
    assert "--url=http://muster-supervisors.muster-system.svc:8082" in command
    assert command[-2:] == ["--", "train"]
    assert Path(command[1]).name in made["ConfigMap"]["data"]


def test_render_refuses_a_namespace_that_the_job_contradicts(muster):
    placed = JOB.replace("metadata:", "metadata:\n  namespace: a")
    with pytest.raises(ManifestError, match=r"job.yaml:4: metadata.namespace is a, not b"):
        muster("render job.yaml -n b", placed)


def test_objects_are_printed_as_utf_8_in_any_locale(monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr("sys.stdout", out := io.TextIOWrapper(io.BytesIO(), "ascii"))
        print_objects([{"note": "café"}], "yaml")
    assert out.detach().getvalue().decode() == "note: café\n"


def test_render_says_when_it_has_nothing_to_print(muster):
    assert "would create nothing" in muster("render job.yaml", OTHER).err


def test_render_refuses_what_cannot_name_a_namespace(muster):
    with pytest.raises(CycloptsError, match="give one namespace"):
        muster("render job.yaml -n My_Team")


@pytest.mark.parametrize(
    ("dependency", "hint"),
    [
        ("{name: mnsit}", "did you mean mnist?"),
        ("{name: mnist, kind: TfJob}", "did you mean the TFJob of that name?"),
        ("{name: mnist}", ""),
        ("{name: ingest}", ""),
        ("{name: mnist, cluster: eu}", ""),
    ],
)
def test_validate_warns_of_a_dependency_that_nearly_names_a_job(muster, dependency, hint):
    later = JOB.replace("mnist", "later") + f"  runPolicy: {{runAfter: [{dependency}]}}\n"
    told = muster("validate job.yaml", f"{JOB}---\n{later}").err
    assert told.strip().rpartition("; ")[2] == hint


def test_convert_takes_a_cron_job_of_the_beta_version(muster):
    cron_job = yaml.safe_load(SCHEDULE) | {"apiVersion": "batch/v1beta1", "kind": "CronJob"}
    cron_job["spec"]["jobTemplate"] = {"spec": cron_job["spec"].pop("jobTemplates")[0]["spec"]}
    converted = yaml.safe_load(muster("convert job.yaml", json.dumps(cron_job)).out)
    assert converted == cron_job | {"apiVersion": "muster.dev/v1", "kind": "ScheduledJob"}


@pytest.mark.parametrize(
    "flag", ["--enable-scheme=tfjb", "--log-level=loud", "--leader-elect-renew-deadline=1h"]
)
def test_manifests_refuses_a_flag_that_would_stop_the_operator(muster, flag):
    with pytest.raises(UsageError):
        muster(f"manifests --arg={flag}")


def test_the_files_that_flags_name_need_not_be_on_this_machine(muster):
    flags = "--arg=--default-run-policy=absent --arg=--remote-cluster=eu=absent"
    assert muster(f"manifests --crds {flags} -o json").out


def test_convert_prints_a_job_that_needs_no_more_converting(muster):
    first = muster("convert job.yaml", JOB.replace("/v1", "/v1alpha2") + "  cleanPodPolicy: All\n")
    second = muster("convert job.yaml", first.out)

    assert yaml.safe_load(first.out) == yaml.safe_load(JOB + "  runPolicy: {cleanPodPolicy: All}")
    assert first.err.startswith("warning: job.yaml:1: apiVersion kubeflow.org/v1alpha2 is old")
    assert (second.out, second.err) == (first.out, "")


def test_manifests_prints_a_definition_for_each_kind(muster):
    printed = json.loads(muster("manifests --crds -o json").out)
    assert [each["spec"]["names"]["kind"] for each in printed["items"]] == list(CUSTOM_RESOURCES)
