"""A PyTorchJob's `elasticPolicy`: torchrun's rendezvous, and an autoscaler for the workers."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from muster.api.fields import Count, Fields, Json, PortNumber, doc, kubernetes
from muster.api.problems import Notice, Problem
from muster.model.cel import has_replicas, no_group_restart
from muster.model.job import Job
from muster.model.kind import Kind, Rule
from muster.model.variables import Env


class Setting(Fields):
    key: Annotated[str, doc("A setting of the rendezvous backend.")] = ""
    value: Annotated[str, doc("Its value.")] = ""


class Policy(Fields):
    min_replicas: Annotated[
        Count | None, doc("The fewest workers that can train. Default: maxReplicas, else replicas.")
    ] = None
    max_replicas: Annotated[
        Count | None, doc("The most workers that can train. Default: minReplicas, else replicas.")
    ] = None
    rdzv_backend: Annotated[
        Literal["c10d", "etcd", "etcd-v2"], doc("The rendezvous backend. Default: c10d.")
    ] = "c10d"
    rdzv_host: Annotated[str, doc("Where the rendezvous is. Default: worker 0.")] = ""
    rdzv_port: Annotated[PortNumber | None, doc("Its port. Default: the workers' job port.")] = None
    rdzv_id: Annotated[str | None, doc("The name of this job's rendezvous.")] = None
    rdzv_conf: Annotated[list[Setting], doc("Further settings for the backend.")] = []
    standalone: Annotated[bool, doc("Each pod has a rendezvous of its own.")] = False
    n_proc_per_node: Annotated[Count | None, doc("Deprecated: use spec.nprocPerNode.")] = None
    max_restarts: Annotated[
        Count | None, doc("How often torchrun restarts its processes before the pod fails.")
    ] = None
    metrics: Annotated[
        list[Annotated[Json, kubernetes("MetricSpec")]],
        doc("With these, a HorizontalPodAutoscaler sets the number of workers."),
    ] = []


def _bounds(job: Job[Any], policy: Policy) -> tuple[int, int]:
    given = [n for n in (policy.min_replicas, policy.max_replicas) if n is not None]
    return (given[0], given[-1]) if given else (job.count("Worker"), job.count("Worker"))


def environment(job: Job[Any], policy: Policy) -> Env:
    first, (fewest, most) = job.replica("Worker", 0), _bounds(job, policy)
    variables = {
        "PET_RDZV_ENDPOINT": f"{policy.rdzv_host or first.host}:{policy.rdzv_port or first.port}",
        "PET_RDZV_BACKEND": policy.rdzv_backend,
        "PET_NNODES": f"{fewest}:{most}",
        "PET_MAX_RESTARTS": policy.max_restarts,
        "PET_NPROC_PER_NODE": policy.n_proc_per_node,
        "PET_RDZV_ID": policy.rdzv_id,
        "PET_RDZV_CONF": ",".join(f"{each.key}={each.value}" for each in policy.rdzv_conf) or None,
        "PET_STANDALONE": 1 if policy.standalone else None,  # torchrun reads it with `int`.
    }
    return {name: str(value) for name, value in variables.items() if value is not None}


def autoscaler(job: Job[Any], policy: Policy) -> Json:
    fewest, most = _bounds(job, policy)
    target = {"apiVersion": job.kind.api_version, "kind": job.kind.name, "name": job.name}
    return {
        "apiVersion": "autoscaling/v2",
        "kind": "HorizontalPodAutoscaler",
        "metadata": {"name": job.name},
        "spec": {
            "scaleTargetRef": target,
            "minReplicas": fewest,
            "maxReplicas": most,
            "metrics": policy.metrics,
        },
    }


def check(job: Job[Any], policy: Policy) -> Iterator[Problem | Notice]:
    path, (fewest, most) = ("spec", "elasticPolicy"), _bounds(job, policy)
    if not job.count("Worker"):
        yield Problem(path, "needs at least one Worker")
    if fewest > most:
        yield Problem((*path, "minReplicas"), "is more than maxReplicas")
    if policy.n_proc_per_node is not None:
        yield Notice("Deprecated", "spec.elasticPolicy.nProcPerNode is now spec.nprocPerNode")


def rules(kind: Kind[Any]) -> Iterator[Rule]:
    elastic = "has(self.elasticPolicy)"
    fewest, most = "self.elasticPolicy.minReplicas", "self.elasticPolicy.maxReplicas"
    yield no_group_restart(elastic)
    yield Rule(
        ".elasticPolicy",
        "needs at least one Worker",
        f"!{elastic} || {has_replicas(kind, 'Worker')}",
        binds_edits=True,
    )
    yield Rule(
        ".elasticPolicy.minReplicas",
        "is more than maxReplicas",
        f"!({elastic} && has({fewest}) && has({most}) && {fewest} > {most})",
    )
