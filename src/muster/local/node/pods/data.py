"""What a pod is given from the API server: the contents of ConfigMaps and Secrets, and tokens."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import msgspec

from muster.kube.client import Json
from muster.kube.resources import SECRETS, Resource
from muster.local.node.errors import MissingError
from muster.local.node.objects.container import DataRef
from muster.local.node.pods.tokens import Tokens

Fetch = Callable[[Resource, str], Awaitable[Json | None]]
"""Reads an object of the pod's namespace, by its name."""


@dataclass(frozen=True)
class Data:
    fetch: Fetch
    tokens: Tokens

    async def everything(self, resource: Resource, ref: DataRef) -> dict[str, bytes]:
        found = await self.fetch(resource, ref.name)
        if found is None:
            if ref.optional:
                return {}
            raise MissingError(f'{resource.kind.lower()} "{ref.name}" not found')
        if resource == SECRETS:
            return msgspec.convert(found.get("data", {}), dict[str, bytes])
        texts = {key: text.encode() for key, text in found.get("data", {}).items()}
        return texts | msgspec.convert(found.get("binaryData", {}), dict[str, bytes])

    async def one(self, resource: Resource, ref: DataRef) -> bytes | None:
        value = (await self.everything(resource, ref)).get(ref.key)
        if value is None and not ref.optional:
            raise MissingError(f"couldn't find key {ref.key} in {resource.kind} {ref.name}")
        return value
