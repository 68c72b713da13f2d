"""Running jobs to their end on a cluster that has nobody to mend it: the one of `muster run`."""

import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace

from muster.client.following import Following, Result, Update, open_watches
from muster.client.manifests import Manifest
from muster.client.submitting import submit
from muster.kube.client import Client
from muster.kube.resources import NAMESPACES

# On a shared cluster these can pass. Here they cannot, unless another job ends and makes room.
DEAD_ENDS = (
    "CreateContainerConfigError",
    "FailedCreate",
    "SchedulingGated",
    "Unschedulable",
    "WaitingForQuota",
)
HOPELESS = "CreateContainerError"
PATIENCE_SECONDS = 5


async def run(
    client: Client, manifests: Sequence[Manifest], tell: Callable[[Update], None]
) -> list[Result]:
    for name in {each.body["metadata"].get("namespace") for each in manifests} - {None, ""}:
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        await client.apply(NAMESPACES, None, name, namespace)
    submitted = await submit(client, [_keeping_its_output(each) for each in manifests])
    jobs = [each for each in submitted if each.is_job]
    async with open_watches(client, jobs, tell) as following:
        await _until_ended_or_stuck(following)
        if not following.unfinished():
            await following.wind_down()
        return following.results()


def _keeping_its_output(manifest: Manifest) -> Manifest:
    """A quick job could be cleaned away before it was read. It all goes with the cluster anyway."""
    if not manifest.kind:
        return manifest
    copy = replace(manifest, body=deepcopy(manifest.body), warnings=[])
    spec = copy.body["spec"]
    for policy in (spec, spec.get("runPolicy", {})):
        policy.pop("ttlSecondsAfterFinished", None)
        if policy.get("cleanPodPolicy") == "All":
            policy["cleanPodPolicy"] = "Running"
    return copy


async def _until_ended_or_stuck(following: Following) -> None:
    last_hope = time.monotonic()
    while reasons := {status.reason for status in following.unfinished()}:
        # A job that waits for others is as stuck as they are.
        reasons = reasons - {"WaitingForDependency"} or reasons
        if reasons == {HOPELESS}:
            return
        if reasons - {*DEAD_ENDS, HOPELESS}:
            await following.activity()
            last_hope = time.monotonic()
        elif time.monotonic() - last_hope < PATIENCE_SECONDS:
            await following.activity(within=0.5)
        else:
            return
