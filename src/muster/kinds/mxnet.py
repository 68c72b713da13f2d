"""MXJob: a scheduler with servers and workers, or TVM's tuner with its tracker."""

from typing import Annotated, Literal

import msgspec

from muster.api.fields import doc
from muster.api.spec import JobSpec, ReplicaSpecs
from muster.model.goal import Goal
from muster.model.job import Job
from muster.model.kind import Kind, Port, Role
from muster.model.replica import Replica
from muster.model.runtime import Runtime
from muster.model.success_policy import all_of, any_role
from muster.model.variables import Env
from muster.model.versions import Version, Versions

ROLES = ("Scheduler", "Server", "Worker", "TunerTracker", "TunerServer", "Tuner")


class Spec(JobSpec):
    roles: ReplicaSpecs = msgspec.field(name="mxReplicaSpecs", default={})
    job_mode: Annotated[
        Literal["MXTrain", "MXTune"], doc("What the job is for. Has no effect.", required=True)
    ] = "MXTrain"


def environment(job: Job[Spec], replica: Replica) -> Env:
    scheduler = next(job.replicas("Scheduler"), None)
    variables: Env = {
        "MX_CONFIG": _config(job, replica),
        "DMLC_PS_ROOT_PORT": str(scheduler.port if scheduler else 0),
        "DMLC_PS_ROOT_URI": scheduler.host if scheduler else "",
        "DMLC_NUM_SERVER": str(job.count("Server")),
        "DMLC_NUM_WORKER": str(job.count("Worker")),
        "DMLC_ROLE": replica.role.lower(),
        "DMLC_USE_KUBERNETES": "1",
    }
    if replica.role == "Worker":
        variables["DMLC_WORKER_ID"] = str(replica.index)
    return variables


def _config(job: Job[Spec], replica: Replica) -> str:
    cluster, labels = {}, {}
    for role in sorted(job.populated_roles, key=lambda role: role.name.lower()):
        name, annotations = role.name.lower(), role.template.get("metadata", {}).get("annotations")
        cluster[name] = [{"url": host, "port": role.port} for host in job.hosts(role.name)]
        labels[name] = (annotations or {}).get("tuner-server-key", "")
    task = {"type": replica.role.lower(), "index": replica.index}
    return msgspec.json.encode({"cluster": cluster, "labels": labels, "task": task}).decode()


def succeeds(job: Job[Spec]) -> Goal:
    if job.count("Worker") == 1 and not job.count("Scheduler") and not job.count("Server"):
        return any_role(job)
    return all_of(job, job.lead)


MXNET = Kind(
    name="MXJob",
    versions=Versions(older=[Version("kubeflow.org/v1beta1")], old_clean_pod_policy="All"),
    framework="mxnet",
    spec=Spec,
    roles=[Role(name) for name in ROLES],
    loose_roles=True,
    leads=["Scheduler", "Tuner", "Worker"],
    container="mxnet",
    port=Port("mxjob-port", 9091),
    runtime=Runtime[Job[Spec]](
        masters=["Server", "Worker", "Tuner"],
        environment=environment,
        succeeds=succeeds,
        is_rank=lambda job, role: role in ("Scheduler", "Worker") and not job.count("Server"),
    ),
)
