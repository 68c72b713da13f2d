"""Manifests in one line: `tf_job(PS=1, Worker=role(2, "OnFailure"), backoffLimit=3)`."""

from functools import partial

import msgspec

from muster.api.policy import RunPolicy
from muster.api.settings import Settings
from muster.kinds.registry import KINDS
from muster.model.reading import read_manifest
from muster.plan.objects.render import render

POLICY_FIELDS = set(RunPolicy.__struct_encode_fields__)


def role(replicas=1, restart=None, *, sidecars=(), pod=None, metadata=None, **container):
    """Keyword arguments go into the main container, `pod` into the pod's spec."""
    others = [{"name": name, "image": "helper:1"} for name in sidecars]
    spec = {"containers": [{"image": "train:1", **container}, *others], **(pod or {})}
    template = {"spec": spec} | ({"metadata": metadata} if metadata else {})
    return {"replicas": replicas, "template": template} | (
        {"restartPolicy": restart} if restart else {}
    )


def manifest(kind_name, name="j", *, spec=None, metadata=None, **fields):
    """Capitalised arguments are roles, and the rest go into `runPolicy` or else `spec`."""
    kind = KINDS[kind_name]
    roles = {
        name: role(given) if isinstance(given, int) else msgspec.to_builtins(given)
        for name, given in fields.items()
        if name[0].isupper()
    }
    for each in roles.values():
        each["template"]["spec"]["containers"][0].setdefault("name", kind.container)
    policy = {key: value for key, value in fields.items() if key in POLICY_FIELDS}
    rest = {key: value for key, value in fields.items() if key not in roles | policy}
    return {
        "apiVersion": kind.api_version,
        "kind": kind.name,
        "metadata": {"name": name, **(metadata or {})},
        "spec": {kind.roles_field: roles, "runPolicy": policy, **rest, **(spec or {})},
    }


tf_job = partial(manifest, "TFJob")
pytorch_job = partial(manifest, "PyTorchJob")
xgboost_job = partial(manifest, "XGBoostJob")
jax_job = partial(manifest, "JAXJob")
paddle_job = partial(manifest, "PaddleJob")
mpi_job = partial(manifest, "MPIJob")
mx_job = partial(manifest, "MXJob", jobMode="MXTrain")


def batch_job(name="j", restart="Never", *, metadata=None, runPolicy=None, worker=None, **spec):  # noqa: N803
    """`worker` is the result of `role()`, and only its template is used."""
    template = msgspec.to_builtins(worker or role())["template"]
    template["spec"]["restartPolicy"] = restart
    template["spec"]["containers"][0].setdefault("name", "work")
    return {
        "apiVersion": "muster.dev/v1",
        "kind": "BatchJob",
        "metadata": {"name": name, **(metadata or {})},
        "spec": {"template": template, **spec} | ({"runPolicy": runPolicy} if runPolicy else {}),
    }


indexed_job = partial(batch_job, completionMode="Indexed")


def after(name, *dependencies, **spec):
    """Return a one-pod job that never retries. Each dependency is a name or a mapping."""
    waits = [each if isinstance(each, dict) else {"name": each} for each in dependencies]
    policy = spec.pop("runPolicy", {}) | ({"runAfter": waits} if waits else {})
    return batch_job(name, backoffLimit=0, runPolicy=policy, **spec)


def kubernetes_job(name, **spec):
    return batch_job(name, backoffLimit=0, **spec) | {"apiVersion": "batch/v1", "kind": "Job"}


def scheduled_job(*jobs, name="s", schedule="* * * * *", **spec):
    """Several jobs become `jobTemplates`. One job, or a default one, becomes `jobTemplate`."""
    templates = {"jobTemplates": list(jobs)}
    if len(jobs) < 2:
        templates = {"jobTemplate": jobs[0] if jobs else {"spec": after("j")["spec"]}}
    return {
        "apiVersion": "muster.dev/v1",
        "kind": "ScheduledJob",
        "metadata": {"name": name},
        "spec": {"schedule": schedule, **templates, **spec},
    }


ONE_OF_EACH = {
    "TFJob": partial(tf_job, Chief=1, Worker=1),
    "PyTorchJob": partial(pytorch_job, Master=1, Worker=1),
    "XGBoostJob": partial(xgboost_job, Master=1, Worker=1),
    "JAXJob": partial(jax_job, Worker=2),
    "PaddleJob": partial(paddle_job, Worker=2),
    "MPIJob": partial(mpi_job, Launcher=1, Worker=1),
    "MXJob": partial(mx_job, Scheduler=1, Worker=1),
}


def read(body, **settings):
    return read_manifest(KINDS[body["kind"]], body, Settings(**settings))


def rendered(body, kind="Pod", **settings):
    """Return the objects of one kind that the job would be given, by name."""
    objects = render(read(body, **settings))
    return {each["metadata"]["name"]: each for each in objects if each["kind"] == kind}


def env(pod, container=0):
    entries = pod["spec"]["containers"][container].get("env", [])
    variables = {each["name"]: each.get("value", each.get("valueFrom", "")) for each in entries}
    assert len(variables) == len(entries), "a variable is listed twice"
    return variables
