"""A replica's pod: the user's template, with what the kind and the run policy add to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from muster.api import labels
from muster.api.fields import Json
from muster.model.environment import engine_variables, set_environment, set_variables
from muster.model.job import Job, JobRole, all_containers
from muster.model.replica import Replica
from muster.plan.objects import pod_group, supervisor
from muster.plan.objects.metadata import owned, pod_labels, with_legacy


@dataclass(frozen=True)
class PodHistory:
    """What a pod must know of the job's earlier pods. A job's first pods have the defaults."""

    attempt: int = 0
    incarnation: int = 0
    streak: int = 0
    avoided_nodes: Sequence[str] = ()
    charges: int = 0
    failed_job: str = ""
    tolerated_nodes: Sequence[str] = ()
    unsupervised_roles: Sequence[str] = ()

    def stamps(self) -> dict[str, str | None]:
        numbers = {
            labels.ATTEMPT: self.attempt,
            labels.INCARNATION: self.incarnation,
            labels.STREAK: self.streak,
        }
        return {key: str(number) if number else None for key, number in numbers.items()}


def build_pod(job: Job[Any], replica: Replica, history: PodHistory) -> Json:
    role = job.roles[replica.role]
    spec: Json = msgspec.json.decode(msgspec.json.encode(role.pod_spec))  # A quick deep copy.
    spec["restartPolicy"] = _kubelet_restart_policy(job, role)
    job.runtime.customize_pod(job, replica, spec)
    for container in all_containers(spec):
        set_variables(container, engine_variables(job, history.attempt, history.failed_job))
        if job.settings.capture_logs:
            container.setdefault("terminationMessagePolicy", "FallbackToLogsOnError")
        if container["name"] == job.kind.container and job.kind.port:
            container["ports"] = main_ports(job, role)
    set_environment(job, replica, spec)
    if job.shares_service:
        spec |= {"hostname": replica.name, "subdomain": job.name}
    if history.avoided_nodes:
        _keep_off(spec, history.avoided_nodes)
    if history.tolerated_nodes:
        _prefer_others(spec, history.tolerated_nodes)

    metadata = _metadata(job, replica, history)
    pod_group.add_pod(job, replica, metadata, spec)
    if role.name not in history.unsupervised_roles:
        supervisor.add_to_pod(job, role, history.attempt, metadata, spec)
    return owned(job, {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})


def _metadata(job: Job[Any], replica: Replica, history: PodHistory) -> Json:
    theirs = job.roles[replica.role].template.get("metadata", {})
    ours = with_legacy(job, pod_labels(job, replica.role, replica.index))
    marks = job.runtime.pod_metadata(job, replica, history.charges)
    annotations = theirs.get("annotations", {}) | marks.get("annotations", {}) | history.stamps()
    annotations[labels.SUPERVISED] = None  # A template that was copied from a pod may have it.
    finalizers = theirs.get("finalizers", []) if job.runtime.passes_finalizers else []
    metadata = {
        "name": job.pod_name(replica, history.incarnation),
        "labels": marks.get("labels", {}) | theirs.get("labels", {}) | ours,
        "annotations": {key: value for key, value in annotations.items() if value is not None},
        "finalizers": list(dict.fromkeys([*finalizers, labels.FINALIZER])),
    }
    return {field: value for field, value in metadata.items() if value}


def _kubelet_restart_policy(job: Job[Any], role: JobRole) -> str:
    """The kubelet does the retries, unless they depend on the cause or involve the whole group."""
    ours = job.restarts_together or job.failure_matchers or role.restart_policy == "ExitCode"
    return "Never" if ours or not role.kubelet_may_retry else role.restart_policy


def main_ports(job: Job[Any], role: JobRole) -> list[Json]:
    """The main container's ports, which always include the job's."""
    main = next(each for each in role.containers if each["name"] == job.kind.container)
    ports: list[Json] = main.get("ports", [])
    if job.kind.port is None or any(port.get("name") == job.kind.port.name for port in ports):
        return ports
    ours = {"name": job.kind.port.name, "containerPort": role.port}
    # On the host's network, a pod that lists a port twice is refused.
    for position, port in enumerate(ports):
        if (port["containerPort"], port.get("protocol") or "TCP") == (role.port, "TCP"):
            named = port if port.get("name") else port | ours
            return [*ports[:position], named, *ports[position + 1 :]]
    return [*ports, ours]


def _keep_off(spec: Json, nodes: Sequence[str]) -> None:
    affinity = spec.setdefault("affinity", {}).setdefault("nodeAffinity", {})
    required = affinity.setdefault("requiredDuringSchedulingIgnoredDuringExecution", {})
    # A node needs to match only one term, so each gets the exclusions.
    for term in required.setdefault("nodeSelectorTerms", [{}]):
        term.setdefault("matchFields", []).extend(_none_of(nodes))


def _prefer_others(spec: Json, nodes: Sequence[str]) -> None:
    affinity = spec.setdefault("affinity", {}).setdefault("nodeAffinity", {})
    preferred = affinity.setdefault("preferredDuringSchedulingIgnoredDuringExecution", [])
    preferred.append({"weight": 100, "preference": {"matchFields": _none_of(nodes)}})


def _none_of(nodes: Sequence[str]) -> list[Json]:
    """`matchFields` allows only one value in each entry."""
    return [{"key": "metadata.name", "operator": "NotIn", "values": [node]} for node in nodes]
