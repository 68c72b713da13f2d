"""Writes whose answers go straight into the cache, so that no pass is older than they are."""

from dataclasses import dataclass

import msgspec

from muster.api.fields import Json
from muster.api.objects import Metadata, View
from muster.controller.cache.store import Cache
from muster.kube.client import Client, PatchStyle
from muster.kube.errors import ApiError
from muster.kube.resources import Resource
from muster.kube.transport import Query


class _Deleted(View, frozen=True):
    """The object if it lingers, and otherwise perhaps only a `Status`."""

    metadata: Metadata = Metadata()


@dataclass(frozen=True)
class Writes:
    client: Client
    cache: Cache

    async def create(self, body: Json, query: Query | None = None) -> None:
        kind, namespace = body["kind"], body["metadata"]["namespace"]
        answer = await self.client.raw.create(self._resource(kind), namespace, body, query)
        self.cache.take_in(kind, answer)

    async def patch(self, kind: str, target: Metadata, body: Json, style: PatchStyle) -> None:
        """It is no error if the object has gone."""
        try:
            answer = await self.client.raw.patch(
                self._resource(kind), target.namespace, target.name, body, style=style
            )
        except ApiError as error:
            if not error.not_found:
                raise
            self._forget(kind, target)
        else:
            self.cache.take_in(kind, answer)

    async def delete(self, kind: str, target: Metadata, force: bool = False) -> bool:
        """Returns whether it was there."""
        answer = await self.client.raw.delete(
            self._resource(kind),
            target.namespace,
            target.name,
            uid=target.uid,
            grace_seconds=0 if force else None,
        )
        if answer and msgspec.json.decode(answer, type=_Deleted).metadata.deleting:
            self.cache.take_in(kind, answer)
        else:
            self._forget(kind, target)
        return answer is not None

    def _forget(self, kind: str, target: Metadata) -> None:
        self.cache.informers[kind].forget(target.namespace, target.name, target.uid)

    def _resource(self, kind: str) -> Resource:
        return self.cache.informers[kind].resource
