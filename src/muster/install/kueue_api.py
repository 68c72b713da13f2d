"""Where the API server serves Kueue's kinds, if the cluster has Kueue."""

from muster.api import kueue
from muster.kube.client import Client
from muster.kube.discovery import has_kind
from muster.kube.resources import Resource


async def kueue_version(client: Client) -> str:
    """The version of Kueue's API to use. It is empty if the cluster has no Kueue."""
    for version in kueue.API_VERSIONS:
        if await has_kind(client, version, kueue.WORKLOAD):
            return version
    return ""


def workloads(version: str) -> Resource:
    return Resource(version, kueue.WORKLOAD, "workloads")


def local_queues(version: str) -> Resource:
    return Resource(version, "LocalQueue", "localqueues")
