"""MPIJob v1: a launcher runs mpirun, and enters idle workers through `kubectl exec`."""

from collections.abc import Sequence
from typing import Annotated

import msgspec

from muster.api.fields import Count, Json, doc
from muster.api.spec import JobSpec, ReplicaSpecs
from muster.kinds.mpi import access, hosts
from muster.model.init_containers import add_init_container
from muster.model.job import Job
from muster.model.kind import Kind, Role
from muster.model.replica import Replica
from muster.model.runtime import ExtraObject, Runtime
from muster.model.variables import Env, Fallback
from muster.model.versions import Version, Versions


class Spec(JobSpec):
    roles: ReplicaSpecs = msgspec.field(name="mpiReplicaSpecs", default={})
    slots_per_worker: Annotated[Count, doc("Slots of each host in the hostfile. Default: 1.")] = 1
    main_container: Annotated[
        str, doc("The container of a worker that mpirun enters. Default: the first.")
    ] = ""


def environment(job: Job[Spec], replica: Replica) -> Env:
    if replica.role != "Launcher":
        return {}
    no_gpus: Env = {"NVIDIA_VISIBLE_DEVICES": "", "NVIDIA_DRIVER_CAPABILITIES": ""}
    return {
        "OMPI_MCA_plm_rsh_agent": hosts.AGENT,
        "OMPI_MCA_orte_default_hostfile": hosts.HOSTFILE,
        **({} if hosts.launcher_computes(job) else no_gpus),
        "I_MPI_HYDRA_BOOTSTRAP": Fallback("rsh"),
        "I_MPI_HYDRA_BOOTSTRAP_EXEC": Fallback(hosts.AGENT),
    }


def is_rank(job: Job[Spec], role: str) -> bool:
    """No field makes an MPIJob elastic, so look for the signs that an elastic one has."""
    gang = job.policy.scheduling_policy
    may_lack_workers = gang and gang.min_available is not None and gang.min_available < job.size
    launcher = job.roles["Launcher"].containers if "Launcher" in job.roles else []
    words = (
        word for each in launcher for part in ("command", "args") for word in each.get(part, [])
    )
    return not may_lack_workers and not any("discover_hosts.sh" in word for word in words)


def customize_pod(job: Job[Spec], replica: Replica, pod_spec: Json) -> None:
    first = pod_spec["containers"][0]
    if replica.role == "Launcher":
        volumes = [access.KUBECTL_VOLUME, hosts.volume(job, *hosts.FILES)]
        mounts = [access.KUBECTL_MOUNT, hosts.MOUNT]
        pod_spec["serviceAccountName"] = access.account(job)
        add_init_container(job, replica, pod_spec, access.kubectl_delivery(job, mounts))
    else:
        volumes, mounts = [hosts.volume(job, "kubexec.sh")], [hosts.MOUNT]
        if not first.get("command"):
            first |= {"command": ["sleep"], "args": ["365d"]}
    pod_spec.setdefault("volumes", []).extend(volumes)
    first.setdefault("volumeMounts", []).extend(mounts)


def extra_objects(job: Job[Spec], running: Sequence[Replica]) -> list[ExtraObject]:
    config = hosts.config_map(job, running, job.spec.slots_per_worker, job.spec.main_container)
    return [
        ExtraObject(access.service_account(job), shareable=True),
        ExtraObject(config),
        ExtraObject(access.role(job)),
        ExtraObject(access.role_binding(job)),
    ]


MPI = Kind(
    name="MPIJob",
    versions=Versions(
        older=[Version("kubeflow.org/v1alpha2")], foreign={"kubeflow.org/v2beta1": "MPI Operator"}
    ),
    framework="mpi",
    spec=Spec,
    roles=[
        Role("Worker", default_replicas=0),
        Role("Launcher", required=True, single=True, indexed=False),
    ],
    leads=["Launcher"],
    container="mpi",
    container_required=False,
    port=None,
    known_to_kueue=False,
    extra_kinds=["ServiceAccount", "ConfigMap", "Role", "RoleBinding"],
    runtime=Runtime[Job[Spec]](
        passes_finalizers=False,
        needs_real_node=(
            "its launcher enters the workers with kubectl exec, which the local node lacks"
        ),
        extra_events=["Running", "Evicted", "FailedValidation"],
        environment=environment,
        environment_in="first",
        starts_after={"Launcher": "Worker"},
        idle_roles=["Worker"],
        is_rank=is_rank,
        customize_pod=customize_pod,
        extra_objects=extra_objects,
    ),
)
