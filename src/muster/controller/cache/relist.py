"""Making sure that a job's dependents are known before the job is deleted.

Each kind has its own watch. A short job can come and go while another kind's watch is silent, and
a job of that kind would then wait for it for ever.
"""

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from muster.kinds.registry import KINDS
from muster.kube.client import Client
from muster.kube.errors import ApiError
from muster.kube.informer import Informer


class Sweeps:
    """One sweep serves every job that its namespace had by then, so many jobs need few sweeps."""

    def __init__(self, client: Client, informers: Mapping[str, Informer[Any]]) -> None:
        self._client = client
        self._informers = informers
        self._covered: set[str] = set()
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def covers(self, uid: str) -> bool:
        """Whether the caches have every job that was created before this one."""
        return uid in self._covered

    def forget(self, uid: str) -> None:
        self._covered.discard(uid)

    async def cover(self, namespace: str, *uids: str) -> None:
        async with self._locks[namespace]:
            if all(map(self.covers, uids)):
                return
            before = self._uids(namespace)
            for informer in self._jobs():
                await self._read_afresh(informer, namespace)
            self._covered |= before & self._uids(namespace)

    async def _read_afresh(self, informer: Informer[Any], namespace: str) -> None:
        try:
            async for page in self._client.pages(informer.resource, namespace):
                for item in page.items:
                    informer.assume(item)
        except ApiError as error:
            if not error.not_found:  # Its CRD has been removed, and its jobs with it.
                raise

    def _uids(self, namespace: str) -> set[str]:
        jobs = (job.metadata for informer in self._jobs() for job in informer)
        return {job.uid for job in jobs if job.namespace == namespace}

    def _jobs(self) -> list[Informer[Any]]:
        kinds = (informer for kind, informer in self._informers.items() if kind in KINDS)
        return [informer for informer in kinds if informer.synced.is_set()]
