"""Watches on jobs that are not this operator's. Each lasts only while some job waits for one."""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

from muster.api.objects import StoredJob
from muster.controller.cache.store import decode_result
from muster.controller.keys import JobKey
from muster.controller.options import KindName
from muster.kube.client import Client
from muster.kube.discovery import UnknownKindError, find_resource, preferred_version
from muster.kube.errors import KubeError
from muster.kube.informer import Informer
from muster.kube.kubeconfig import Config
from muster.kube.pacing import backoff
from muster.kube.resources import Resource

OnChange = Callable[[str, Resource, StoredJob | None, StoredJob | None], None]
"""Its first argument is the cluster."""
Wake = Callable[[JobKey], None]


class Place(NamedTuple):
    cluster: str
    namespace: str
    kind: KindName


class Lookout:
    def __init__(self, client: Client, place: Place, on_change: OnChange, wake: Wake) -> None:
        self.informer: Informer[StoredJob] | None = None
        self.trouble: KubeError | None = None
        self.has_answered = False
        """If only to refuse."""
        self.users: set[JobKey] = set()
        self._wake = wake
        self.task = asyncio.create_task(self._run(client, place, on_change))

    @property
    def kind_is_absent(self) -> bool:
        return isinstance(self.trouble, UnknownKindError)

    async def _run(self, client: Client, place: Place, on_change: OnChange) -> None:
        resource = await self._discover(client, place.kind)
        self.informer = Informer(
            client,
            resource,
            decode_result,
            partial(on_change, place.cluster, resource),
            namespace=place.namespace,
            on_error=self._note,
        )
        await self.informer.run()

    async def _discover(self, client: Client, kind: KindName) -> Resource:
        failures = 0
        while True:
            try:
                version = kind.version and kind.api_version
                version = version or await preferred_version(client, kind.group)
                return await find_resource(client, version, kind.kind)
            except KubeError as error:
                self._note(error)
            failures += 1
            await asyncio.sleep(backoff(failures, first=0.8, most=30))

    def _note(self, trouble: KubeError | None) -> None:
        news = not self.has_answered or str(trouble) != str(self.trouble)
        self.trouble, self.has_answered = trouble, True
        for key in self.users if news else ():
            self._wake(key)


class Lookouts:
    def __init__(
        self, client: Client, remote: Mapping[str, Config], on_change: OnChange, wake: Wake
    ) -> None:
        self.open: dict[Place, Lookout] = {}
        self._client = client
        self._configs = remote
        self._remote_clients: dict[str, Client] = {}
        self._on_change = on_change
        self._wake = wake

    def use(self, place: Place, user: JobKey) -> Lookout:
        if place.cluster and place.cluster not in self._remote_clients:
            self._remote_clients[place.cluster] = Client(self._configs[place.cluster])
        if place not in self.open:
            client = self._remote_clients.get(place.cluster, self._client)
            self.open[place] = Lookout(client, place, self._on_change, self._wake)
        self.open[place].users.add(user)
        return self.open[place]

    def leave(self, user: JobKey) -> None:
        for place, lookout in list(self.open.items()):
            lookout.users.discard(user)
            if not lookout.users:
                self.open.pop(place).task.cancel()

    async def aclose(self) -> None:
        tasks = [self.open.pop(place).task for place in list(self.open)]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for client in self._remote_clients.values():
            await client.transport.close()
