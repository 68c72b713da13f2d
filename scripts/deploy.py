"""Write the Helm chart and the kustomize base again, from `muster.install`.

Run it after a change to a schema, a right or the Deployment: python scripts/deploy.py
"""

import json
import re
import shutil
from pathlib import Path

import yaml

from muster.api.fields import Json
from muster.install import objects
from muster.install.crds import crds
from muster.install.objects import VERSION, Installation

DEPLOY = Path(__file__).parents[1] / "deploy"
FOLDERS = ("chart", "kustomize")
NOTICE = "# Written by scripts/deploy.py. Do not edit.\n"

# `<<name>>` stands for a whole value, which `_template` turns into Helm's syntax.
CHART = Installation(
    namespace="{{ .Release.Namespace }}",
    image="<<image>>",
    watched="{{ if .Values.singleNamespace }}{{ .Release.Namespace }}{{ end }}",
    args=["<<args>>"],
    replicas="<<replicas>>",
    resources="<<resources>>",
)
PLACEMENT = {"imagePullSecrets": [], "nodeSelector": {}, "tolerations": [], "priorityClassName": ""}
VALUES = f"""\
# Build the repository's Dockerfile, push it, and name it here. No registry has the default.
image: {Installation().image}
replicas: {Installation().replicas}
# Flags for the operator, such as --gang-scheduler-name=volcano.
args: []
# Run only the jobs of the release's namespace, with rights in it alone.
singleNamespace: false
# Add a ServiceMonitor and alert rules, for the Prometheus Operator.
monitoring: false
{yaml.safe_dump({"resources": Installation().resources} | PLACEMENT, sort_keys=False)}"""


def files() -> dict[str, str]:
    definitions = {f"{each['spec']['names']['plural']}.json": each for each in crds()}
    about = {
        "apiVersion": "v2",
        "name": objects.NAME,
        "description": "Runs distributed training, batch work, schedules and chains to completion",
        "version": VERSION,
        "appVersion": VERSION,
        "kubeVersion": ">=1.30.0-0",
    }
    return {
        "chart/Chart.yaml": NOTICE + _yaml(about),
        "chart/values.yaml": NOTICE + VALUES,
        **{f"chart/templates/{name}.yaml": NOTICE + text for name, text in _templates().items()},
        **{f"chart/crds/{name}": _json(body) for name, body in definitions.items()},
        # Helm passes over a file with no extension, so both tools can share the large ones.
        "chart/crds/Kustomization": NOTICE + _yaml(_kustomization(*definitions)),
        "kustomize/kustomization.yaml": NOTICE
        + _yaml(_kustomization("../chart/crds", "muster.yaml")),
        "kustomize/muster.yaml": NOTICE + _yaml(*objects.objects(Installation())),
    }


def _templates() -> dict[str, str]:
    single, everywhere = objects.namespaced_rbac, objects.cluster_scoped
    account, job = objects.release_job(CHART)
    return {
        "operator": _template(*objects.account(CHART), *map(_placed, objects.workload(CHART))),
        "rights": _if("singleNamespace", _template(*single(CHART)), _template(*everywhere(CHART))),
        "monitoring": _if("monitoring", _template(*objects.monitoring(CHART))),
        "release": _template(_hook(account), _hook(_placed(job), last=True))
        + _if(
            "singleNamespace",
            _template(*map(_hook, objects.release_rbac(CHART, CHART.namespace))),
            _template(*map(_hook, objects.release_rbac(CHART, ""))),
        ),
    }


def _placed(body: Json) -> Json:
    if pod := body["spec"].get("template"):
        pod["spec"] |= {name: f"<<{name}>>" for name in PLACEMENT}
    return body


def _hook(body: Json, last: bool = False) -> Json:
    """Make an object a post-delete hook.

    The Job is kept for a day, as its log lists affected jobs.
    """
    annotations = {
        "helm.sh/hook": "post-delete",
        "helm.sh/hook-weight": "1" if last else "0",
        "helm.sh/hook-delete-policy": "before-hook-creation" + ("" if last else ",hook-succeeded"),
    }
    if last:
        annotations["helm.sh/hook-output-log-policy"] = "hook-succeeded,hook-failed"
    return body | {"metadata": body["metadata"] | {"annotations": annotations}}


def _template(*bodies: Json) -> str:
    text = "---\n" + _yaml(*bodies)
    # Escape Prometheus's own templates in the alerts.
    text = re.sub(r"\{\{(?= \$)(.*?)\}\}", r"{{`{{\1}}`}}", text)
    text = re.sub(r"( *)- (\S*)<<args>>", _for_each_arg, text)
    return re.sub(r"<<(\w+)>>", r"{{ toJson .Values.\1 }}", text)


def _for_each_arg(placeholder: re.Match[str]) -> str:
    indent, prefix = placeholder.groups()
    value = f'print "{prefix}" . | quote' if prefix else "quote ."
    lines = ["{{- range .Values.args }}", "- {{ " + value + " }}", "{{- end }}"]
    return "\n".join(indent + line for line in lines)


def _if(value: str, then: str, otherwise: str = "") -> str:
    rest = f"{{{{- else }}}}\n{otherwise}" if otherwise else ""
    return f"{{{{- if .Values.{value} }}}}\n{then}{rest}{{{{- end }}}}\n"


def _kustomization(*resources: str) -> Json:
    head = {"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"}
    return head | {"resources": resources}


def _json(body: Json) -> str:
    return json.dumps(body, separators=(",", ":")) + "\n"


def _yaml(*bodies: Json) -> str:
    # Copy through JSON, so that no shared part becomes a YAML anchor.
    return yaml.safe_dump_all(json.loads(json.dumps(bodies)), sort_keys=False, width=1000)


if __name__ == "__main__":
    for folder in FOLDERS:
        shutil.rmtree(DEPLOY / folder, ignore_errors=True)
    for name, content in files().items():
        (DEPLOY / name).parent.mkdir(parents=True, exist_ok=True)
        (DEPLOY / name).write_text(content)
