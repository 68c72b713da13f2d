"""The headless Services that give replicas their names."""

from collections.abc import Collection
from typing import Any

from muster.api.fields import Json
from muster.model.job import Job
from muster.model.replica import Replica
from muster.plan.draft import Draft
from muster.plan.objects.metadata import owned, selector, with_legacy
from muster.plan.objects.pods import main_ports


def service_name(job: Job[Any], replica: Replica) -> str | None:
    if job.shares_service:
        return job.name
    return replica.name if job.kind.port else None


def build_service(job: Job[Any], replica: Replica) -> Json:
    if job.shares_service:
        chosen = selector(job)
        # A rank looks up its own name as it starts, before it can be ready.
        spec: Json = {"publishNotReadyAddresses": True}
    else:
        chosen = selector(job, replica.role, replica.index)
        spec = {"ports": _ports(main_ports(job, job.roles[replica.role]))}
    service = {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": service_name(job, replica), "labels": with_legacy(job, chosen)},
        "spec": {"clusterIP": "None", "selector": chosen, **spec},
    }
    return owned(job, service)


def _ports(declared: list[Json]) -> list[Json]:
    """Unlike a container, a Service must name each of its ports, and list each only once."""
    ports: dict[tuple[int, str], Json] = {}
    for port in declared:
        number, protocol = port["containerPort"], port.get("protocol") or "TCP"
        if port.get("name") or (number, protocol) not in ports:
            # This name cannot clash, because it is longer than a container port's name may be.
            name = port.get("name") or f"unnamed-port-{protocol.lower()}-{number}"
            ports[number, protocol] = {"name": name, "port": number, "protocol": protocol}
    return list(ports.values())


def missing_name(draft: Draft, replica: Replica) -> str | None:
    """The name of the Service that this replica needs, if the job has none of that name."""
    name = service_name(draft.job, replica)
    found = draft.observed.objects.get(("Service", name or ""))
    return None if found and draft.owns(found) else name


def wanted_names(job: Job[Any]) -> set[str]:
    if job.shares_service or not job.kind.port:
        return {job.name} if job.shares_service else set()
    return {replica.name for role in job.populated_roles for replica in job.replicas(role.name)}


def remove_unwanted(draft: Draft) -> None:
    keep_only(draft, wanted_names(draft.job))


def keep_only(draft: Draft, names: Collection[str]) -> None:
    for (kind, name), found in draft.observed.objects.items():
        if kind == "Service" and name not in names and draft.owns(found):
            draft.delete(kind, found)
