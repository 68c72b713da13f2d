"""The log of one run of a container as it is written, however often the connection drops."""

import asyncio
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from itertools import count

import msgspec

from muster.api.pods import Pod
from muster.client.logs import sortable
from muster.kube.client import Client, lines
from muster.kube.errors import ApiError, KubeError
from muster.kube.pacing import backoff
from muster.kube.resources import PODS

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 2, 30
_STAMP = re.compile(r"\d{4}-\d\d-\d\dT\S+ ")


class RunLog:
    def __init__(
        self, client: Client, pod: Pod, container: str, number: int, tail: int | None
    ) -> None:
        """`number` is the container's restart count during this run."""
        self.over = asyncio.Event()
        """For whoever watches the pod to set. A stream's end may be a proxy's or a server's."""
        self._client = client
        self._pod = pod.metadata
        self._container = container
        self._number = number
        self._tail = tail
        self._last_stamp = ""
        self._with_last_stamp = 0

    async def read(self, restarts: int | None) -> AsyncGenerator[str, None]:
        """Each line once. `restarts` is the container's count now."""
        for tries in count(1):
            last_chance = self.over.is_set()
            pause = backoff(tries, FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS)
            try:
                if tries > 1:
                    restarts = await self._restarts()
                if restarts not in (self._number, self._number + 1):
                    return  # A kubelet keeps only the latest run and the one before.
                async with aclosing(self._new_lines(restarts != self._number)) as new:
                    async for line in new:
                        yield line
            except KubeError as error:
                # If the pod has been deleted already, its job's status has its last lines.
                if isinstance(error, ApiError) and error.code in (401, 403, 404):
                    return
            if last_chance:
                return
            # Only a read that begins after the run's end is sure to have its last lines.
            with suppress(TimeoutError):
                await asyncio.wait_for(self.over.wait(), pause)

    async def _restarts(self) -> int | None:
        """None if the pod has gone, even if another has its name."""
        body = await self._client.get(PODS, self._pod.namespace, self._pod.name)
        if not body or body["metadata"]["uid"] != self._pod.uid:
            return None
        container = msgspec.convert(body, Pod).container(self._container)
        return container.restart_count if container else None

    async def _new_lines(self, previous: bool) -> AsyncGenerator[str, None]:
        query = {"container": self._container, "timestamps": "true"}
        query["previous" if previous else "follow"] = "true"
        if self._last_stamp:
            query["sinceTime"] = self._last_stamp
        elif self._tail is not None:
            query["tailLines"] = str(self._tail)
        # The server rounds sinceTime down to a second, and many lines can have one stamp.
        resume_at, repeats = self._last_stamp, self._with_last_stamp
        async with aclosing(self._client.log(self._pod.namespace, self._pod.name, query)) as chunks:
            async for raw in lines(chunks):
                line = raw.decode(errors="replace")
                if not _STAMP.match(line):  # The kubelet's own complaints have none.
                    yield line
                    continue
                stamp, _, text = line.partition(" ")
                if repeats and sortable(stamp) <= sortable(resume_at):
                    if stamp == resume_at:
                        repeats -= 1
                    continue
                repeats = 0
                self._note(stamp)
                yield text

    def _note(self, stamp: str) -> None:
        self._with_last_stamp = self._with_last_stamp + 1 if stamp == self._last_stamp else 1
        self._last_stamp = stamp
