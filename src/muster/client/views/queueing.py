"""A job's place in Kueue: its queue, its Workload, and who uses the quota that it waits for."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from muster.api import kueue
from muster.api.kueue import Workload
from muster.client.jobs.kueue import workload_of, workloads_in
from muster.install.kueue_api import kueue_version, local_queues
from muster.kube.client import Client
from muster.kube.errors import ApiError
from muster.model.job import Job


@dataclass(frozen=True)
class Queueing:
    queue: str
    """The name of the LocalQueue."""
    workload: Workload | None = None
    queues: Mapping[str, str] | None = None
    """The ClusterQueue of each of the namespace's LocalQueues. None if they could not be read."""
    quota_holders: Sequence[str] = ()
    """The owners of the namespace's other Workloads that hold quota in the same ClusterQueue."""
    error: str = ""
    """Why the Workload could not be read."""

    @property
    def cluster_queue(self) -> str:
        admission = self.workload.status.admission if self.workload else None
        return admission.cluster_queue if admission else (self.queues or {}).get(self.queue, "")

    @property
    def why_waiting(self) -> str:
        return self.workload.why_waiting if self.workload else ""


def queue_of(job: Job[Any]) -> str:
    """The job's LocalQueue. It is empty if the job has none, or runs outside it."""
    return "" if job.status.tracking.queued_by == "Nobody" else kueue.queue_of(job.metadata.labels)


async def read_queueing(client: Client, job: Job[Any]) -> Queueing | None:
    """Return None for a job that has ended or is in no queue."""
    if job.status.ending or not (queue := queue_of(job)):
        return None
    try:
        if not (version := await kueue_version(client)):
            return Queueing(queue, error="the cluster does not serve Kueue's API")
        everyone = await workloads_in(client, version, job.namespace)
    except ApiError as error:
        return Queueing(queue, error=str(error))
    found = Queueing(queue, workload_of(job.metadata, everyone))
    with suppress(ApiError):
        there = await client.list_all(local_queues(version), job.namespace)
        queues = {q["metadata"]["name"]: q.get("spec", {}).get("clusterQueue", "") for q in there}
        found = replace(found, queues=queues)
    others = [each for each in everyone if each is not found.workload]
    return replace(found, quota_holders=_holders(others, found.cluster_queue))


def _holders(workloads: Sequence[Workload], cluster_queue: str) -> list[str]:
    def title(workload: Workload) -> str:
        owner = next(iter(workload.metadata.owner_references), None)
        name = workload.metadata.name
        return f"{owner.kind.lower()}/{owner.name}" if owner else f"workload/{name}"

    return [
        title(each)
        for each in workloads
        if each.has_quota and (admission := each.status.admission)
        if admission.cluster_queue == cluster_queue
    ]
