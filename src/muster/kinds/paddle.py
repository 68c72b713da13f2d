"""PaddleJob: collective with workers alone, or with masters as parameter servers."""

from collections.abc import Iterator
from typing import Annotated

import msgspec

from muster.api.fields import Count, Fields, Json, doc, kubernetes
from muster.api.problems import Notice
from muster.api.spec import JobSpec, ReplicaSpecs
from muster.model.job import Job
from muster.model.kind import Kind, Port, Role
from muster.model.replica import Replica
from muster.model.runtime import Runtime
from muster.model.variables import Env, FromField


class ElasticPolicy(Fields):
    min_replicas: Annotated[Count | None, doc("Has no effect.")] = None
    max_replicas: Annotated[Count | None, doc("Has no effect.")] = None
    max_restarts: Annotated[Count | None, doc("Has no effect.")] = None
    metrics: Annotated[list[Annotated[Json, kubernetes("MetricSpec")]], doc("Has no effect.")] = []


class Spec(JobSpec):
    roles: ReplicaSpecs = msgspec.field(name="paddleReplicaSpecs", default={})
    elastic_policy: Annotated[
        ElasticPolicy | None, doc("Accepted with a warning, and has no effect.")
    ] = None


def environment(job: Job[Spec], replica: Replica) -> Env:
    leader = job.replica(job.lead or replica.role, 0)
    variables: Env = {
        "PYTHONUNBUFFERED": "1",
        "PADDLE_JOB_ID": job.name,
        "PADDLE_NNODES": str(job.size),
    }
    if (
        replica == leader
    ):  # The leader binds to this address, and its name resolves only when ready.
        variables["POD_IP_DUMMY"] = FromField("status.podIP")
        variables["PADDLE_MASTER"] = f"$(POD_IP_DUMMY):{leader.port}"
    else:
        variables["PADDLE_MASTER"] = f"{leader.host}:{leader.port}"
    if job.count("Master"):
        variables["PADDLE_SERVER_NUM" if replica.role == "Master" else "PADDLE_TRAINER_NUM"] = "1"
    return variables


def check(job: Job[Spec]) -> Iterator[Notice]:
    if job.spec.elastic_policy:
        yield Notice("ElasticPolicyIgnored", "spec.elasticPolicy has no effect on a PaddleJob")


PADDLE = Kind(
    name="PaddleJob",
    framework="paddle",
    spec=Spec,
    roles=[Role("Master"), Role("Worker")],
    leads=["Master", "Worker"],
    container="paddle",
    port=Port("master", 36543),
    scalable=True,
    runtime=Runtime[Job[Spec]](
        restart_policy="OnFailure",
        environment=environment,
        is_rank=lambda job, role: not job.count("Master"),
        check=check,
    ),
)
