"""The Workload that Muster creates for a job."""

import hashlib
from typing import Any

import msgspec

from muster.api import kueue
from muster.api.fields import Json
from muster.model.job import Job
from muster.plan.draft import Draft
from muster.plan.kueue import pod_sets
from muster.plan.objects.metadata import owned


def name_of(job: Job[Any]) -> str:
    """This is the name that Kueue's integration would choose, so a job cannot get one of each."""
    group = job.kind.api_version.partition("/")[0]
    identity = "\n".join([job.kind.name, group, job.name, job.metadata.uid])
    digest = hashlib.sha1(identity.encode(), usedforsecurity=False).hexdigest()
    return f"{job.kind.name.lower()}-{job.name}-{digest[:5]}"


def priority_class_of(job: Job[Any]) -> tuple[str, str]:
    """The kind and name of the job's priority class. With no name, it is the cluster's default."""
    if name := job.metadata.labels.get(kueue.PRIORITY_CLASS):
        return kueue.WORKLOAD_PRIORITY_CLASS, name
    policy = job.policy.scheduling_policy
    of_pods = (role.pod_spec.get("priorityClassName") for role in job.populated_roles)
    names = [policy and policy.priority_class, *of_pods]
    return "PriorityClass", str(next(filter(None, names), ""))


def label_problem(job: Job[Any]) -> str | None:
    seconds = job.metadata.labels.get(kueue.MAX_EXECUTION_SECONDS, "1")
    if seconds.isdecimal() and 0 < int(seconds) < 2**31:
        return None
    return f"the label {kueue.MAX_EXECUTION_SECONDS} must be a number of seconds, not {seconds!r}"


def is_outdated(draft: Draft, workload: kueue.Workload) -> bool:
    if workload.metadata.annotations[kueue.POD_SETS] != _digest(draft.job):
        return True
    needed = pod_sets.pods_needed(draft)
    return any(needed[each.name] != workload.room(each) for each in workload.spec.pod_sets)


def build(draft: Draft) -> Json:
    """The caller has asked for the job's priority class."""
    job, content = draft.job, as_patch(draft)
    metadata = content["metadata"] | {
        "name": name_of(job),
        "labels": {kueue.JOB_UID: job.metadata.uid},
    }
    spec = {field: value for field, value in content["spec"].items() if value is not None}
    head = {"apiVersion": draft.observed.kueue.api_version, "kind": kueue.WORKLOAD}
    return owned(job, head | {"metadata": metadata, "spec": spec})


def as_patch(draft: Draft) -> Json:
    """The fields that follow the job, as a merge patch."""
    job, answers, needed = draft.job, draft.observed.kueue, pod_sets.pods_needed(draft)
    spec = _spec(job) | _priority(answers.priority_class, answers.api_version)
    for pod_set in spec["podSets"]:
        pod_set["count"] = needed[pod_set["name"]]
    annotations = _provisioning_parameters(job) | {kueue.POD_SETS: _digest(job)}
    return {"metadata": {"annotations": annotations}, "spec": spec}


def _spec(job: Job[Any]) -> Json:
    """All of the spec that depends only on what the user wrote."""
    seconds = job.metadata.labels.get(kueue.MAX_EXECUTION_SECONDS, "")
    return {
        "queueName": kueue.queue_of(job.metadata.labels),
        "podSets": [pod_sets.without_count(job, role) for role in job.populated_roles],
        "maximumExecutionTimeSeconds": int(seconds) if seconds.isdecimal() else None,
    }


def _provisioning_parameters(job: Job[Any]) -> dict[str, str]:
    annotations = job.metadata.annotations.items()
    return {key: text for key, text in annotations if key.startswith(kueue.PROVISIONING_PREFIX)}


def _digest(job: Job[Any]) -> str:
    """The API server adds defaults to a Workload, so its spec cannot be compared with ours."""
    content = _spec(job), priority_class_of(job), _provisioning_parameters(job)
    return hashlib.sha256(msgspec.json.encode(content, order="sorted")).hexdigest()[:16]


def _priority(found: kueue.PriorityClass | None, api_version: str) -> Json:
    of_kueue = found is not None and found.kind == kueue.WORKLOAD_PRIORITY_CLASS
    group = kueue.GROUP if of_kueue else "scheduling.k8s.io"
    if api_version == kueue.V1BETA1:
        reference: Json = {
            "priorityClassName": found and found.metadata.name,
            "priorityClassSource": found and f"{group}/{found.kind.lower()}",
        }
    else:
        named = found and {"group": group, "kind": found.kind, "name": found.metadata.name}
        reference = {"priorityClassRef": named}
    return reference | {"priority": found.value if found else 0}
