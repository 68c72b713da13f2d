"""Where the API server serves Kueue's kinds, if the cluster has Kueue."""

from muster.api import kueue
from muster.kube.client import Client
from muster.kube.discovery import can_create
from muster.kube.resources import Resource


async def kueue_version(client: Client) -> str:
    """The version of Kueue's API to use. It is empty if the cluster has no Kueue.

    It is also empty while Kueue is being removed. The API server then deletes every Workload, which
    must not be taken for the eviction of every job.
    """
    for version in kueue.API_VERSIONS:
        if await can_create(client, version, kueue.WORKLOAD):
            return version
    return ""


def workloads(version: str) -> Resource:
    return Resource(version, kueue.WORKLOAD, "workloads")


def local_queues(version: str) -> Resource:
    return Resource(version, "LocalQueue", "localqueues")
