"""Write the generated files of deploy/ again, from `muster.install`: python scripts/deploy.py

Run it after a change to a schema, a permission, an alert, the dashboard or the Deployment. The
chart's templates and values are written by hand, and tests/install/test_chart.py says where they
have to follow.
"""

import json
import shutil
from pathlib import Path

import yaml

from muster.api.fields import Json
from muster.install import objects
from muster.install.alerts import rule_groups
from muster.install.crds import crd
from muster.install.dashboard import dashboard
from muster.install.kind_choice import EVERY_KIND
from muster.install.objects import VERSION, Installation
from muster.model.kind import CustomResource

DEPLOY = Path(__file__).parents[1] / "deploy"
FOLDERS = ("chart/charts", "chart/files", "kustomize")
"""These folders hold nothing but generated files."""
NOTICE = "# Written by scripts/deploy.py. Do not edit.\n"


def files() -> dict[str, str]:
    definitions = [f"../chart/charts/{kind.plural}/crds" for kind in EVERY_KIND]
    return {
        "chart/Chart.yaml": _yaml(_chart()),
        "chart/files/alerts.yaml": _yaml({"groups": rule_groups()}),
        **dict.fromkeys(
            ["dashboard.json", "chart/files/dashboard.json"],
            json.dumps(dashboard(), indent=2) + "\n",
        ),
        **{name: text for kind in EVERY_KIND for name, text in _subchart(kind).items()},
        "kustomize/kustomization.yaml": _yaml(_kustomization(*definitions, "muster.yaml")),
        "kustomize/muster.yaml": _yaml(*objects.objects(Installation())),
    }


def _chart() -> Json:
    return {
        "apiVersion": "v2",
        "name": objects.NAME,
        "description": "Runs distributed training, batch work, schedules and chains to completion",
        "version": VERSION,
        "appVersion": VERSION,
        "kubeVersion": ">=1.30.0-0",
        "annotations": {"muster.dev/kinds": ",".join(kind.name for kind in EVERY_KIND)},
        # The first of a condition's values that is set decides.
        "dependencies": [
            {"name": k.plural, "version": VERSION, "condition": f"kinds.{k.name},kinds.others"}
            for k in EVERY_KIND
        ],
    }


def _subchart(kind: CustomResource) -> dict[str, str]:
    """A chart that has only this kind's CRD.

    Helm never changes or deletes what is in a `crds` folder. No value can filter that folder, but
    one can turn a subchart off.
    """
    folder, name = f"chart/charts/{kind.plural}", f"{kind.plural}.json"
    about = {"name": kind.plural, "description": f"The CRD of {kind.name}", "version": VERSION}
    return {
        f"{folder}/Chart.yaml": _yaml({"apiVersion": "v2", **about}),
        f"{folder}/crds/{name}": json.dumps(crd(kind), separators=(",", ":")) + "\n",
        # Helm passes over a file with no extension, so both tools can share the large one.
        f"{folder}/crds/Kustomization": _yaml(_kustomization(name)),
    }


def _kustomization(*resources: str) -> Json:
    head = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"}
    return head | {"resources": resources}


def _yaml(*bodies: Json) -> str:
    # Copy through JSON, so that no shared part becomes a YAML anchor.
    return NOTICE + yaml.safe_dump_all(json.loads(json.dumps(bodies)), sort_keys=False, width=1000)


if __name__ == "__main__":
    for folder in FOLDERS:
        shutil.rmtree(DEPLOY / folder, ignore_errors=True)
    for name, content in files().items():
        (DEPLOY / name).parent.mkdir(parents=True, exist_ok=True)
        (DEPLOY / name).write_text(content)
