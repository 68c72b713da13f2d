"""Gang scheduling: a PodGroup tells Volcano or scheduler-plugins to place all pods or none."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from muster.api.fields import Json
from muster.api.objects import OwnedObject
from muster.api.policy import SchedulingPolicy
from muster.model.job import Job
from muster.model.replica import Replica
from muster.model.runtime import ExtraObject
from muster.plan.draft import Draft
from muster.plan.modes.mode import Mode
from muster.plan.objects.requests import quantities_as_text, total_requests

VOLCANO = "volcano"


def pod_group_version(scheduler: str) -> str:
    return (
        "scheduling.volcano.sh/v1beta1" if scheduler == VOLCANO else "scheduling.x-k8s.io/v1alpha1"
    )


def existing(draft: Draft) -> OwnedObject | None:
    found = draft.observed.objects.get(("PodGroup", draft.job.name))
    return found if isinstance(found, OwnedObject) and draft.owns(found) else None


def wanted(mode: Mode, stored: OwnedObject | None) -> Iterator[ExtraObject]:
    job = mode.job
    if not (scheduler := job.gang_scheduler):
        return
    policy = job.policy.scheduling_policy or SchedulingPolicy()
    spec = _minimums(mode, policy)
    before = stored.spec if stored else {}
    if scheduler == VOLCANO:
        if not before.get("queue"):  # An administrator may move a group to another queue.
            spec["queue"] = policy.queue or "default"
        spec["priorityClassName"] = policy.priority_class or None
    else:
        spec["scheduleTimeoutSeconds"] = policy.schedule_timeout_seconds
    # In an update, a null removes the field.
    spec["minResources"] = dict.fromkeys(before.get("minResources", {})) | spec["minResources"]
    spec = {field: value for field, value in spec.items() if value is not None or field in before}
    metadata = {"name": job.name, "annotations": job.metadata.annotations}
    version = pod_group_version(scheduler)
    yield ExtraObject(
        {"apiVersion": version, "kind": "PodGroup", "metadata": metadata, "spec": spec}
    )


def _minimums(mode: Mode, policy: SchedulingPolicy) -> Json:
    """The gang is the pods that should be running.

    scheduler-plugins counts no pod that has ended, and Volcano none that has been deleted. If the
    gang did not shrink as replicas finish, a pod that replaces another could never be placed.
    """
    job = mode.job
    counts = Counter({role: len(each) for role, each in mode.expected().indexes.items()})
    roles = [replace(role, count=counts[role.name]) for role in job.populated_roles]
    size = counts.total()
    if policy.min_available is not None:
        size = min(size, policy.min_available)
    lead_first = sorted(roles, key=lambda role: role.name != job.lead)
    given = policy.min_resources and quantities_as_text(policy.min_resources)
    # A pod that is created only once the others run cannot be one that they wait for.
    latecomers = sum(role.count for role in roles if counts[role.starts_after or ""])
    return {
        "minMember": max(size - latecomers, 1),  # scheduler-plugins refuses 0.
        "minResources": total_requests(lead_first, size) if given is None else given,
    }


def add_pod(job: Job[Any], replica: Replica, metadata: Json, spec: Json) -> None:
    if not (scheduler := job.gang_scheduler):
        return
    spec["schedulerName"] = spec.get("schedulerName") or scheduler
    if scheduler == VOLCANO:
        annotations = metadata.setdefault("annotations", {})
        annotations["scheduling.k8s.io/group-name"] = job.name
        annotations["volcano.sh/task-spec"] = replica.role.lower()
    else:
        metadata["labels"]["scheduling.x-k8s.io/pod-group"] = job.name
