"""The counters that are labelled with a namespace. Their series go when the namespace does."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import msgspec
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from muster.api.objects import Name, View
from muster.kube.client import Client
from muster.kube.informer import Informer
from muster.kube.resources import NAMESPACES

# A job may fail just before its namespace is deleted, and an alert needs that count to be scraped.
LAST_SCRAPE_SECONDS = 60


class Family(NamedTuple):
    help: str
    label: str
    """The name of the label that its series have beside `job_namespace`."""


class _Namespace(View, frozen=True):
    metadata: Name


class NamespaceCounters(Collector):
    def __init__(self, families: Mapping[str, Family]) -> None:
        self._families = families
        self._counts = defaultdict[str, dict[tuple[str, str], float]](lambda: defaultdict(int))
        """For each namespace, the counts by family and by the value of its other label."""
        self._unscraped: set[str] = set()

    def add(self, family: str, namespace: str, label: str, amount: float) -> None:
        """An amount of 0 creates the series, so that `rate` sees its first increase."""
        self._counts[namespace][family, label] += amount
        if amount:
            self._unscraped.add(namespace)

    def collect(self) -> Iterator[CounterMetricFamily]:
        families = {
            name: CounterMetricFamily(name, family.help, labels=["job_namespace", family.label])
            for name, family in self._families.items()
        }
        for namespace, counts in self._counts.items():
            for (name, label), count in counts.items():
                families[name].add_metric((namespace, label), count)
        self._unscraped.clear()
        yield from families.values()

    async def follow_namespaces(self, client: Client) -> None:
        """Drop the series of each namespace that is deleted, until cancelled."""

        def drop(name: str) -> None:
            if not namespaces.get("", name):  # It may have been created again.
                self._counts.pop(name, None)
                self._unscraped.discard(name)

        def changed(old: _Namespace | None, new: _Namespace | None) -> None:
            if old and not new:
                name = old.metadata.name
                if name in self._unscraped:
                    asyncio.get_running_loop().call_later(LAST_SCRAPE_SECONDS, drop, name)
                else:
                    drop(name)

        namespaces = Informer(client, NAMESPACES, msgspec.json.Decoder(_Namespace).decode, changed)
        await namespaces.run()
