"""The node's writes to a pod. Each is retried until it succeeds or the pod is gone."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable

import msgspec
import structlog

from muster.kube.client import Client
from muster.kube.errors import ApiError, KubeError
from muster.kube.pacing import backoff
from muster.kube.resources import PODS
from muster.local.node.objects.metadata import Metadata
from muster.local.node.objects.status import PodStatus

log = structlog.get_logger()


async def write_status(client: Client, pod: Metadata, status: PodStatus) -> None:
    fields = msgspec.to_builtins(status)
    # Conditions are merged by type, which spares those of others, but would also keep old reasons.
    fields["conditions"] = [{"reason": None, "message": None, **c} for c in fields["conditions"]]
    fields["hostIPs"] = [{"ip": status.host_ip}]
    # A UID cannot change, so the patch is refused if the name has passed to another pod.
    patch = {"metadata": {"uid": pod.uid}, "status": fields}
    await _write_with_retries(
        pod, lambda: client.patch(PODS, pod.namespace, pod.name, patch, "status", "strategic-merge")
    )


async def finish_deletion(client: Client, pod: Metadata) -> None:
    await _write_with_retries(
        pod, lambda: client.delete(PODS, pod.namespace, pod.name, uid=pod.uid, grace_seconds=0)
    )


async def _write_with_retries(pod: Metadata, write: Callable[[], Awaitable[object]]) -> None:
    for failures in itertools.count(1):
        try:
            await write()
            return
        except KubeError as error:
            if isinstance(error, ApiError) and error.not_found:
                return
            log.warning("cannot write", pod=f"{pod.namespace}/{pod.name}", error=str(error))
            if isinstance(error, ApiError) and error.invalid:
                return
        await asyncio.sleep(backoff(failures, first=0.1, most=5))
