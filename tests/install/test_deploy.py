"""The generated files, the kustomize base, the manual and `muster manifests` say the same thing."""

import json
import subprocess

import yaml

from muster.install import rbac
from muster.install.kind_choice import EVERY_KIND
from scripts import deploy
from tests.support.command import ROOT
from tests.support.in_process import cli


def by_name(objects):
    return {(each["kind"], each["metadata"]["name"]): each for each in objects if each}


def printed(*flags):
    return json.loads(cli("manifests", "-o", "json", *flags).text)["items"]


def output_of(*command):
    text = subprocess.run(command, cwd=ROOT, check=True, capture_output=True).stdout
    return yaml.load_all(text, yaml.CSafeLoader)


def test_the_files_are_current():
    """If not: python scripts/deploy.py"""
    found = (path for folder in deploy.FOLDERS for path in (deploy.DEPLOY / folder).rglob("*"))
    found = [*found, deploy.DEPLOY / "chart/Chart.yaml", deploy.DEPLOY / "dashboard.json"]
    there = {str(p.relative_to(deploy.DEPLOY)): p.read_text() for p in found if p.is_file()}
    wanted = deploy.files()
    assert [name for name in there | wanted if there.get(name) != wanted.get(name)] == []


def test_kustomize_makes_what_the_command_prints(plane, tmp_path):
    (tmp_path / "base").symlink_to(ROOT / "deploy")
    image = {"name": "muster", "newName": "example.org/muster", "newTag": "1"}
    overlay = {"resources": ["base/kustomize"], "images": [image]}
    (tmp_path / "kustomization.yaml").write_text(yaml.safe_dump(overlay))

    built = output_of(plane.programs / "kubectl", "kustomize", tmp_path)

    assert by_name(built) == by_name(printed("--image=example.org/muster:1"))


def test_the_manual_gives_the_reason_for_each_permission():
    page = (ROOT / "docs/install.md").read_text()
    for permission in [
        *rbac.in_namespaces(EVERY_KIND),
        *rbac.in_cluster(EVERY_KIND),
        *rbac.IN_OWN_NAMESPACE,
    ]:
        assert f"| {permission.verbs.replace(' ', ', ')} | {permission.reason} |" in page
