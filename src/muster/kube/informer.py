"""A cache of one resource that follows the API server: list, then watch, for ever."""

import asyncio
import random
import time
from collections.abc import Callable, Iterator
from contextlib import aclosing
from typing import Generic, Protocol, TypeVar

import msgspec
import structlog

from muster.kube.client import Client, WatchEvent
from muster.kube.errors import ApiError, KubeError
from muster.kube.pacing import RECONNECT_SECONDS, backoff
from muster.kube.resources import Resource

log = structlog.get_logger()

# A watch that ends sooner, even with no error, is not opened again at once.
STEADY_SECONDS = 15

Key = tuple[str, str]
"""An object's namespace, which may be empty, and its name."""


class Identified(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def namespace(self) -> str: ...
    @property
    def uid(self) -> str: ...


class Object(Protocol):
    @property
    def metadata(self) -> Identified: ...


T = TypeVar("T", bound=Object)


class _Metadata(msgspec.Struct, rename="camel"):
    name: str = ""
    namespace: str = ""
    resource_version: str = ""

    @property
    def key(self) -> Key:
        return self.namespace, self.name


class _Header(msgspec.Struct):
    metadata: _Metadata


_header = msgspec.json.Decoder(_Header).decode


class Informer(Generic[T]):
    """Keeps the objects that match, and calls `on_change(old, new)` after each change.

    `old` is None for an object that is new, and `new` is None for one that has gone or no longer
    matches; `old` is then its last known state. `decode` may return None for an object that is not
    worth keeping. Cached objects are shared: never change one.
    """

    def __init__(
        self,
        client: Client,
        resource: Resource,
        decode: Callable[[msgspec.Raw], T | None],
        on_change: Callable[[T | None, T | None], None],
        *,
        namespace: str | None = None,
        labels: str = "",
        fields: str = "",
        watch_seconds: int = 30,
        on_error: Callable[[KubeError | None], None] | None = None,
    ) -> None:
        """`on_error` replaces the log. It gets each error, and None when a watch starts again."""
        self.resource = resource
        self.labels = labels
        self.on_error = on_error
        self.synced = asyncio.Event()
        self.error: KubeError | None = None
        """Why the cache may be out of date, until a list succeeds again."""
        self._client = client
        self._decode = decode
        self._on_change = on_change
        self._scope = (resource, namespace, labels, fields)
        self._watch_seconds = watch_seconds
        self._objects: dict[Key, T] = {}
        self._versions: dict[Key, str] = {}
        """Each object's latest known version. It outlasts `forget` until the watch catches up."""
        self._position = "0"

    @property
    def position(self) -> str:
        """The resource version up to which the server has reported every change."""
        return self._position

    def get(self, namespace: str, name: str) -> T | None:
        return self._objects.get((namespace, name))

    def __iter__(self) -> Iterator[T]:
        return iter(self._objects.values())

    def assume(self, raw: msgspec.Raw) -> None:
        """Cache an object from the server's response to a request, ahead of the watch.

        The caller then reads its own writes. The object must be one that the watch selects.
        """
        metadata = _header(raw).metadata
        key, version = metadata.key, metadata.resource_version
        known = self._versions.get(key, self._position)
        # Removing the last finalizer is answered with the version from before the write.
        if _is_older(known, version) or (version == known and key in self._objects):
            self._versions[key] = version
            self._store(key, self._read(raw))

    def forget(self, namespace: str, name: str, uid: str) -> None:
        """Drop an object that the server has just said is gone, ahead of the watch."""
        if (cached := self.get(namespace, name)) and cached.metadata.uid == uid:
            self._store((namespace, name), None)

    def clear(self) -> None:
        """Drop all objects: the watch on a removed kind can end before it reports each deletion."""
        self.synced.clear()
        for key in list(self._objects):
            self._store(key, None)

    async def run(self) -> None:
        """Follow the server until cancelled.

        A cluster that is restored from a backup goes back to earlier versions. It accepts a watch
        from a version that it has yet to reach, and reports nothing until it gets there. So each
        watch begins with a look at the cluster's version. After an outage even that proves nothing,
        because the cluster may have caught up by other changes, so everything is listed again.
        """
        failed_lists, short_watches, must_list = 0, 0, True
        while True:
            watched_since = None
            try:
                if must_list or await self._cluster_went_back():
                    await self.relist()
                self._report(None)
                must_list, watched_since = False, time.monotonic()
                await self._watch()
            except KubeError as error:
                expired = isinstance(error, ApiError) and error.expired
                # A cut connection is not an outage, but a silent one may have hidden an outage.
                was_cut = watched_since and time.monotonic() - watched_since < self._watch_seconds
                must_list = expired or not was_cut
                if not expired:
                    self._report(error)
                    self.error = None if was_cut else error
            if watched_since is None:
                failed_lists += 1
                await asyncio.sleep(backoff(failed_lists, first=0.8, most=RECONNECT_SECONDS))
            elif time.monotonic() - watched_since >= min(STEADY_SECONDS, self._watch_seconds):
                failed_lists = short_watches = 0
            else:
                # Each of these rounds can cost the server a whole list, so the pause grows longer.
                failed_lists, short_watches = 0, short_watches + 1
                must_list = must_list or short_watches > 1
                await asyncio.sleep(backoff(short_watches, first=0.8, most=30))

    def _report(self, error: KubeError | None) -> None:
        if self.on_error:
            self.on_error(error)
        elif error:
            self.log_error(error)

    def log_error(self, error: KubeError) -> None:
        """Log an error, unless it only repeats the one that is already known."""
        if str(error) != str(self.error):
            log.warning("cannot watch", resource=self.resource.plural, error=str(error))

    async def _cluster_went_back(self) -> bool:
        resource, namespace, _, fields = self._scope
        version = await self._client.current_version(resource, namespace, fields)
        if went_back := _is_older(version, self._position):
            log.warning("the cluster has gone back to an earlier version", resource=resource.plural)
        return went_back

    async def relist(self) -> None:
        """Replace the cache's contents with a new list from the server."""
        before = self._versions.copy()
        listed: dict[Key, tuple[str, T]] = {}
        async for page in self._client.pages(*self._scope):
            for item in page.items:
                if found := self._read(item):
                    metadata = _header(item).metadata
                    listed[metadata.key] = metadata.resource_version, found
        # Nothing below waits, so readers see the whole list take effect in one step.
        self._position = page.metadata.resource_version
        # Only what was assumed meanwhile can be ahead of the list. The other versions may not
        # even be comparable with it: a cluster that is restored from a backup goes back in time.
        self._versions = dict(self._versions.items() - before.items())
        for key in (self._objects.keys() | self._versions.keys()) - listed.keys():
            self._update(key, self._position, None)
        for key, (version, found) in listed.items():
            self._update(key, version, found)
        self.error = None
        self.synced.set()

    async def _watch(self) -> None:
        # Watches that began together should not all end together.
        seconds = round(self._watch_seconds * random.uniform(1, 1.5))
        watch = self._client.watch(*self._scope, since=self._position, seconds=seconds)
        async with aclosing(watch):
            async for event in watch:
                self.handle(event)

    def handle(self, event: WatchEvent) -> None:
        """Apply the next event of the watch."""
        metadata = _header(event.object).metadata
        self._position = metadata.resource_version
        if event.type == "DELETED":
            self._update(metadata.key, self._position, None, last=self._read(event.object))
        elif event.type != "BOOKMARK" and not self._is_cached(metadata.key, self._position):
            self._update(metadata.key, self._position, self._read(event.object))

    def _update(self, key: Key, version: str, new: T | None, last: T | None = None) -> None:
        """Store what a list or watch reports, unless a response has given a newer version."""
        known = self._versions.get(key, "")
        if _is_older(version, known) or (version == known and new is not None):
            return
        self._versions[key] = version
        if new is None:
            del self._versions[key]
        self._store(key, new, last)

    def _is_cached(self, key: Key, version: str) -> bool:
        """Most events only repeat the response to our own write, and need not be decoded."""
        return self._versions.get(key) == version and key in self._objects

    def _store(self, key: Key, new: T | None, last: T | None = None) -> None:
        old = self._objects.get(key)
        if old is not None and (new is None or new.metadata.uid != old.metadata.uid):
            del self._objects[key]
            self._on_change(last or old, None)
            old = None
        if new is not None and new != old:
            self._objects[key] = new
            self._on_change(old, new)

    def _read(self, raw: msgspec.Raw) -> T | None:
        try:
            return self._decode(raw)
        except msgspec.MsgspecError as error:
            name = "/".join(_header(raw).metadata.key)
            log.error("cannot decode", resource=self.resource.plural, name=name, error=str(error))
            return None


def version_of(raw: msgspec.Raw) -> str:
    return _header(raw).metadata.resource_version


def has_reached(version: str, other: str) -> bool:
    return version == other or _is_older(other, version)


def _is_older(version: str, other: str) -> bool:
    """Versions of one resource have an order, but only where both are plain numbers."""
    return version.isdecimal() and other.isdecimal() and int(version) < int(other)
