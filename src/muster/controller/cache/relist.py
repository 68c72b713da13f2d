"""Listing a namespace's jobs again, so that a job's dependents are known before it is deleted.

Each kind has its own watch. A short job can be created, finish and be deleted while another kind's
watch lags. A job of that other kind would then wait for it for ever.
"""

import asyncio
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from muster.kinds.registry import KINDS
from muster.kube.client import Client
from muster.kube.errors import ApiError
from muster.kube.informer import Informer


class JobRelister:
    """One relist serves every job that the namespace had by then, so many jobs share it."""

    def __init__(self, client: Client, informers: Mapping[str, Informer[Any]]) -> None:
        self._client = client
        self._informers = informers
        self._relisted: set[str] = set()
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    def has_relisted(self, uid: str) -> bool:
        """Return True if the caches have every job that was created before this one."""
        return uid in self._relisted

    def forget(self, uid: str) -> None:
        self._relisted.discard(uid)

    async def relist(self, namespace: str, *uids: str) -> None:
        async with self._locks[namespace]:
            if all(map(self.has_relisted, uids)):
                return
            before = self._uids(namespace)
            for informer in self._job_informers():
                await self._list(informer, namespace)
            self._relisted |= before & self._uids(namespace)

    async def _list(self, informer: Informer[Any], namespace: str) -> None:
        try:
            async for page in self._client.pages(informer.resource, namespace):
                for item in page.items:
                    informer.assume(item)
        except ApiError as error:
            if not error.not_found:  # A 404 means that the CRD has been removed, with its jobs.
                raise

    def _uids(self, namespace: str) -> set[str]:
        jobs = (job.metadata for informer in self._job_informers() for job in informer)
        return {job.uid for job in jobs if job.namespace == namespace}

    def _job_informers(self) -> list[Informer[Any]]:
        kinds = (informer for kind, informer in self._informers.items() if kind in KINDS)
        return [informer for informer in kinds if informer.synced.is_set()]
