"""What is wrong with a file is told by file, line and path, all at once."""

import contextlib
import json

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from muster.client.manifests import ManifestError, read_manifests
from tests.client.manifests.samples import JOB, OTHER, SCHEDULE

WORKER = "spec.tfReplicaSpecs.Worker"
MAIN = f"{WORKER}.template.spec.containers[0]"


@pytest.mark.parametrize(
    ("right", "wrong", "error"),
    [
        ("replicas", "replica", f"8: {WORKER}.replica is not a field; did you mean replicas?"),
        ("image", "imag", f"13: {MAIN}.imag is not a field; did you mean image?"),
        ("train:1", "1.10", f"13: {MAIN}.image must be a string, not 1.1; put it in quotes"),
        ("café", "no", f"14: {MAIN}.args[0] must be a string, not false; put it in quotes"),
        ("café", ".inf", f"14: {MAIN}.args[0] is .inf, which JSON lacks; put it in quotes"),
        ("café", "!ref a", f"14: {MAIN}.args[0] has the tag !ref; if that is text, put it in"),
        ("café", "*all", "14: *all refers to no &all above it in this document"),
        ("café", "\x1b[0m", "14: has the control character U+001B"),
        ("train:1", "{{ image }}", "13: a key must be text; if this is a {{ template }}, fill"),
        ("train:1", '"train:1', "15: is not YAML or JSON: found unexpected end of stream while"),
        ("      replicas", "\treplicas", "8: is indented with a tab; use spaces"),
        ("replicas: 2", "replicas:\xa02", "8: has a no-break space"),
        ("apiVersion", "```yaml\napiVersion", "1: is a Markdown fence; take it out"),
        ("args: [café]", "image: train:2", f"14: {MAIN}.image is set twice, first on line 13"),
        ("name: tensorflow", "name: tf", f"11: {WORKER}.template.spec.containers must have a"),
        ("tfReplicaSpecs", "tfReplicaSpec", "6: spec.tfReplicaSpec is not a field; did you mean"),
        ("\nspec:", "\nrunPolicy: {}\nspec:", "5: runPolicy is not a field; did you mean spec.run"),
        ("name: mnist", "name: 2024", "4: metadata.name must be a string, not 2024; put it in"),
        ("name: mnist", "name: my_job", "4: metadata.name must be lower-case letters, digits"),
        ("name: mnist", "labels: {}", "3: metadata.name is required, or else generateName"),
        ("name: mnist", "name: m\n  labels: {by: a@b.org}", "5: metadata.labels.by must be up to"),
        ("kind: TFJob\n", "", "1: kind is required"),
        ("TFJob", "TensorFlowJob", "2: kind TensorFlowJob is not a kind that Muster runs; did"),
        ("kubeflow.org/v1", "v1", "1: apiVersion must be kubeflow.org/v1 for TFJob, not v1"),
        (
            "v1\nkind: TFJob",
            "v2beta1\nkind: MPIJob",
            "1: apiVersion kubeflow.org/v2beta1 is the MPIJob of MPI Operator; Muster runs",
        ),
    ],
)
def test_one_mistake_gets_one_error(errors, right, wrong, error):
    (told,) = errors(JOB.replace(right, wrong))
    assert told.startswith(f"job.yaml:{error}")


@pytest.mark.parametrize(
    ("right", "wrong", "error"),
    [
        ('"0 2 * * *"', "*/5 * * * *", "6: has a value that begins with * or @; put it in quotes"),
        ('"0 2 * * *"', "@daily", "6: has a value that begins with * or @; put it in quotes"),
        ("Berlin", "Berln", "7: spec.timeZone is not a time zone; did you mean Europe/Berlin?"),
        ("ScheduledJob", "Schedule", "2: kind Schedule is not a kind that Muster runs; did you"),
        ("nightly", "my_nightly", "4: metadata.name must be lower-case letters, digits"),
        ("schedule:", "shedule:", "6: spec.shedule is not a field; did you mean schedule?"),
        ("jobTemplates", "jobTemplate", "8: spec.jobTemplate must be a mapping, not a list"),
        ("name: second", "name: 2", "17: spec.jobTemplates[1].metadata.name must be a string"),
        ("name: second", "name: B_2", "17: spec.jobTemplates[1].metadata.name is required, in"),
    ],
)
def test_one_mistake_in_a_schedule_gets_one_error(errors, right, wrong, error):
    (told,) = errors(SCHEDULE.replace(right, wrong))
    assert told.startswith(f"job.yaml:{error}")


