"""The network between one operator's client and the store, with its latency and its faults."""

import asyncio
from collections import defaultdict
from contextlib import suppress

import msgspec

from muster.kube.errors import ApiError, UnreachableError
from tests.support.memory_api import kind_at, respond, watch_event, watch_line

LATENCY_SECONDS = 0.005
SLOW_SECONDS = 4
FAULTS = ("crash", "refused", "unsent", "unanswered", "slow to land", "slow to answer")


class Wire:
    """Stands in for `Transport`. Reads are current, as on a real server; only watches lag."""

    def __init__(self, timeline, store, name, next_fault, on_crash):
        self.dead = False
        self.delays = {}
        """By kind, how many seconds each change takes to arrive."""
        self._timeline = timeline
        self._store = store
        self._name = name
        self._next_fault = next_fault
        self._on_crash = on_crash
        self._held_until = defaultdict(float)
        self._expired_before = defaultdict(int)
        self._news = defaultdict(asyncio.Event)
        store.listeners.append(lambda change: self._news[change.kind].set())

    def hold(self, kind, seconds, drop=False):
        """This kind's watch falls silent. Then it catches up, or else it has to list again."""
        self._held_until[kind] = max(self._held_until[kind], self._timeline.time() + seconds)
        if drop:
            self._timeline.call_later(seconds - LATENCY_SECONDS, self._expire, kind)

    def _expire(self, kind):
        self._expired_before[kind] = self._store.version
        self._news[kind].set()

    async def request(self, method, path, query=None, body=None, content_type="", accept=""):
        sent = msgspec.json.decode(body) if body else {}
        what = method, path, sent.get("metadata", {}).get("name")
        await self._travel(LATENCY_SECONDS, what)
        fault = self._next_fault(what)
        if fault == "refused":
            raise ApiError(500, "InternalError")
        if fault == "unsent":
            raise UnreachableError("the connection was refused")
        if fault == "slow to land":
            await self._travel(SLOW_SECONDS, what)
        try:
            return respond(self._store, method, path, query or {}, sent, content_type)
        finally:
            if fault == "crash":
                self._on_crash()
            await self._travel(SLOW_SECONDS if fault == "slow to answer" else LATENCY_SECONDS, what)
            if fault == "unanswered":
                raise UnreachableError("the connection was reset")

    async def stream(self, path, query, seconds):
        if path.endswith("/log"):
            yield b"the last words\n"
            return
        kind, position = kind_at(path), int(query["resourceVersion"])
        end = self._timeline.time() + query["timeoutSeconds"]
        while self._timeline.time() < end:
            await self._travel(LATENCY_SECONDS, path)
            while (silence := self._held_until[kind] - self._timeline.time()) > 0:
                await self._travel(LATENCY_SECONDS, path, after=silence)
            if position < self._expired_before[kind]:
                yield watch_line("ERROR", {"code": 410, "reason": "Expired"})
            self._news[kind].clear()
            changes = (each for each in self._store.history[position - 1 :] if each.kind == kind)
            if change := next(changes, None):
                position = change.version
                due = change.time + self.delays.get(kind, 0)
                if due > self._timeline.time():
                    await self._travel(LATENCY_SECONDS, path, after=due - self._timeline.time())
                yield watch_line(*event) if (event := watch_event(change, query)) else b""
            else:
                position = self._store.version
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(end + LATENCY_SECONDS):
                        await self._news[kind].wait()
        yield watch_line("BOOKMARK", {"metadata": {"resourceVersion": str(position)}})

    async def _travel(self, seconds, what, after=0):
        await asyncio.sleep(after + self._timeline.about(seconds, self._name, what))
        if self.dead:
            raise asyncio.CancelledError
