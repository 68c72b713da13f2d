"""Copying a finished job, or a chain from the step where it failed."""

import re
from collections.abc import Iterator
from copy import deepcopy
from itertools import count

from muster.api import kueue, labels
from muster.api.dependencies import status_of
from muster.api.fields import Json
from muster.api.kueue import GROUP, Workload
from muster.client.jobs.kueue import workload_of, workloads_in
from muster.client.jobs.lookup import ClusterObject, Identity, select
from muster.client.manifests import read_manifests
from muster.client.manifests.envelope import drop_what_a_server_set
from muster.client.submit.submission import submit
from muster.install.kueue_api import kueue_version
from muster.kube.client import Client
from muster.kube.errors import KubeError

_SCHEDULE_LABELS = (labels.SCHEDULED_JOB, labels.RUN)
# A deployment tool deletes an object that has its marks and is not in its source, as a copy is not.
_DEPLOYMENT_MARKS = (
    "app.kubernetes.io/instance",  # Argo CD 2 tracks its objects by this label.
    "app.kubernetes.io/managed-by",
    "applyset.kubernetes.io/",
    "argocd.argoproj.io/",
    "helm.sh/hook",
    "helm.toolkit.fluxcd.io/",
    "kapp.k14s.io/",
    "kustomize.toolkit.fluxcd.io/",
    "meta.helm.sh/",
)
_RESTORE_MARKS = (labels.VELERO_RESTORE, "velero.io/backup-name")
_KUEUE_POD_FIELDS = ("nodeSelector", "tolerations", "schedulingGates")


async def rerun(client: Client, chosen: list[ClusterObject]) -> list[Identity]:
    """Submit a copy of each job, named `<job>-r<n>`. All the copies get the same n."""
    for each in chosen:
        if not each.job.status.ending:
            raise KubeError(f"{each} has not finished; `muster restart` restarts a live job")
    if not chosen:
        return []
    namespaces = {each.metadata.namespace for each in chosen}
    everything = [each for namespace in namespaces for each in await select(client, namespace)]
    jobs = {uid: each for each in everything if each.identity.is_job for uid in _uids(each)}
    originals = _with_their_chains(chosen, jobs)
    names = _new_names(originals, taken={each.metadata.name for each in everything})
    names = {uid: names[each.metadata.uid] for each in originals for uid in _uids(each)}
    copies = []
    for each in originals:
        copy = _copy(each, names[each.metadata.uid])
        if _may_be_rewritten_by_kueue(each):
            version, namespace = await kueue_version(client), each.metadata.namespace
            workload = workload_of(each.metadata, await workloads_in(client, version, namespace))
            for role, template in _templates(copy, each).items():
                _undo_admission(template, _original_template(workload, role))
        _rewire(copy, each, names)
        copies.append(copy)
    return await submit(client, read_manifests(copies), keep_origin=True)


def _uids(found: ClusterObject) -> list[str]:
    """A dependent that was restored from a backup knows this job by the UID that it had before."""
    return [found.metadata.uid, *found.job.status.tracking.former_uids]


def _with_their_chains(
    chosen: list[ClusterObject], jobs: dict[str, ClusterObject]
) -> list[ClusterObject]:
    """Add the failed jobs that caused each chosen failure, and every job that depends on those."""
    included = {each.metadata.uid: each for each in chosen}
    frontier = [each for each in chosen if each.job.status.ending == "Failed"]
    while frontier:
        for other in _linked_by_failure(frontier.pop(), jobs):
            if other.metadata.uid not in included:
                included[other.metadata.uid] = other
                frontier.append(other)
    return sorted(included.values(), key=str)


def _linked_by_failure(
    found: ClusterObject, jobs: dict[str, ClusterObject]
) -> Iterator[ClusterObject]:
    for seen in found.job.status.dependencies:
        if seen.result == "Failed" and seen.uid in jobs:
            yield jobs[seen.uid]
    uids = _uids(found)
    for other in jobs.values():
        if any(seen.uid in uids for seen in other.job.status.dependencies):
            yield other


