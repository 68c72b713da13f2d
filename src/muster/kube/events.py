"""Recording Kubernetes events in the background. Similar events are combined, and may be lost."""

import asyncio
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import NamedTuple

import structlog

from muster.kube.client import Client, Json
from muster.kube.errors import ApiError, KubeError
from muster.kube.pacing import RateLimit
from muster.kube.resources import EVENTS, Resource

log = structlog.get_logger()

GATHER_SECONDS = 0.25
LONGEST_DELAY_SECONDS = 10
MOST_PENDING = 4096
MOST_QUOTED = 5
LONGEST_MESSAGE = 1024


class Subject(NamedTuple):
    """An event's `involvedObject`, and the component that reports it."""

    resource: Resource
    namespace: str
    name: str
    uid: str
    source: str


@dataclass
class _Burst:
    messages: list[str] = field(default_factory=list)
    count: int = 0

    def __str__(self) -> str:
        more = self.count - len(self.messages) if len(self.messages) == MOST_QUOTED else 0
        text = "; ".join(self.messages) + (f"; and {more} more" if more else "")
        return text[:LONGEST_MESSAGE]


@dataclass(frozen=True)
class _Sent:
    name: str
    count: int


_Topic = tuple[Subject, str, bool]


class Recorder:
    """Events with one subject and reason become one object, whose count goes up."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._pending: dict[_Topic, _Burst] = {}
        self._sent: dict[_Topic, _Sent] = {}
        self._waiting = asyncio.Event()
        self._rate_limit = RateLimit(per_second=50, burst=200)

    def record(self, subject: Subject, reason: str, message: str, warning: bool = False) -> None:
        topic = (subject, reason, warning)
        if (burst := self._pending.get(topic)) is None:
            if len(self._pending) >= MOST_PENDING:
                return
            burst = self._pending[topic] = _Burst()
        burst.count += 1
        if len(burst.messages) < MOST_QUOTED and message not in burst.messages:
            burst.messages.append(message)
        self._waiting.set()

    async def run(self) -> None:
        while True:
            await self._waiting.wait()
            await asyncio.sleep(GATHER_SECONDS)
            # While the client is busy, other requests go first, and more events get combined.
            for _ in range(round(LONGEST_DELAY_SECONDS / GATHER_SECONDS)):
                if not self._client.transport.is_busy:
                    break
                await asyncio.sleep(GATHER_SECONDS)
            self._waiting.clear()
            await self.flush()

    async def flush(self) -> None:
        for topic in list(self._pending):
            await self._rate_limit.wait()
            try:
                if burst := self._pending.pop(topic, None):
                    await self._send(topic, burst)
            except KubeError as error:
                log.debug("cannot record an event", reason=topic[1], error=str(error))

    async def _send(self, topic: _Topic, burst: _Burst) -> None:
        now = datetime.now(UTC).replace(microsecond=0)
        changes = {"message": str(burst), "count": burst.count, "lastTimestamp": now}
        earlier = self._sent.pop(topic, None)
        sent = await self._add_to(earlier, topic, changes) if earlier else None
        self._sent[topic] = sent or await self._create(topic, changes)
        if len(self._sent) > MOST_PENDING:
            del self._sent[next(iter(self._sent))]

    async def _add_to(self, sent: _Sent, topic: _Topic, changes: Json) -> _Sent | None:
        """Raise an event's count, or return None if it has expired, as it does after an hour."""
        count = sent.count + changes["count"]
        try:
            await self._client.patch(
                EVENTS, topic[0].namespace, sent.name, changes | {"count": count}
            )
        except ApiError as error:
            if error.not_found:
                return None
            raise
        return _Sent(sent.name, count)

    async def _create(self, topic: _Topic, changes: Json) -> _Sent:
        subject, reason, warning = topic
        name = f"{subject.name[:200].rstrip('.-')}.{time.time_ns():x}"
        event = {
            "metadata": {"name": name},
            "involvedObject": {
                "apiVersion": subject.resource.api_version,
                "kind": subject.resource.kind,
                "namespace": subject.namespace,
                "name": subject.name,
                "uid": subject.uid,
            },
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "source": {"component": subject.source},
            "reportingComponent": subject.source,
            "firstTimestamp": changes["lastTimestamp"],
        }
        await self._client.create(EVENTS, subject.namespace, event | changes)
        return _Sent(name, changes["count"])
