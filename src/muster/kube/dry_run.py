"""Asking the API server whether it would accept a write, without making it."""

from typing import Never

from muster.kube.client import Client, Json
from muster.kube.errors import ApiError
from muster.kube.resources import Resource
from muster.kube.transport import Query

_STAND_IN_NAMESPACE = "default"


class DryRun(Client):
    """A view of a client whose writes pass authorization, admission and validation, and then stop.

    It shares the client's connection, so it must not be closed.
    """

    def __init__(self, client: Client) -> None:
        self.transport, self.namespace, self._shape = client.transport, client.namespace, dict

    @property
    def raw(self) -> Never:
        raise TypeError("a dry run has no raw verbs, because their writes would be real")

    async def _call(
        self,
        method: str,
        path: str,
        body: object = None,
        query: Query | None = None,
        content_type: str = "application/json",
    ) -> Json:
        if method == "DELETE" and isinstance(body, dict):
            body = body | {"dryRun": ["All"]}  # The server ignores the query if there is a body.
        elif method != "GET":
            query = {**(query or {}), "dryRun": "All"}
        return await super()._call(method, path, body, query, content_type)


async def validate_elsewhere(client: Client, resource: Resource, body: Json) -> None:
    """Raise an `ApiError` if an object is invalid, although its namespace does not exist yet.

    The server refuses such an object before it validates it, so the dry run goes to a namespace
    that every cluster has. That namespace's own names, quotas and policies do not count.
    """
    moved = body | {"metadata": body["metadata"] | {"namespace": _STAND_IN_NAMESPACE}}
    try:
        strict = {"fieldValidation": "Strict"}
        await DryRun(client).create(resource, _STAND_IN_NAMESPACE, moved, strict)
    except ApiError as error:
        if error.failed_validation:
            raise
