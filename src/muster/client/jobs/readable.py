"""Listing every job that the user may read, and noting what had to be left out."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field

from muster.client.errors import NOT_INSTALLED
from muster.client.jobs.lookup import RESOURCES, ClusterObject
from muster.kinds.registry import KINDS
from muster.kube.client import Client
from muster.kube.errors import ApiError, KubeError
from muster.kube.resources import NAMESPACES
from muster.plan.messages import some_of

LISTS_AT_ONCE = 16


@dataclass
class Readable:
    jobs: list[ClusterObject] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """Each is a phrase that says which jobs the user may not list."""


async def readable_jobs(client: Client, namespace: str | None) -> Readable:
    """A `namespace` of None means every namespace. Raises `KubeError` if nothing may be read."""
    lister, found = _Lister(client), Readable()
    forbidden = await lister.read(list(KINDS), namespace)
    by_namespace = {namespace: forbidden} if namespace else {}
    if forbidden and not namespace:
        # Most users have rights in a few namespaces, and none for the whole cluster.
        try:
            names = [each["metadata"]["name"] for each in await client.list_all(NAMESPACES)]
        except ApiError as error:
            if error.code != 403:
                raise
            names = [client.namespace]
            outside = f"outside the namespace {client.namespace}"
            found.left_out.append(f"{_in_words(forbidden)} {outside}")
        refused = await asyncio.gather(*(lister.read(forbidden, each) for each in names))
        by_namespace = dict(zip(names, refused, strict=True))
    if not lister.has_answer:
        raise lister.refusal or KubeError(NOT_INSTALLED)

    namespaces = defaultdict[str, list[str]](list)
    for name, kinds in by_namespace.items():
        if kinds:
            namespaces[_in_words(kinds)].append(name)
    found.left_out += (f"{what} in {some_of(where)}" for what, where in namespaces.items())
    found.jobs = lister.jobs
    return found


class _Lister:
    def __init__(self, client: Client) -> None:
        self.jobs: list[ClusterObject] = []
        self.has_answer = False
        self.refusal: ApiError | None = None
        self._client = client
        self._few_at_once = asyncio.Semaphore(LISTS_AT_ONCE)

    async def read(self, kinds: list[str], namespace: str | None) -> list[str]:
        """Add the jobs of these kinds to `jobs`, and return the kinds that are forbidden."""
        allowed = await asyncio.gather(*(self._read(kind, namespace) for kind in kinds))
        return [kind for kind, is_allowed in zip(kinds, allowed, strict=True) if not is_allowed]

    async def _read(self, kind: str, namespace: str | None) -> bool:
        try:
            async with self._few_at_once:
                bodies = await self._client.list_all(RESOURCES[kind], namespace)
        except ApiError as error:
            if error.code == 403:
                self.refusal = error
                return False
            if not error.not_found:  # A kind that is not installed has no jobs.
                raise
        else:
            self.has_answer = True
            self.jobs += map(ClusterObject, bodies)
        return True


def _in_words(kinds: list[str]) -> str:
    if len(kinds) == len(KINDS):
        return "all jobs"
    if len(kinds) > len(KINDS) / 2:
        return f"all jobs but {' and '.join(f'{k}s' for k in KINDS if k not in kinds)}"
    return some_of([f"{kind}s" for kind in kinds])
