"""MPIJob v1: a launcher runs mpirun, and enters idle workers through `kubectl exec`."""

from collections.abc import Iterator, Sequence
from typing import Annotated

import msgspec

from muster.api.fields import Count, Json, doc
from muster.api.problems import Notice, Problem
from muster.api.spec import JobSpec, ReplicaSpecs
from muster.kinds.mpi import access, hosts
from muster.kinds.mpi.waiting import wait_for_workers
from muster.model.containers import command_line
from muster.model.init_containers import add_init_container
from muster.model.job import Job, all_containers
from muster.model.kind import Kind, Role
from muster.model.replica import Replica
from muster.model.runtime import ExtraObject, Runtime
from muster.model.variables import Env, Fallback
from muster.model.versions import Version, Versions


class Spec(JobSpec):
    roles: ReplicaSpecs = msgspec.field(name="mpiReplicaSpecs", default={})
    slots_per_worker: Annotated[Count, doc("Slots of each host in the hostfile. Default: 1.")] = 1
    main_container: Annotated[
        str,
        doc("The container that runs MPI, in each pod that has it. Default: mpi, else the first."),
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
    return not may_lack_workers and "discover_hosts.sh" not in command_line(launcher)


def customize_pod(job: Job[Spec], replica: Replica, pod_spec: Json) -> None:
    name = job.main_container(replica.role)
    main = next(each for each in pod_spec["containers"] if each["name"] == name)
    if replica.role == "Launcher":
        volumes = [access.KUBECTL_VOLUME, hosts.volume(job, *hosts.FILES)]
        mounts = [access.KUBECTL_MOUNT, hosts.MOUNT]
        pod_spec["serviceAccountName"] = access.account(job)
        add_init_container(job, replica, pod_spec, access.kubectl_delivery(job, mounts))
        if job.count("Worker") and not job.roles["Launcher"].starts_after:
            add_init_container(job, replica, pod_spec, wait_for_workers(job, main, mounts))
    else:
        volumes, mounts = [hosts.volume(job, "kubexec.sh")], [hosts.MOUNT]
        if not main.get("command"):
            main |= {"command": ["sleep"], "args": ["365d"]}
    pod_spec.setdefault("volumes", []).extend(volumes)
    main.setdefault("volumeMounts", []).extend(mounts)


def _entered(job: Job[Spec]) -> str:
    """The container of a worker that mpirun enters, or nothing where kubectl would pick it."""
    main = job.main_container("Worker")
    not_first = job.count("Worker") and job.roles["Worker"].containers[0]["name"] != main
    return job.spec.main_container or (main if not_first else "")


def extra_objects(job: Job[Spec], running: Sequence[Replica]) -> list[ExtraObject]:
    config = hosts.config_map(job, running, job.spec.slots_per_worker, _entered(job))
    return [
        ExtraObject(access.service_account(job), shareable=True),
        ExtraObject(config),
        ExtraObject(access.role(job)),
        ExtraObject(access.role_binding(job)),
    ]


def named_by_user(job: Job[Spec]) -> list[tuple[str, str]]:
    return [("ServiceAccount", name)] if (name := access.users_account(job)) else []


def check(job: Job[Spec]) -> Iterator[Problem | Notice]:
    if hosts.is_too_long(job, job.spec.slots_per_worker):
        complaint = "is too many: the hostfile would pass the 1 MiB that a ConfigMap can hold"
        yield Problem((*job.roles["Worker"].path, "replicas"), complaint)
    if (main := job.spec.main_container) and job.count("Worker"):
        names = [each.get("name") for each in all_containers(job.roles["Worker"].pod_spec)]
        if main not in names:
            yield Notice(
                "MainContainerMissing",
                f"spec.mainContainer is {main}, and the Worker's template has no such container, "
                "so mpirun cannot enter the workers unless a webhook adds it",
            )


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
    extra_kinds=["ServiceAccount", "ConfigMap", "Role", "RoleBinding"],
    runtime=Runtime[Job[Spec]](
        passes_finalizers=False,
        needs_real_node=(
            "its launcher enters the workers with kubectl exec, which the local node lacks"
        ),
        extra_events=["Running", "Evicted", "FailedValidation"],
        environment=environment,
        environment_in="main",
        main_container=lambda job: job.spec.main_container,
        starts_after={"Launcher": "Worker"},
        idle_roles=["Worker"],
        is_rank=is_rank,
        customize_pod=customize_pod,
        extra_objects=extra_objects,
        named_by_user=named_by_user,
        check=check,
    ),
)
