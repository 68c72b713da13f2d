"""The operator's Lease, on which its leader says what it runs, and from which commands learn it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta

import msgspec

from muster.api.fields import Json
from muster.api.labels import as_selector
from muster.api.objects import moment
from muster.install.deployments import LEASE_NAME, Scope
from muster.install.objects import LABELS, NAMESPACE, VERSION
from muster.kube.client import Client
from muster.kube.errors import ApiError
from muster.kube.resources import LEASES

ANNOTATION = "muster.dev/operator"


class Leader(msgspec.Struct, frozen=True):
    """The Muster that holds a Lease, or held it last."""

    identity: str
    version: str
    namespace: str
    """The namespace whose jobs it runs. Empty means all namespaces."""
    kinds: tuple[str, ...]

    @property
    def scope(self) -> Scope:
        return Scope(self.namespace, frozenset(kind.lower() for kind in self.kinds))


def lease_metadata(identity: str, namespace: str, kinds: Sequence[str]) -> Json:
    leader = msgspec.json.encode(Leader(identity, VERSION, namespace, tuple(kinds))).decode()
    return {"labels": LABELS, "annotations": {ANNOTATION: leader}}


@dataclass(frozen=True)
class OperatorLease:
    namespace: str
    name: str
    leader: Leader
    holder: str
    """Empty once the Lease is released. It differs from `leader` if another program holds it."""
    renewed: datetime
    duration: timedelta

    def is_held(self, now: datetime) -> bool:
        return bool(self.holder) and now <= self.renewed + self.duration

    def __str__(self) -> str:
        return f"Lease {self.namespace}/{self.name}"


async def find(client: Client, *likely_namespaces: str) -> list[OperatorLease]:
    """Find the Leases that this user may read. An operator without --leader-elect has none."""
    selector = as_selector(LABELS)
    try:
        found = await client.list_all(LEASES, None, selector)
    except ApiError as error:
        if error.code != 403:
            raise
        namespaces = sorted({NAMESPACE, *likely_namespaces})
        found = [body for each in namespaces for body in await _in(client, each, selector)]
    return list(filter(None, map(_read, found)))


async def _in(client: Client, namespace: str, selector: str) -> list[Json]:
    with suppress(ApiError):
        return await client.list_all(LEASES, namespace, selector)
    with suppress(ApiError):
        return list(filter(None, [await client.get(LEASES, namespace, LEASE_NAME)]))
    return []


def _read(body: Json) -> OperatorLease | None:
    try:
        leader = msgspec.json.decode(body["metadata"]["annotations"][ANNOTATION], type=Leader)
    except (KeyError, msgspec.MsgspecError):
        return None
    return lease_of(leader, body)


def lease_of(leader: Leader, body: Json) -> OperatorLease | None:
    metadata, spec = body["metadata"], body.get("spec", {})
    # The API server's clock stamps each write, so this holds even if the leader's clock is wrong.
    renewed = last_written(body) or moment(spec.get("renewTime"))
    if renewed is None:
        return None
    duration = timedelta(seconds=spec.get("leaseDurationSeconds", 0))
    holder = spec.get("holderIdentity", "")
    return OperatorLease(metadata["namespace"], metadata["name"], leader, holder, renewed, duration)


def last_written(body: Json, subresource: str = "") -> datetime | None:
    """When the API server last stored a change to an object, or to one of its subresources."""
    entries = body["metadata"].get("managedFields", [])
    times = (moment(e.get("time")) for e in entries if e.get("subresource", "") == subresource)
    return max(filter(None, times), default=None)
