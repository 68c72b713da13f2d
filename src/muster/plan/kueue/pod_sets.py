"""What a job needs of its queue, as one pod set for each role, and whether it has been given it."""

from collections import Counter
from typing import Any

from muster.api import kueue
from muster.api.fields import Json
from muster.model.job import Job, JobRole
from muster.plan.draft import Draft
from muster.plan.kueue.topology import topology_request
from muster.plan.objects.requests import pod_requests, quantities_as_text

# Kueue reads only what decides where a pod fits. The rest could be a megabyte, and hold secrets.
# But if its own integration is switched on, Kueue puts a Workload's labels, annotations, selector,
# tolerations and gates back into the job's templates, so those have to be complete.
_POD_FIELDS = (
    "affinity",
    "nodeSelector",
    "overhead",
    "priorityClassName",
    "resourceClaims",
    "resources",
    "runtimeClassName",
    "schedulerName",
    "schedulingGates",
    "tolerations",
    "topologySpreadConstraints",
)
_CONTAINER_FIELDS = ("name", "image", "resources", "restartPolicy")


def pods_needed(draft: Draft) -> Counter[str]:
    """How many pods each pod set needs at once. A rank that has finished may be restarted."""
    job, outstanding = draft.job, draft.outstanding().indexes
    return Counter(
        {
            role.name.lower(): role.count if job.is_rank(role.name) else len(outstanding[role.name])
            for role in job.populated_roles
        }
    )


def is_admitted(draft: Draft) -> bool:
    workload = draft.workload
    return workload is not None and workload.lets_pods_run and not is_outgrown(draft, workload)


def is_outgrown(draft: Draft, workload: kueue.Workload) -> bool:
    """True if the job needs more pods than the Workload stands for, or larger ones."""
    if draft.problems:
        return False  # An invalid spec says nothing certain, and no pod is created from it.
    needed = pods_needed(draft)
    for role in draft.job.populated_roles:
        if pod_set := workload.pod_set(role.name):
            if needed[pod_set.name] > workload.room(pod_set) or _asks_for_more(role, pod_set):
                return True
        elif draft.tracking.queued_by == "Muster":  # Kueue leaves out the roles unknown to it.
            return True
    return False


def _asks_for_more(role: JobRole, pod_set: kueue.PodSet) -> bool:
    counted = pod_requests(pod_set.template.get("spec", {}))
    return any(n > counted.get(name, 0) for name, n in pod_requests(role.pod_spec).items())


def without_count(job: Job[Any], role: JobRole) -> Json:
    metadata = role.template.get("metadata", {})
    annotations = metadata.get("annotations", {})
    spec = _only(role.pod_spec, _POD_FIELDS)
    for field in ("initContainers", "containers"):
        if containers := role.pod_spec.get(field):
            spec[field] = [_only(each, _CONTAINER_FIELDS) for each in containers]
    marks = {"labels": metadata.get("labels", {}), "annotations": annotations}
    pod_set: Json = {"name": role.name.lower(), "template": {"metadata": marks, "spec": spec}}
    # A pool's indexes go far beyond the number of its pods, so they cannot be places in a topology.
    if request := topology_request(annotations, has_ranks=role.traits.indexed and not job.pool):
        pod_set["topologyRequest"] = request
    return pod_set


def _only(source: Json, fields: tuple[str, ...]) -> Json:
    kept = {field: source[field] for field in fields if source.get(field)}
    if resources := kept.get("resources"):
        kept["resources"] = {
            part: quantities_as_text(amounts) if isinstance(amounts, dict) else amounts
            for part, amounts in resources.items()
        }
    return kept
