"""Recording what happens in a namespace of the real API server, in the form that a `Store` does."""

import asyncio
import json
import time

from muster.kinds.registry import KINDS
from tests.support.store import Change, uid_of
from tests.support.waiting import eventually

LONGER_THAN_A_TEST = 600


class History:
    def __init__(self, world):
        self._world = world
        self._changes, self._latest = [], {kind: {} for kind in ("Pod", "Workload", *KINDS)}
        self._tasks = world.call(self._start())

    def finish(self):
        """Return every change so far. One etcd holds all kinds, so their versions have an order."""
        eventually(lambda: all(map(self._has_caught_up, self._latest)))
        self._world.call(self._stop())
        return sorted(self._changes, key=lambda change: change.version)

    def _has_caught_up(self, kind):
        def versions(objects):
            return {each["metadata"]["resourceVersion"] for each in objects}

        return versions(self._world.list(kind)) == versions([*self._latest[kind].values()])

    async def _start(self):
        tasks = []
        for kind in self._latest:
            place = self._world.resources[kind], self._world.namespace
            since = await self._world.client.current_version(*place)
            watch = self._world.client.watch(*place, since=since, seconds=LONGER_THAN_A_TEST)
            tasks.append(asyncio.create_task(self._follow(kind, watch)))
        return tasks

    async def _stop(self):
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)

    async def _follow(self, kind, watch):
        async for event in watch:
            if event.type != "BOOKMARK":
                found, latest = json.loads(bytes(event.object)), self._latest[kind]
                old, new = latest.get(uid_of(found)), None if event.type == "DELETED" else found
                version = int(found["metadata"]["resourceVersion"])
                self._changes.append(Change(version, time.monotonic(), None, kind, old, new))
                latest[uid_of(found)] = found
                if not new:
                    del latest[uid_of(found)]
