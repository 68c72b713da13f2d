"""An index of the jobs that wait for nodes, in all namespaces, made from their statuses."""

from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Callable
from operator import attrgetter

from muster.api.objects import StoredJob
from muster.api.settings import Settings
from muster.controller.reconciler import ObjectKey
from muster.kinds.registry import KINDS
from muster.model.contenders import Contender, Rivals, rivals_in
from muster.model.reading import read_job

_POSITION = attrgetter("position")


class ContenderIndex:
    def __init__(self, settings: Settings, enqueue: Callable[[ObjectKey], None]) -> None:
        self._settings = settings
        self._enqueue = enqueue
        self._by_key: dict[ObjectKey, Contender] = {}
        self._line: list[Contender] = []
        """The same contenders, sorted by position."""
        self._followers: dict[ObjectKey, set[ObjectKey]] = defaultdict(set)
        """For each job, those that were told that it is ahead of them, or blocks them."""
        self._watchers: set[ObjectKey] = set()
        """The jobs that were told of no such job, and so depend on every competitor."""

    def rivals_of(self, key: ObjectKey) -> Rivals | None:
        """Return a waiting job's rivals, and have the job enqueued when they change."""
        if (contender := self._by_key.get(key)) is None:
            return None
        rivals = rivals_in(self._line, self._index_of(contender))
        for named in filter(None, (rivals.ahead, rivals.blocker)):
            position = named.position
            self._followers[ObjectKey(position.kind, position.namespace, position.name)].add(key)
        if not rivals.ahead or (contender.keeps_nodes and not rivals.blocker):
            self._watchers.add(key)
        return rivals

    def job_changed(self, kind: str, old: StoredJob | None, new: StoredJob | None) -> None:
        if not (job := new or old) or kind not in KINDS:
            return
        key = ObjectKey(kind, job.metadata.namespace, job.metadata.name)
        before, after = self._by_key.get(key), self._read(kind, new) if new else None
        if before == after:
            return
        self._watchers.discard(key)
        if before:
            del self._by_key[key], self._line[self._index_of(before)]
        if after:
            self._by_key[key] = after
            insort(self._line, after, key=_POSITION)
        self._wake(key, list(filter(None, (before, after))))

    def _wake(self, changed: ObjectKey, versions: list[Contender]) -> None:
        affected = {
            key for key in self._watchers if any(map(self._by_key[key].competes_with, versions))
        }
        self._watchers -= affected
        for key in sorted(affected | self._followers.pop(changed, set())):
            self._enqueue(key)

    def _index_of(self, contender: Contender) -> int:
        return bisect_left(self._line, contender.position, key=_POSITION)

    def _read(self, kind: str, stored: StoredJob) -> Contender | None:
        # Every change to every job passes through here, and few jobs are worth decoding.
        if b'"capacityWait"' not in bytes(stored.status):
            return None
        return Contender.of(read_job(KINDS[kind], stored, self._settings))
