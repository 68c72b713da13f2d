"""The labels and owner reference by which a job's objects are known."""

from typing import Any

from muster.api import labels
from muster.api.fields import Json
from muster.api.objects import Metadata
from muster.model.job import Job
from muster.model.kind import CustomResource


def selector(job: Job[Any], role: str | None = None, index: int | None = None) -> dict[str, str]:
    """The labels that select the pods of a job, of one of its roles, or of one replica."""
    chosen = {labels.JOB_NAME: job.name, labels.OPERATOR_NAME: job.kind.operator_name}
    if role is not None:
        chosen[labels.REPLICA_TYPE] = role.lower()
        if index is not None and (role not in job.roles or job.roles[role].traits.indexed):
            chosen[labels.REPLICA_INDEX] = str(index)
    return chosen


def pod_labels(job: Job[Any], role: str, index: int) -> dict[str, str]:
    master = {labels.JOB_ROLE: "master"} if job.is_master(role, index) else {}
    return selector(job, role, index) | master


def with_legacy(job: Job[Any], current: dict[str, str]) -> dict[str, str]:
    return labels.legacy(current) | current if job.settings.legacy_labels else current


def owner_reference(kind: CustomResource, owner: Metadata) -> Json:
    return {
        "apiVersion": kind.api_version,
        "kind": kind.name,
        "name": owner.name,
        "uid": owner.uid,
        "controller": True,
        "blockOwnerDeletion": True,
    }


def owned(job: Job[Any], body: Json) -> Json:
    """The same object, in the job's namespace and deleted along with it."""
    place = {
        "namespace": job.namespace,
        "ownerReferences": [owner_reference(job.kind, job.metadata)],
    }
    return body | {"metadata": body["metadata"] | place}
