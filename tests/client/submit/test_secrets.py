"""No message quotes a Secret's value."""

import base64
import json
import traceback

import pytest
import yaml

from muster import KubeError, ManifestError, connect
from muster.client.manifests import read_manifests, syntax
from muster.kube.resources import Resource
from tests.support.access import write_kubeconfig
from tests.support.in_process import cli
from tests.support.waiting import eventually

PIN = "86420135"
HEAD = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\n"
MISTAKES = [
    f"stringData: {{pin: {PIN}}}",
    f"stringData: {{pin: 0.{PIN}}}",
    f"data: {{pin: {PIN}}}",
    f"stringData: pin:{PIN}",
    f"stringData: {PIN}",
    f"stringData: [{PIN}]",
    f"stringData:\n  pin: *{PIN}",
    f"stringData:\n  pin: !{PIN}",
    f"stringData:\n  pin: !a{PIN}!b",
    f"stringData:\n  pin: @{PIN}",
    f"stringData:\n  pin: %{PIN}",
    f"stringData:\n  pin: |{PIN}",
    f"stringData:\n  pin: {PIN}: x",
    f'stringData:\n  pin: "{PIN}',
    f"stringData:\n  pin: {{{PIN}: 1, {PIN}: 2}}",
    f"stringData:\n  pin: '{PIN}'\n  pin: '{PIN}'",
    f"stringdata:\n  pin: {{{PIN}: !x y}}",
]
PLACES = {
    "alone": lambda mistake: HEAD + mistake,
    "before its kind": lambda mistake: f"{mistake}\n{HEAD}",
    "in a List": lambda mistake: "kind: List\nitems:\n- " + (HEAD + mistake).replace("\n", "\n  "),
}


def everything_said(error):
    return "".join(traceback.format_exception(error))


def secret(name="login", **fields):
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, **fields}


@pytest.mark.parametrize("command", ["validate", "render", "convert"])
def test_an_unquoted_number_is_located_and_not_printed(tmp_path, command):
    (file := tmp_path / "login.yaml").write_text(f"{HEAD}stringData:\n  pin: {PIN}\n")
    assert cli(command, file).text == (
        f"{file}:5: stringData.pin must be a string, not a whole number; put it in quotes\n"
    )


@pytest.mark.parametrize("loader", [yaml.CSafeLoader, yaml.SafeLoader])
@pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)
def test_no_mistake_in_a_file_quotes_the_value(tmp_path, monkeypatch, place, loader):
    monkeypatch.setattr(syntax, "_LOADER", loader)
    leaks = []
    for mistake in MISTAKES:
        (file := tmp_path / "login.yaml").write_text(place(mistake))
        with pytest.raises(ManifestError) as refusal:
            read_manifests([file])
        if PIN in everything_said(refusal.value):
            leaks.append(mistake)
    assert leaks == []


@pytest.mark.parametrize(
    "source",
    [
        secret(stringData={"pin": int(PIN)}),
        secret(stringData={"pin": int(PIN)}, kind="secret"),
        json.dumps(secret(stringData={"pin": PIN})),
    ],
    ids=["a dict", "a misspelt kind", "text in place of a path"],
)
def test_the_python_api_does_not_quote_the_value(source):
    with pytest.raises(ManifestError) as refusal:
        read_manifests([source])
    assert PIN not in everything_said(refusal.value)


def refusal_of(cluster, body):
    try:
        cluster.submit_all(body)
    except (ManifestError, KubeError) as error:
        return everything_said(error)
    return ""


def test_the_api_servers_own_refusals_do_not_quote_the_value(plane, namespace):
    wrong = [
        secret(stringdata={"pin": PIN}),
        secret(data={"pin": f"{PIN}!"}),
        secret(stringData={"not a key": PIN}),
        secret(stringData={".dockerconfigjson": f"{PIN}x"}, type="kubernetes.io/dockerconfigjson"),
        secret(stringData={"pin": PIN}, immutable=PIN),
    ]
    with connect(plane.kubeconfig, namespace=namespace) as cluster:
        for body in wrong:
            for metadata in ({"name": "login"}, {"generateName": "login-"}):
                said = refusal_of(cluster, body | {"metadata": metadata})
                assert "Secret login" in said
                assert PIN not in said


@pytest.mark.parametrize("value", [PIN, "x7q"])
def test_an_admission_policy_that_quotes_the_value_is_redacted(api, plane, value):
    group, named = "admissionregistration.k8s.io/v1", {"metadata": {"name": api.namespace}}
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["*"], "resources": ["secrets"]}
    here = {"matchLabels": {"kubernetes.io/metadata.name": api.namespace}}
    check = {"expression": "false", "messageExpression": "'too weak: ' + string(object.data.pin)"}
    policy = {
        "matchConstraints": {"resourceRules": [rule], "namespaceSelector": here},
        "validations": [check],
    }
    binding = {"policyName": api.namespace, "validationActions": ["Deny"]}
    for plural, spec in (("policies", policy), ("policybindings", binding)):
        resource = Resource(group, "", f"validatingadmission{plural}", namespaced=False)
        api.call(api.client.create(resource, None, named | {"spec": spec}))

    with connect(plane.kubeconfig, namespace=api.namespace) as cluster:
        said = eventually(lambda: refusal_of(cluster, secret(stringData={"pin": value})))

    assert said.endswith("too weak: [redacted]\n")
    assert base64.b64encode(value.encode()).decode() not in said


def test_a_password_in_the_servers_address_is_not_printed(config, tmp_path):
    address = {"server": f"https://me:{PIN}@127.0.0.1:1"}
    said = cli(
        "list", "--kubeconfig", write_kubeconfig(tmp_path / "config", config, cluster=address)
    )
    assert "cannot reach https://127.0.0.1:1:" in said.text
    assert PIN not in said.text