def _new_names(originals: list[ClusterObject], taken: set[str]) -> dict[str, str]:
    stems = {each.metadata.uid: re.sub(r"-r\d+$", "", each.metadata.name) for each in originals}
    places = {
        (each.resource, each.metadata.namespace, stems[each.metadata.uid]) for each in originals
    }
    if len(places) < len(originals):  # A job and its copy are both being copied.
        stems = {each.metadata.uid: each.metadata.name for each in originals}
    number = next(n for n in count(1) if not taken & {f"{stem}-r{n}" for stem in stems.values()})
    return {uid: f"{stem}-r{number}" for uid, stem in stems.items()}


def _copy(found: ClusterObject, name: str) -> Json:
    body = deepcopy(found.body)
    drop_what_a_server_set(body)
    metadata, spec = body["metadata"], body["spec"]
    metadata["name"] = name
    metadata.pop("generateName", None)
    metadata.get("annotations", {}).pop(labels.RESTART, None)
    metadata.get("annotations", {}).pop(labels.STACKS, None)
    for marks in (metadata.get("labels", {}), metadata.get("annotations", {})):
        for key in [key for key in marks if key.startswith(_DEPLOYMENT_MARKS + _RESTORE_MARKS)]:
            del marks[key]
    for holder in (spec, spec.get("runPolicy", {})):
        holder.pop("suspend", None)
    for marked in (body, *_templates(body, found).values()):
        for key in _SCHEDULE_LABELS:
            marked.get("metadata", {}).get("labels", {}).pop(key, None)
    return body


def _templates(copy: Json, original: ClusterObject) -> dict[str, Json]:
    field = original.job.kind.roles_field
    roles = copy["spec"].get(field, {}) if field else {"": copy["spec"]}
    return {role: each["template"] for role, each in roles.items() if "template" in each}


def _may_be_rewritten_by_kueue(found: ClusterObject) -> bool:
    """Kueue's integration writes an admission into the job's spec. Muster never does."""
    queued_by = found.job.status.tracking.queued_by
    return kueue.QUEUE in found.metadata.labels and queued_by in ("Kueue", None)


def _original_template(workload: Workload | None, role: str) -> Json | None:
    pod_set = workload.pod_set(role) if workload else None
    return pod_set.template if pod_set else None


def _undo_admission(template: Json, original: Json | None) -> None:
    """Remove what Kueue added to a pod template on admission.

    Kueue leaves it there when the job ends, and it would tie the copy to the same resource flavor.
    """
    marks = template.setdefault("metadata", {})
    for field in ("labels", "annotations"):
        kept = {k: v for k, v in marks.get(field, {}).items() if not _is_added_by_kueue(k)}
        marks[field] = original.get("metadata", {}).get(field, {}) if original else kept
    if original:
        for field in _KUEUE_POD_FIELDS:
            template["spec"].pop(field, None)
            if field in original["spec"]:
                template["spec"][field] = original["spec"][field]


def _is_added_by_kueue(key: str) -> bool:
    return key.startswith(f"{GROUP}/") and not key.startswith(f"{GROUP}/podset-")


def _rewire(copy: Json, original: ClusterObject, names: dict[str, str]) -> None:
    """Point the copy's `runAfter` at the other copies.

    A dependency that succeeded and is not being copied is dropped, because it may have been
    deleted.
    """
    job, waits = original.job, []
    policy = copy["spec"].get("runPolicy", {})
    for wanted, written in zip(job.policy.run_after, policy.pop("runAfter", []), strict=True):
        seen = status_of(wanted, job.status.dependencies)
        if seen and seen.uid in names:
            waits.append(written | {"name": names[seen.uid], "kind": seen.kind})
        elif not (seen and seen.result == "Succeeded" and wanted.when != "Failed"):
            waits.append(written)
    if waits:
        policy["runAfter"] = waits
