"""What Kueue's webhooks and its CRD's own rules make of a write."""

import re

from tests.support.kueue.setups import KUBEFLOW_KINDS
from tests.support.kueue.stand_in import pods
from tests.support.kueue.stand_in.jobs import is_suspended
from tests.support.kueue.stand_in.view import annotation
from tests.support.kueue.stand_in.workloads import (
    GATES,
    QUEUE,
    assignments,
    holds,
    pod_sets,
    reclaimed,
    requests,
    status_of,
)
from tests.support.store import controller_of, finalizers, label, merge

INTERCEPTED = ("Workload", "Pod", *KUBEFLOW_KINDS)
"""While Kueue is down, none of these can be created or edited, whichever integrations are on.

The status of a job or a pod can still be written, but a Workload's cannot.
"""
MOST_POD_SETS = 18
_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")
_REASON = re.compile(r"[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?")
_PRIORITY_FIELDS = {
    "v1beta1": {"priorityClassName", "priorityClassSource"},
    "v1beta2": {"priorityClassRef"},
}
_FIELDS = {"podSets", "queueName", "priority", "active", "maximumExecutionTimeSeconds"}


def mutate(view, new):
    """Return a new object as it will be stored."""
    kind = new["kind"]
    if kind == "Workload":
        return merge(new, {"spec": {"active": new["spec"].get("active", True)}})
    if kind not in (*view.setup.integrations, "Pod") or _has_queued_owner(view, new):
        return new
    if not label(new, QUEUE) and view.get("LocalQueue", "default"):
        new = merge(new, {"metadata": {"labels": {QUEUE: "default"}}})
    if not label(new, QUEUE):
        return new
    if kind != "Pod":
        return merge(new, {"spec": {"runPolicy": {"suspend": True}}})
    metadata = {"labels": {pods.MANAGED: "true"}, "finalizers": [*finalizers(new), pods.MANAGED]}
    gates = new["spec"].get("schedulingGates", [])
    gates = gates + [each for each in pods.GATES if each not in gates]
    return merge(new, {"metadata": metadata, "spec": {"schedulingGates": gates}})


def _has_queued_owner(view, found):
    owner, setup = controller_of(found), view.setup
    if owner.get("kind") not in (*setup.integrations, *setup.external_frameworks):
        return False
    job = view.get(owner["kind"], owner["name"])
    return bool(job and label(job, QUEUE))


def objections(view, old, new):
    """Yield each reason to refuse the write. `old` is None for a create."""
    if new["kind"] == "Workload":
        yield from _to_any_workload(view, new)
        yield from _to_a_changed_workload(old, new) if old else ()
    relabelled = old and label(new, QUEUE) != label(old, QUEUE)
    if relabelled and new["kind"] in view.setup.integrations and not is_suspended(new):
        yield f"the label {QUEUE} is immutable unless the job is suspended"
    if view.setup.admission_gates and new["kind"] in ("Workload", *view.setup.integrations):
        yield from _to_gates(old, new)
    if new["kind"] == "Pod" and not old:
        yield from _to_an_absent_owner(view, controller_of(new))


def _to_an_absent_owner(view, owner):
    """Kueue reads the owner if it has an integration for its kind, even one that is off."""
    is_read = owner.get("kind") in (*KUBEFLOW_KINDS, *view.setup.external_frameworks)
    if is_read and not view.get(owner["kind"], owner["name"]):
        yield f'the pod\'s owner is missing: "{owner["name"]}" not found'


def _to_gates(old, new):
    if old and set(_gates(new)) - set(_gates(old)):
        yield "an admission gate cannot be added after creation"
    if len(set(_gates(new))) < len(_gates(new)):
        yield f"the annotation {GATES} has a gate twice"


def _gates(found):
    return (annotation(found, GATES) or "").replace(",", " ").split()


def _to_any_workload(view, workload):
    spec, sets = workload["spec"], pod_sets(workload)
    # A real API server would drop such a field in silence, which a test would not notice.
    for field in spec.keys() - _FIELDS - _PRIORITY_FIELDS[view.setup.version]:
        yield f"spec.{field} is not a field of {view.setup.version}"
    if "priority" not in spec and spec.keys() & _PRIORITY_FIELDS[view.setup.version]:
        yield "spec.priority is required with a priority class"
    if not 1 <= len(sets) == len(spec["podSets"]) <= MOST_POD_SETS:
        yield f"spec.podSets must have 1 to {MOST_POD_SETS} entries, with different names"
    for name, pod_set in sets.items():
        if not _NAME.fullmatch(name) or pod_set["count"] < 0:
            yield f"the pod set {name} has an invalid name or count"
        if "pods" in requests(pod_set["template"]["spec"]):
            yield f"the pod set {name} requests `pods`, which only Kueue itself may count"
    if holds(workload, "QuotaReserved") and assignments(workload).keys() != sets.keys():
        yield "status.admission must have an assignment for each pod set while quota is reserved"
    for name, count in reclaimed(workload).items():
        if name not in sets or not 0 <= count <= sets[name]["count"]:
            yield f"status.reclaimablePods has more pods of {name} than the spec has"
    conditions = status_of(workload).get("conditions", [])
    if len({each["type"] for each in conditions}) < len(conditions):
        yield "status.conditions has a type twice"
    for each in conditions:
        complete = each.keys() >= {"status", "message", "lastTransitionTime"}
        if not complete or not _REASON.fullmatch(each.get("reason", "")):
            yield f"the condition {each['type']} needs a status, a reason, a message and a time"
    for check in status_of(workload).get("admissionChecks", []):
        if any(each["name"] not in sets for each in check.get("podSetUpdates", [])):
            yield f"the admission check {check['name']} updates an unknown pod set"


def _to_a_changed_workload(old, new):
    if not holds(old, "QuotaReserved"):
        return
    before, after = old["spec"]["podSets"], new["spec"]["podSets"]
    # A count may fall.
    grown = [
        b | {"count": max(a["count"], b["count"])} for a, b in zip(before, after, strict=False)
    ]
    if len(before) != len(after) or grown != before:
        yield "spec.podSets is immutable while quota is reserved"
    if _fixed_part_of_priority(old) != _fixed_part_of_priority(new):
        yield "the priority class is immutable while quota is reserved"
    if not holds(new, "QuotaReserved"):
        return
    for field in ("queueName", "maximumExecutionTimeSeconds"):
        if old["spec"].get(field) != new["spec"].get(field):
            yield f"spec.{field} is immutable while quota is reserved"
    if status_of(new).get("admission") not in (None, status_of(old)["admission"]):
        yield "status.admission is immutable"
    if any(reclaimed(new).get(name, -1) < count for name, count in reclaimed(old).items()):
        yield "status.reclaimablePods cannot fall while quota is reserved"


def _fixed_part_of_priority(workload):
    """One WorkloadPriorityClass may be exchanged for another."""
    reference = workload["spec"].get("priorityClassRef", {})
    return reference.get("kind"), reference.get("kind") == "PriorityClass" and reference["name"]