def test_all_errors_of_a_schedule_come_at_once(errors):
    wrong = SCHEDULE.replace("timeZone", "timezone").replace("completions", "completion")
    wrong = wrong.replace("0 2", "0 25").replace("Never", "Always").replace("OnFailure", "Always")
    assert [int(error.split(":")[1]) for error in errors(wrong)] == [6, 7, 12, 15, 22]


def test_a_template_that_forgets_its_kind_is_told_which(errors):
    (told,) = errors(
        SCHEDULE.replace("runPolicy: {runAfter: [{name: first}]}", "tfReplicaSpecs: {}")
    )
    assert told == "job.yaml:17: spec.jobTemplates[1].kind is required; did you mean TFJob?"


def test_a_misspelt_field_of_a_scheduled_kubernetes_job_is_found(errors):
    (told,) = errors(SCHEDULE.replace("BatchJob", "Job").replace("completions", "completion"))
    assert told.endswith("[0].spec.completion is not a field; did you mean completions?")


def test_a_template_may_name_the_namespace_that_its_schedule_leaves_open(read, errors):
    placed = SCHEDULE.replace("{name: second}", "{name: second, namespace: a}")
    assert read(placed)
    (told,) = errors(placed.replace("name: nightly", "name: nightly\n  namespace: b"))
    assert "namespace cannot be another than the schedule's" in told


def test_a_template_gets_the_warnings_that_its_job_would(read):
    twice = "completions: 2\n        backoffLimit: 1\n        runPolicy: {backoffLimit: 2}"
    (schedule,) = read(SCHEDULE.replace("completions: 2", twice))
    assert schedule.warnings == [
        "job.yaml:9: spec.backoffLimit is ignored: spec.runPolicy.backoffLimit is set"
    ]


def test_all_errors_of_all_files_come_at_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    three = JOB.replace("mnist", "MNIST").replace("replicas", "replica").replace("café", "1")
    (tmp_path / "a.yaml").write_text(three + "---\n[unclosed")
    (tmp_path / "b.json").write_text(json.dumps(yaml.safe_load(JOB) | {"spec": 1}, indent=1))
    (tmp_path / "empty").mkdir()

    with pytest.raises(ManifestError) as refusal:
        read_manifests(["a.yaml", "missing.yaml", "b.json", "empty"])

    places = [error.partition(": ")[0] for error in refusal.value.errors]
    assert places == [
        *("a.yaml:4", "a.yaml:8", "a.yaml:14", "a.yaml:16"),
        *("missing.yaml", "b.json:7", "empty"),
    ]


def test_a_cycle_is_reported_beside_the_mistakes_of_other_jobs(errors):
    def waiting(name, other):
        job = yaml.safe_load(JOB)
        job["metadata"]["name"] = name
        job["spec"]["runPolicy"] = {"runAfter": [{"name": other}]}
        return job

    broken = yaml.safe_load(JOB) | {"spec": 1}
    mistake, cycle = errors(yaml.safe_dump_all([waiting("a", "b"), waiting("b", "a"), broken]))
    assert "spec is required" in mistake
    assert cycle.endswith("makes a cycle: a -> b -> a")


def test_waiting_for_a_faulty_namesake_is_no_cycle(errors):
    job = yaml.safe_load(JOB)
    job["spec"]["runPolicy"] = {"runAfter": [{"name": "mnist"}]}
    (told,) = errors(yaml.safe_dump_all([job, job | {"kind": "PyTorchJob", "spec": 1}]))
    assert "spec is required" in told


