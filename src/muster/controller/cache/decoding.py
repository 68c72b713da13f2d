"""Which fields of each kind of object the cache keeps."""

import msgspec

from muster.api import kueue
from muster.api.objects import Object, OwnedObject, StoredJob
from muster.api.pods import Pod
from muster.controller.keys import key_of
from muster.kinds.custom_resources import CUSTOM_RESOURCES
from muster.kube.resources import JOBS, PODS, SERVICES, Resource

LONGEST_ANNOTATION = 1024

LABELLED = (PODS, SERVICES)
"""These carry Muster's labels, so a watch can select them. Other kinds are filtered on arrival."""

_VIEWS: dict[str, type[Object]] = {
    "Pod": Pod,
    "Service": Object,
    kueue.WORKLOAD: kueue.Workload,
    **dict.fromkeys([*CUSTOM_RESOURCES, JOBS.kind], StoredJob),
}


def decode_any(kind: str, raw: msgspec.Raw) -> Object:
    return msgspec.json.decode(raw, type=_VIEWS.get(kind, OwnedObject))


def decode_job(raw: msgspec.Raw) -> StoredJob:
    job = msgspec.json.decode(raw, type=StoredJob)
    # Without the copies, each job would keep the whole page of the list that it came in alive.
    return StoredJob(job.metadata, job.spec.copy(), job.status.copy())


def decode_without_spec(raw: msgspec.Raw) -> StoredJob:
    """Decode a job that another controller runs. Muster needs only its metadata and status."""
    job = msgspec.json.decode(raw, type=StoredJob)
    return StoredJob(job.metadata, status=job.status.copy())


def decode_owned(resource: Resource, raw: msgspec.Raw) -> Object | None:
    """Decode an object that a job may own, or return None if it belongs to no job."""
    if resource in LABELLED:
        return _without_long_annotations(msgspec.json.decode(raw, type=_VIEWS[resource.kind]))
    if key_of(msgspec.json.decode(raw, type=Object)):
        return decode_any(resource.kind, raw)
    return None


def _without_long_annotations(found: Object) -> Object:
    """Each pod has its template's annotations, which can be 256 KiB. Ours are short."""
    annotations = found.metadata.annotations
    for key in [key for key, text in annotations.items() if len(text) > LONGEST_ANNOTATION]:
        del annotations[key]
    return found
