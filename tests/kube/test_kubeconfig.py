"""Finding and reading kubeconfigs."""

import json
import os

import pytest
import yaml

from muster.kube.errors import ConfigError
from muster.kube.kubeconfig import load

SAMPLE = """\
current-context: one
contexts:
- {name: one, context: {cluster: c, user: u, namespace: team}}
- {name: two, context: {cluster: c}}
clusters:
- name: c
  cluster:
    server: https://127.0.0.1:6443
    certificate-authority-data: YXV0aG9yaXR5
users:
- name: u
  user:
    token: secret
"""


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def write(tmp_path):
    def written(text, name="config", encoding="utf-8"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding)
        return tmp_path / name

    return written


def test_a_context_is_chosen_by_the_file_or_the_caller(write):
    one, two = load(write(SAMPLE)), load(write(SAMPLE), "two")
    assert (one.namespace, one.user.token) == ("team", "secret")
    assert (two.namespace, two.user.token) == ("default", "")
    assert one.cluster.certificate_authority_data == b"authority"
    assert "secret" not in repr(one)


def test_the_path_comes_before_the_variable_and_that_before_the_home_folder(write, monkeypatch):
    with pytest.raises(ConfigError, match=r"no kubeconfig at .*\.kube/config; pass --kubeconfig"):
        load()
    write(SAMPLE.replace("team", "home"), ".kube/config")
    assert load().namespace == "home"
    monkeypatch.setenv("KUBECONFIG", str(write(SAMPLE.replace("team", "variable"), "other")))
    assert load().namespace == "variable"
    assert load(write(SAMPLE)).namespace == "team"


def test_merged_files_take_the_first_of_each_name_with_its_own_folder(write, tmp_path, monkeypatch):
    write("", "empty")
    write("{current-context: '', users: [{name: u, user: {tokenFile: token}}]}", "a/config")
    write(SAMPLE.replace("-data: YXV0aG9yaXR5", ": ca.crt"), "b/config")
    write("current-context: two", "c/config")
    files = ["absent", "empty", "", "a/config", "b/config", "c/config"]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(files))
    monkeypatch.chdir(tmp_path)
    config = load()
    assert (config.namespace, config.user.token) == ("team", "")
    assert config.user.token_file == str(tmp_path / "a/token")
    assert config.cluster.certificate_authority == str(tmp_path / "b/ca.crt")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (SAMPLE.replace("\n", "\r\n"), "utf-8-sig"),
        (SAMPLE, "utf-16"),
        (f"---\n{SAMPLE}---\n", "utf-8"),
        (json.dumps(yaml.safe_load(SAMPLE), indent="\t"), "utf-8"),
        (SAMPLE.replace("YXV0aG9yaXR5", "|\n      YXV0aG\n      9yaXR5"), "utf-8"),
        (SAMPLE + "    client-key:\n    as-user-extra: null\npreferences: {}\n", "utf-8"),
        (SAMPLE.replace("https://", "").replace("6443", "6443/"), "utf-8"),
    ],
    ids=["Windows", "PowerShell", "separators", "JSON", "wrapped base64", "nulls", "no scheme"],
)
def test_other_spellings_mean_the_same(write, text, encoding):
    assert load(write(text, "other", encoding)) == load(write(SAMPLE))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("current-context: one", "", "no current context is set; pass --context"),
        ("context: one", "context: three", "there is no context named 'three'"),
        ("name: c", "name: d", "there is no cluster named 'c'"),
        ("name: u", "name: v", "there is no user named 'u'"),
        ("server:", "sever:", "cluster 'c': .* missing required field `server`"),
        ("6443", "port", "cluster 'c': server must be an http or https address"),
        ("server:", "proxy-url: socks5://a:secret@b\n    server:", "proxy-url must be an http"),
        ("YXV0aG9yaXR5", "DATA+OMITTED!", "Invalid base64 .*certificate-authority-data"),
        ("token: secret", "auth-provider: {name: gcp}", "not supported; use an exec plugin"),
        ("token: secret", "token: secret: x", "config:13: this is not valid YAML"),
        ("token: secret", "token: *secret", "config:13: this is not valid YAML"),
        ("token: secret", "token: !secret", "config:13: this is not valid YAML"),
        ("token: secret", "token: !secret!x", "config:13: this is not valid YAML"),
        ("token: secret", "token: !!int secret", "is not a kubeconfig"),
        ("token: secret", "token: !!bool secret", "is not a kubeconfig"),
        ("token: secret", "token: 2024-13-45", "is not a kubeconfig"),
        (SAMPLE, "- a list", "is not a kubeconfig"),
        (SAMPLE, "\0", "is not a kubeconfig"),
    ],
)
def test_a_broken_file_is_one_line_that_names_it_and_no_secret(write, old, new, message):
    path = write(SAMPLE.replace(old, new))
    with pytest.raises(ConfigError, match=message) as error:
        load(path)
    (line,) = str(error.value).splitlines()
    assert line.startswith(str(path))
    assert "secret" not in line


def test_a_file_that_cannot_be_read_says_why(tmp_path):
    with pytest.raises(ConfigError, match=r"cannot read the kubeconfig .*absent: No such file"):
        load(tmp_path / "absent")


def test_a_listed_file_that_cannot_be_looked_at_is_not_passed_over(write, monkeypatch):
    # A closed folder is the usual cause, but none is closed to root.
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(["x" * 300, str(write(SAMPLE))]))
    with pytest.raises(ConfigError, match=r"cannot read the kubeconfig x+: File name too long"):
        load()
