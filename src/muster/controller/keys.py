"""Mapping an object to the key of the job or schedule that it belongs to."""

from muster.api import labels
from muster.api.objects import Object
from muster.controller.reconciler import ObjectKey
from muster.kinds.custom_resources import CUSTOM_RESOURCES
from muster.kinds.registry import KINDS
from muster.kinds.scheduled.spec import SCHEDULED

_BY_OPERATOR_NAME = {kind.operator_name: kind for kind in KINDS.values()}


def controller_name(key: ObjectKey) -> str:
    """Return the name that events and metrics give to the controller of this key's kind."""
    return CUSTOM_RESOURCES[key.kind].operator_name


def key_of(found: Object) -> ObjectKey | None:
    """Return the object's owner if that is a Muster job, or else the job that its labels name."""
    metadata, owner = found.metadata, found.metadata.controller
    if owner and owner.kind in KINDS:
        group = KINDS[owner.kind].api_version.partition("/")[0]
        if owner.api_version.partition("/")[0] == group:
            return ObjectKey(owner.kind, metadata.namespace, owner.name)
    kind = _BY_OPERATOR_NAME.get(metadata.labels.get(labels.OPERATOR_NAME, ""))
    name = metadata.labels.get(labels.JOB_NAME)
    return ObjectKey(kind.name, metadata.namespace, name) if kind and name else None


def schedule_of(job: Object) -> ObjectKey | None:
    owner = job.metadata.controller
    name = job.metadata.labels.get(labels.SCHEDULED_JOB)
    if owner and (owner.api_version, owner.kind) == (SCHEDULED.api_version, SCHEDULED.name):
        name = owner.name
    return ObjectKey(SCHEDULED.name, job.metadata.namespace, name) if name else None
