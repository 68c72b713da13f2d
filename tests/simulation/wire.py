"""What lies between one operator's client and the store, and all that goes wrong there."""

import asyncio
import re
from collections import defaultdict
from contextlib import suppress

import msgspec

from muster.api.settings import Settings
from muster.controller.resources import owned_resources
from muster.install.resources import job_resource
from muster.kinds.registry import SERVED
from muster.kube.errors import ApiError, UnreachableError
from muster.kube.resources import EVENTS, NODES
from tests.simulation.store import at_version, label

LATENCY_SECONDS = 0.005
SLOW_SECONDS = 4
FAULTS = ("crash", "refused", "unsent", "unanswered", "slow to land", "slow to answer")

_RESOURCES = {
    each.plural: each
    for kind in SERVED.values()
    for each in (EVENTS, NODES, job_resource(kind), *owned_resources(kind, Settings()))
}
_PATH = re.compile(r"/(?:api|apis/[^/]+)/[^/]+(?:/namespaces/[^/]+)?/?([^/]*)/?([^/]*)/?([^/]*)")
_SELECTOR = re.compile(r"([^ =]+)(?:=(.*)| (in|notin) \((.*)\))?")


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
            return msgspec.json.encode(self._serve(method, path, query or {}, sent, content_type))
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
        kind, position = _RESOURCES[_PATH.fullmatch(path)[1]].kind, int(query["resourceVersion"])
        end = self._timeline.time() + query["timeoutSeconds"]
        while self._timeline.time() < end:
            await self._travel(LATENCY_SECONDS, path)
            while (silence := self._held_until[kind] - self._timeline.time()) > 0:
                await self._travel(LATENCY_SECONDS, path, after=silence)
            if position < self._expired_before[kind]:
                yield _line("ERROR", {"code": 410, "reason": "Expired"})
            self._news[kind].clear()
            changes = (each for each in self._store.history[position - 1 :] if each.kind == kind)
            if change := next(changes, None):
                position = change.version
                due = change.time + self.delays.get(kind, 0)
                if due > self._timeline.time():
                    await self._travel(LATENCY_SECONDS, path, after=due - self._timeline.time())
                yield _event(change, query)
            else:
                position = self._store.version
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(end + LATENCY_SECONDS):
                        await self._news[kind].wait()
        yield _line("BOOKMARK", {"metadata": {"resourceVersion": str(position)}})

    async def _travel(self, seconds, what, after=0):
        await asyncio.sleep(after + self._timeline.about(seconds, self._name, what))
        if self.dead:
            raise asyncio.CancelledError

    def _serve(self, method, path, query, body, content_type):
        plural, name, subresource = _PATH.fullmatch(path).groups()
        if not plural:
            return _discovery(path)
        if plural not in _RESOURCES:
            raise ApiError(403, "Forbidden")
        kind, store = _RESOURCES[plural].kind, self._store
        match method:
            case "GET" if not name:
                items = [each for each in store.list(kind) if _is_selected(each, query)]
                return {"metadata": {"resourceVersion": str(store.version)}, "items": items}
            case "GET" if found := store.get(kind, name):
                return found
            case "POST":
                return store.create("operator", body, dry_run="dryRun" in query)
            case "PUT":
                return store.replace("operator", kind, name, body, subresource)
            case "PATCH":
                return store.patch("operator", kind, name, body, "strategic" in content_type)
            case "DELETE":
                conditions, grace = body["preconditions"], body["gracePeriodSeconds"]
                return store.delete("operator", kind, name, conditions, grace)
        raise ApiError(404, "NotFound")


def _discovery(path):
    there = [each for each in _RESOURCES.values() if path.endswith(f"/{each.api_version}")]
    return {"resources": [{"name": r.plural, "kind": r.kind, "namespaced": True} for r in there]}


def _event(change, query):
    before, after = (each and _is_selected(each, query) for each in (change.old, change.new))
    if after:
        return _line("MODIFIED" if before else "ADDED", change.new)
    return _line("DELETED", at_version(change.old, change.version)) if before else b""


def _line(type_, found):
    return msgspec.json.encode({"type": type_, "object": found}) + b"\n"


def _is_selected(found, query):
    for term in filter(None, query.get("fieldSelector", "").split(",")):
        if found.get("status", {}).get("phase") == term.removeprefix("status.phase!="):
            return False
    if "labelSelector" not in query:
        return True
    key, value, operator, values = _SELECTOR.fullmatch(query["labelSelector"]).groups()
    if operator:
        return (label(found, key) in values.split(",")) == (operator == "in")
    return label(found, key) == value if value else label(found, key) is not None
