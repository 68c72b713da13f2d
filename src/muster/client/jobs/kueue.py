"""Reading the Workload in which Kueue records the admission of a queued job."""

from collections.abc import Iterable

import msgspec

from muster.api.kueue import Workload
from muster.api.objects import Metadata
from muster.install.kueue_api import workloads
from muster.kube.client import Client


async def workloads_in(client: Client, version: str, namespace: str) -> list[Workload]:
    found = await client.list_all(workloads(version), namespace) if version else []
    return msgspec.convert(found, list[Workload])


def workload_of(job: Metadata, among: Iterable[Workload]) -> Workload | None:
    """A job may have an earlier Workload too, which is finished or is being deleted."""
    owned = (w for w in among if any(each.uid == job.uid for each in w.metadata.owner_references))
    return min(owned, key=lambda w: (w.metadata.deleting, w.holds("Finished")), default=None)
