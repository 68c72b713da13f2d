"""Asking the API server where it keeps a kind of object."""

import re
from urllib.parse import quote

import msgspec

from muster.kube.client import Client
from muster.kube.decoding import decode
from muster.kube.errors import ApiError, KubeError
from muster.kube.resources import Resource

_API_VERSION = re.compile(r"([a-z0-9][-a-z0-9.]*/)?v[a-z0-9]+")


class _Entry(msgspec.Struct):
    name: str
    kind: str
    namespaced: bool
    verbs: list[str] = []


class _Entries(msgspec.Struct):
    resources: list[_Entry] = []


class _Version(msgspec.Struct, rename="camel"):
    group_version: str = ""


class _Group(msgspec.Struct, rename="camel"):
    preferred_version: _Version = msgspec.field(default_factory=_Version)


class UnknownKindError(KubeError):
    pass


async def preferred_version(client: Client, group: str) -> str:
    """Return the API version that the cluster prefers for a group, such as `batch/v1`."""
    try:
        body = await client.transport.request("GET", f"/apis/{quote(group, safe='')}")
    except ApiError as error:
        if error.not_found:
            raise UnknownKindError(f"the cluster has no API group {group}") from None
        raise
    return decode(body, _Group).preferred_version.group_version


async def find_resource(client: Client, api_version: str, kind: str) -> Resource:
    for entry in await _entries(client, api_version):
        if entry.kind == kind and "/" not in entry.name:
            return Resource(api_version, kind, entry.name, entry.namespaced)
    raise UnknownKindError(f"the cluster has no kind {kind} in {api_version}")


async def _entries(client: Client, api_version: str) -> list[_Entry]:
    if not _API_VERSION.fullmatch(api_version):
        return []
    try:
        path = f"/{'apis' if '/' in api_version else 'api'}/{api_version}"
        body = await client.transport.request("GET", path)
    except ApiError as error:
        if error.not_found:
            return []
        raise
    return decode(body, _Entries).resources


async def has_kind(client: Client, api_version: str, kind: str) -> bool:
    try:
        await find_resource(client, api_version, kind)
    except UnknownKindError:
        return False
    return True


async def can_create(client: Client, api_version: str, kind: str) -> bool:
    """Unlike `has_kind`, this is false from the moment that a CRD's deletion begins."""
    entries = await _entries(client, api_version)
    return any(each.kind == kind and "create" in each.verbs for each in entries)
