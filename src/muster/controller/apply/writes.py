"""Writes whose responses go straight into the cache, so that no reconcile is behind them."""

from dataclasses import dataclass

import msgspec

from muster.api.fields import Json
from muster.api.objects import Metadata, View
from muster.controller.cache.store import Cache
from muster.kube.client import Client, PatchStyle
from muster.kube.errors import ApiError
from muster.kube.resources import Resource
from muster.kube.transport import Query

STRICT = {"fieldValidation": "Strict"}
"""With this query, the API server refuses unknown fields instead of dropping them."""


class _Deleted(View, frozen=True):
    """The response to a delete: the object if it is still terminating, or else maybe a `Status`."""

    metadata: Metadata = Metadata()


@dataclass(frozen=True)
class WriteThrough:
    client: Client
    cache: Cache

    async def create(self, body: Json, query: Query | None = None) -> None:
        kind, namespace = body["kind"], body["metadata"]["namespace"]
        response = await self.client.raw.create(self._resource(kind), namespace, body, query)
        self.cache.assume(kind, response)

    async def patch(
        self, kind: str, target: Metadata, body: Json, style: PatchStyle, subresource: str = ""
    ) -> None:
        """Patch an object. It is not an error if the object has been deleted."""
        try:
            response = await self.client.raw.patch(
                self._resource(kind), target.namespace, target.name, body, subresource, style
            )
        except ApiError as error:
            if not error.not_found:
                raise
            self._forget(kind, target)
        else:
            self.cache.assume(kind, response)

    async def delete(
        self, kind: str, target: Metadata, force: bool = False, if_unchanged: bool = False
    ) -> bool:
        """Delete an object. Return False if it is gone, or with `if_unchanged`, has changed."""
        response = await self.client.raw.delete(
            self._resource(kind),
            target.namespace,
            target.name,
            uid=target.uid,
            version=target.resource_version if if_unchanged else None,
            grace_seconds=0 if force else None,
        )
        if response and msgspec.json.decode(response, type=_Deleted).metadata.deleting:
            self.cache.assume(kind, response)
        elif response or not if_unchanged:
            self._forget(kind, target)
        return response is not None

    def _forget(self, kind: str, target: Metadata) -> None:
        self.cache.informers[kind].forget(target.namespace, target.name, target.uid)

    def _resource(self, kind: str) -> Resource:
        return self.cache.informers[kind].resource
