"""Taking our finalizer off the pods and jobs that no operator is left to look after."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from muster.api.labels import FINALIZER
from muster.api.objects import Metadata, Object, without_finalizer
from muster.install import deployments
from muster.install.deployments import Operator, Scope
from muster.install.resources import job_resource
from muster.kinds.registry import KINDS
from muster.kinds.scheduled.spec import SCHEDULED
from muster.kube.client import Client
from muster.kube.errors import ApiError
from muster.kube.listing import each_of
from muster.kube.resources import JOBS, PODS, Resource

_JOB_KINDS = [JOBS, *map(job_resource, KINDS.values())]


@dataclass
class Released:
    count: int = 0
    spared: Counter[Operator] = field(default_factory=Counter)
    """How many were left to each operator that still runs."""


async def running_operators(client: Client) -> list[Operator]:
    """Empty for a user who may not list Deployments, such as the Job of `helm uninstall`."""
    try:
        return [each for each in await deployments.find(client) if each.is_muster and each.replicas]
    except ApiError as error:
        if error.code != 403:
            raise
        return []


async def release(client: Client, scope: Scope, running: Sequence[Operator]) -> Released:
    """Release all within `scope`, except what a running operator needs to record its results."""
    released = Released()
    for resource in (PODS, *_JOB_KINDS):
        async for found in each_of(client, resource, scope.namespace, Object):
            needs = _needs(resource, found.metadata)
            if FINALIZER not in found.metadata.finalizers or not scope.overlaps(needs):
                continue
            if owner := next((each for each in running if each.scope.overlaps(needs)), None):
                released.spared[owner] += 1
            else:
                await _release(client, resource, found.metadata)
                released.count += 1
    return released


def _needs(resource: Resource, metadata: Metadata) -> Scope:
    """What the operator that put the finalizer there must run. For an orphaned pod, any kind."""
    owner = metadata.controller.kind if metadata.controller else ""
    kind = owner if resource == PODS else SCHEDULED.name  # On a job, the finalizer is a schedule's.
    if kind in (*KINDS, SCHEDULED.name):
        return Scope(metadata.namespace, frozenset([kind.lower()]))
    return deployments.scope_of([], metadata.namespace)


async def _release(client: Client, resource: Resource, seen: Metadata | None) -> None:
    while seen and FINALIZER in seen.finalizers:
        place = resource, seen.namespace, seen.name
        try:
            await client.patch(*place, without_finalizer(seen))
            return
        except ApiError as error:
            if not (error.conflict or error.not_found):
                raise
        fresh = await client.get(*place)
        seen = msgspec.convert(fresh, Object).metadata if fresh else None
