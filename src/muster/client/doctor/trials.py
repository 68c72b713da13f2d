"""Dry runs of the smallest valid objects, which show what Kueue's webhooks do. None is stored."""

from collections.abc import Mapping
from typing import Any

from muster.api import kueue
from muster.api.fields import Json
from muster.api.schema import schema_of
from muster.install.kueue_api import workloads
from muster.install.resources import job_resource
from muster.kube.client import Client
from muster.kube.dry_run import DryRun
from muster.kube.resources import PODS, Resource
from muster.model.kind import Kind

NAME = "muster-doctor-trial"


async def try_job(
    client: Client, namespace: str, kind: Kind[Any], annotations: Mapping[str, str]
) -> Json:
    """Return a job with a queue label, as it would be stored."""
    schema, role = schema_of(kind.spec), {"template": _template(kind.container or "main")}
    required = {name: schema["properties"][name] for name in schema.get("required", ())}
    spec = {name: each["enum"][0] for name, each in required.items() if "enum" in each}
    names = [each.name for each in kind.roles if each.required] or kind.leads[:1]
    spec |= {kind.roles_field: dict.fromkeys(names, role)} if kind.roles_field else role
    metadata = {"labels": {kueue.QUEUE: NAME}, "annotations": annotations}
    return await _try(client, job_resource(kind), namespace, metadata, spec)


async def try_pod(client: Client, namespace: str, *owners: Json) -> Json:
    return await _try(client, PODS, namespace, {"ownerReferences": owners}, _template()["spec"])


async def try_workload(client: Client, namespace: str, version: str) -> Json:
    pod_set = {"name": "main", "count": 1, "template": _template()}
    return await _try(client, workloads(version), namespace, {}, {"podSets": [pod_set]})


async def _try(
    client: Client, resource: Resource, namespace: str, metadata: Json, spec: Json
) -> Json:
    body = {"apiVersion": resource.api_version, "kind": resource.kind, "spec": spec}
    named = metadata | {"generateName": f"{NAME}-"}
    return await DryRun(client).create(resource, namespace, body | {"metadata": named})


def _template(container: str = "main") -> Json:
    """This passes the restricted Pod Security Standard, and a quota that demands limits."""
    security = {
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "runAsNonRoot": True,
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    resources = {"limits": {"cpu": "100m", "memory": "128Mi"}}
    main = {"name": container, "image": NAME, "securityContext": security, "resources": resources}
    return {"spec": {"containers": [main], "restartPolicy": "Never"}}
