"""The file of --default-run-policy."""

import json
from pathlib import Path

import pytest

from muster.api.policy import FailureRule, RunPolicy
from muster.client.manifests import ManifestError
from muster.client.manifests.default_policy import read_default_policy

TEXT = "backoffLimit: 0\nfailureRules:\n- {exitCodes: [42], action: Fail}\n"
FIELDS = {"backoffLimit": 0, "failureRules": [{"exitCodes": [42], "action": "Fail"}]}
POLICY = RunPolicy(backoff_limit=0, failure_rules=[FailureRule(exit_codes=[42], action="Fail")])


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def reading(text, encoding="utf-8"):
        Path("policy.yaml").write_text(text, encoding)
        return read_default_policy(Path("policy.yaml"))

    return reading


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (TEXT, "utf-8"),
        (TEXT.replace("\n", "\r\n"), "utf-8-sig"),
        (TEXT, "utf-16"),
        (f"# Ours\n---\n{TEXT}nodeLostSeconds:\n---\n", "utf-8"),
        (json.dumps({"runPolicy": FIELDS}, indent="\t"), "utf-8"),
        (json.dumps({"spec": {"runPolicy": FIELDS}}), "utf-8"),
    ],
)
def test_the_fields_stand_alone_or_as_in_a_job(read, text, encoding):
    assert read(text, encoding) == POLICY


@pytest.mark.parametrize("text", ["", "# backoffLimit: 3\n", "{}", "runPolicy:\n  # none yet\n"])
def test_an_empty_file_sets_nothing(read, text):
    assert read(text) == RunPolicy()


@pytest.mark.parametrize(
    ("text", "start"),
    [
        ("\nbackofLimit: 1", "2: backofLimit is not a field; did you mean backoffLimit?"),
        ("runPolicy:\n  backoffLimit: -1", "2: backoffLimit must be"),
        ("restartScope: group", "1: restartScope must be"),
        ("backoffLimit: 1\nbackoffLimit: 2", "2: backoffLimit"),
        ("failureRules:\n- exitCodes: [1]", "2: failureRules[0].action"),
        ("suspend: true", "1: suspend is for each job to set"),
        ("managedBy: kueue.x-k8s.io/multikueue", "1: managedBy is for each job to set"),
        ("{}\n---\n{}", "3: there can be only one policy"),
        ("- backoffLimit: 1", "1: a policy is a mapping"),
        ("suspend", "1: a policy is a mapping"),
        ("3", "1: a policy is a mapping"),
        ("a: b: c", "1: "),
    ],
)
def test_a_mistake_is_reported_with_its_line(read, text, start):
    with pytest.raises(ManifestError) as error:
        read(text)
    (line,) = error.value.errors
    assert line.startswith(f"policy.yaml:{start}")


def test_every_mistake_is_reported_at_once_in_order(read):
    with pytest.raises(ManifestError) as error:
        read("suspend: true\nbackoffLimit: many\n")
    assert [line.split()[:2] for line in error.value.errors] == [
        ["policy.yaml:1:", "suspend"],
        ["policy.yaml:2:", "backoffLimit"],
    ]
