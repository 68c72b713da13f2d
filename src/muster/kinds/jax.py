"""JAXJob: equal workers, the first of which coordinates."""

import msgspec

from muster.api.spec import JobSpec, ReplicaSpecs
from muster.model.job import Job
from muster.model.kind import Kind, Port, Role
from muster.model.replica import Replica
from muster.model.runtime import Runtime
from muster.model.variables import Env


class Spec(JobSpec):
    roles: ReplicaSpecs = msgspec.field(name="jaxReplicaSpecs", default={})


def environment(job: Job[Spec], replica: Replica) -> Env:
    coordinator = job.replica("Worker", 0)
    return {
        "PYTHONUNBUFFERED": "1",
        "COORDINATOR_PORT": str(coordinator.port),
        "COORDINATOR_ADDRESS": coordinator.host,
        "NUM_PROCESSES": str(job.size),
        "PROCESS_ID": str(replica.index),
    }


JAX = Kind(
    name="JAXJob",
    framework="jax",
    spec=Spec,
    roles=[Role("Worker", required=True)],
    leads=["Worker"],
    container="jax",
    port=Port("jaxjob-port", 6666),
    scalable=True,
    runtime=Runtime[Job[Spec]](environment=environment),
)
