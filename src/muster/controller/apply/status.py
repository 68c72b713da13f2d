"""The calls that a pass makes about its own job or schedule."""

from dataclasses import dataclass

import msgspec

from muster.api.fields import Json
from muster.api.objects import Metadata, Object, StoredJob
from muster.controller.cache.discovery import INSTALL
from muster.controller.cache.store import Cache
from muster.controller.keys import JobKey
from muster.kube.client import Client
from muster.kube.errors import ApiError, KubeError
from muster.kube.events import Recorder, Subject


class OutOfDateError(Exception):
    """The job has changed since we planned. The plan is dropped, never sent again."""


@dataclass(frozen=True)
class Subjects:
    client: Client
    cache: Cache
    recorder: Recorder

    async def write_status(self, key: JobKey, seen: Metadata, status: Json) -> StoredJob:
        resource = self.cache.informers[key.kind].resource
        body = {
            "apiVersion": resource.api_version,
            "kind": resource.kind,
            "metadata": {"name": seen.name, "resourceVersion": seen.resource_version},
            "status": status,
        }
        try:
            answer = await self.client.raw.replace(
                resource, key.namespace, key.name, body, "status"
            )
        except ApiError as error:
            if error.conflict or error.not_found:
                raise OutOfDateError from None
            raise
        stored = msgspec.json.decode(answer, type=StoredJob)
        if status.keys() - msgspec.json.decode(stored.status, type=dict[str, msgspec.Raw]).keys():
            raise KubeError(f"the CRD dropped Muster's fields from the status; {INSTALL}")
        self.cache.take_in(key.kind, answer)
        return stored

    async def confirm(self, key: JobKey, planned_for: StoredJob | None) -> None:
        """Without this, a stale cache would start a finished job again."""
        informer = self.cache.informers[key.kind]
        cached = self.cache.job(key)
        answer = await self.client.raw.get(informer.resource, key.namespace, key.name)
        live = self.cache.take_in(key.kind, answer) if answer else None
        if cached and not live:
            informer.forget(key.namespace, key.name, cached.metadata.uid)
        if _version(live) != _version(planned_for):
            raise OutOfDateError

    def tell(self, key: JobKey, uid: str, reason: str, message: str, warning: bool) -> None:
        resource = self.cache.informers[key.kind].resource
        subject = Subject(resource, key.namespace, key.name, uid, key.controller)
        self.recorder.record(subject, reason, message, warning)


def _version(job: Object | None) -> str | None:
    return job.metadata.resource_version if job else None