def test_a_merge_below_a_key_that_it_sets_is_ambiguous(errors):
    (told,) = errors(OTHER + "a: &a {k: 1}\nb:\n  k: 2\n  <<: *a\n")
    assert told.startswith("job.yaml:6: b.k is also set by the << on line 7")


def test_two_jobs_may_share_a_name_only_across_namespaces(read, errors):
    assert errors(f"{JOB}---\n{JOB}") == [
        "job.yaml:19: metadata.name mnist is also the name of the TFJob at job.yaml:4"
    ]
    elsewhere = JOB.replace("metadata:", "metadata:\n  namespace: b")
    assert len(read(f"{JOB}---\n{elsewhere}")) == 2


def test_a_config_map_holds_only_strings(errors):
    assert errors("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata: {epochs: 3}") == [
        "job.yaml:4: data.epochs must be a string, not 3; put it in quotes"
    ]


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ("# nothing\n---\n", "job.yaml: has no objects"),
        ("a: !%ED%A0%80 b", "job.yaml"),
        (
            "apiVersion: batch/v1\nkind: Cronjob\nmetadata: {name: a}",
            "job.yaml:2: kind Cronjob is not a kind of batch/v1; did you mean CronJob?",
        ),
        ("import torch", "job.yaml:1: is not a Kubernetes object"),
        ("kind: list\nitems: []", "job.yaml:2: items must be a list, in an object whose kind is"),
        (JOB.encode("cp1252"), "job.yaml:14: is not UTF-8 or UTF-16 text; save it as UTF-8"),
    ],
)
def test_a_file_that_is_no_manifest_says_so(errors, content, error):
    (told,) = errors(content)
    assert told.startswith(error)


def test_a_file_may_have_16_mib(read, errors):
    full = (OTHER + "#").ljust(16 * 2**20)
    assert read(full)
    assert errors(full + " ") == ["job.yaml: is larger than the limit of 16 MiB"]


def test_aliases_count_at_their_full_size(errors):
    doubling = "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    (told,) = errors(f"{OTHER}a0: &a0 ha\n{doubling}")
    assert told.endswith("its aliases expand past the limit of 16 MiB")


def test_a_file_may_have_100_levels(read, errors):
    def nested(levels, inner=""):
        return "[" * levels + inner + "]" * levels

    too_deep = "is nested deeper than the limit of 100 levels"
    assert read(f"{OTHER}a: {nested(99)}")
    assert errors(f"{OTHER}a: {nested(100)}") == [f"job.yaml:4: {too_deep}"]
    assert errors(f"{OTHER}a: &a {nested(50)}\nb: {nested(50, '*a')}") == [
        f"job.yaml:5: {too_deep}"
    ]
    assert errors(f'{{"a": {nested(100_000)}}}') == [f"job.yaml:1: {too_deep}"]


SLIPS = [*"\n\t :-[]{},&*!|>'\"#%?\\\0\x85\u2028", "", "<<: ", "---\n", "null", "1", "&a ", "*a "]


@pytest.mark.parametrize(
    "text", [JOB, json.dumps(yaml.safe_load(JOB), indent=1)], ids=["yaml", "json"]
)
@settings(
    max_examples=300,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(data=st.data())
def test_no_slip_of_the_hand_ends_in_a_traceback(read, text, data):
    for _ in range(data.draw(st.integers(1, 3))):
        start, length = data.draw(st.integers(0, len(text))), data.draw(st.integers(0, 30))
        text = text[:start] + data.draw(st.sampled_from(SLIPS)) + text[start + length :]

    with contextlib.suppress(ManifestError):
        read(text)


def test_text_in_place_of_a_path_is_named_and_not_repeated():
    with pytest.raises(ManifestError, match=r"^a manifest's text was given; give its [^\n]*$"):
        read_manifests([JOB])
