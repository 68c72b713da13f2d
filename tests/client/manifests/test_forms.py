"""However a file was saved or laid out, it means what the clean one means."""

import io
import json
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from muster.client.manifests import read_manifests
from muster.client.manifests.output import as_text
from tests.client.manifests.samples import JOB, OTHER

BODY = yaml.safe_load(JOB)
EXPORTED = JOB.replace(
    "  name: mnist\n",
    """\
  annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}"}
  creationTimestamp: 2030-01-31T09:00:00Z
  finalizers: [example.com/hold]
  generation: 3
  managedFields: [{manager: kubectl}]
  name: mnist
  ownerReferences: [{apiVersion: kubeflow.org/v1beta1, kind: Trial, name: t, uid: b}]
  resourceVersion: "812"
  uid: a
""",
)
FORMS = {
    "crlf": JOB.replace("\n", "\r\n"),
    "byte-order mark": JOB.encode("utf-8-sig"),
    "joined files": b"# nothing\n---\n" + JOB.encode("utf-8-sig"),
    "powershell": JOB.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 with no mark": JOB.encode("utf-16-be"),
    "empty documents": f"---\n# nothing\n---\n{JOB}---\n...\n",
    "json": json.dumps(BODY, separators=(",", ":")),
    "json with tabs": json.dumps(BODY, indent="\t"),
    "flow style": yaml.dump(BODY, default_flow_style=True),
    "list": yaml.dump({"apiVersion": "v1", "kind": "List", "items": [BODY]}),
    "typed list": json.dumps({"kind": "TFJobList", "items": [BODY]}),
    "kubectl get": EXPORTED + "status: {conditions: [{type: Succeeded}]}\n",
    "nulls": JOB + "  runPolicy:\n",
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_every_form_gives_the_same_job(read, content):
    (job,) = read(content)
    assert (job.body, job.kind.name, job.warnings) == (BODY, "TFJob", [])


def test_other_objects_pass_through_in_their_order(read):
    note, job = read(f"{OTHER}spec: {{anything: [1]}}\n---\n{JOB}")

    assert (note.kind, note.body["spec"]) == (None, {"anything": [1]})
    assert job.where(("spec", "tfReplicaSpecs", "Worker", "replicas")) == "job.yaml:13"


def test_json_objects_may_follow_one_another(read):
    note = yaml.safe_load(OTHER) | {"text": "\N{ROCKET}"}
    found = read(json.dumps(note) + "\n" + json.dumps(BODY))
    assert [(each.where(), each.body) for each in found] == [
        ("job.yaml:1", note),
        ("job.yaml:2", BODY),
    ]


def test_json_may_hold_what_yaml_would_refuse(read):
    note = yaml.safe_load(OTHER) | {"k" * 2000: "\x7f\x85\u2028"}
    text = json.dumps(note, ensure_ascii=False, separators=(",", "\n\t:"))
    assert [each.body for each in read(text)] == [note]


def test_a_folder_means_its_manifests_in_order(tmp_path):
    files = {"b.yml": JOB, "a.YAML": OTHER, "README.md": ": :", "._b.yml": "\0", "empty.json": ""}
    for name, content in files.items():
        (tmp_path / name).write_text(content, "utf-8")

    assert [Path(each.file).name for each in read_manifests([str(tmp_path)])] == ["a.YAML", "b.yml"]


def test_a_hyphen_is_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(JOB.encode("utf-16"))))
    (job,) = read_manifests(["-"])
    assert (job.body, job.where()) == (BODY, "<stdin>:1")


def test_roles_may_share_through_anchors_and_merge_keys(read):
    (job,) = read(JOB.replace("Worker:", "Worker: &role") + "    PS: {<<: *role, replicas: 1}\n")

    roles = job.body["spec"]["tfReplicaSpecs"]
    assert roles["PS"] == roles["Worker"] | {"replicas": 1}
    assert roles["PS"]["template"] is not roles["Worker"]["template"]


def test_of_several_merged_mappings_the_first_wins(read):
    (note,) = read(OTHER + "a: &a {k: 1}\nb: &b {k: 2, l: 2}\nc: {<<: [*a, *b]}")
    assert note.body["c"] == {"k": 1, "l": 2}


def test_generate_name_will_do_for_a_name_even_twice(read):
    job = JOB.replace("name: mnist", "generateName: mnist-")
    assert [each.title for each in read(f"{job}---\n{job}")] == ["TFJob mnist-*"] * 2


WORDS = {
    "y": True,
    "On": True,
    "NO": False,
    "n": False,
    "yEs": "yEs",
    "~": None,
    "Null": None,
    "0644": 420,
    "0o17": 15,
    "0x1F": 31,
    "0b11": 3,
    "08": 8,
    "1_000": 1000,
    "+1": 1,
    "1e3": 1000,
    "1e-3": 0.001,
    "2.0": 2,
    ".5": 0.5,
    "1.2.3": "1.2.3",
    "1e999": "1e999",
    "12:30": "12:30",
    "2030-01-31": "2030-01-31",
    "=": "=",
    "!!str 1": "1",
    "'no'": "no",
}


@pytest.mark.parametrize(("word", "meant"), WORDS.items())
def test_scalars_mean_what_they_mean_to_kubectl(read, word, meant):
    value = read(f"{OTHER}value: {word}")[0].body["value"]
    assert (value, type(value)) == (meant, type(meant))


TEXT = st.text() | st.sampled_from([*WORDS, "<<", "two\nlines\n", " indented\n\n"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.parametrize("output", ["yaml", "json"])
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(value=VALUES)
def test_what_is_printed_reads_back_the_same(read, output, value):
    note = yaml.safe_load(OTHER) | {"value": value, "again": value}

    text = as_text([note, BODY], output)

    assert [each.body for each in read(text)] == [note, BODY]
    assert "\x1b" not in text
