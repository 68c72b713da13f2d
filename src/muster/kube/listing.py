"""Listing the objects of a kind that the cluster may not serve."""

from collections.abc import AsyncIterator
from typing import TypeVar

import msgspec

from muster.kube.client import Client
from muster.kube.errors import ApiError
from muster.kube.resources import Resource

T = TypeVar("T")


async def each_of(
    client: Client,
    resource: Resource,
    namespace: str | None,
    shape: type[T],
    labels: str = "",
    fields: str = "",
) -> AsyncIterator[T]:
    """Yield each object, or none if the kind's CRD is absent or serves only other versions."""
    try:
        async for page in client.pages(resource, namespace, labels, fields):
            for item in page.items:
                yield msgspec.json.decode(item, type=shape)
    except ApiError as error:
        if not error.not_found:
            raise
