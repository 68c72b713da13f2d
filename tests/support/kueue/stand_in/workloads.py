"""Reading a Workload, and the changes of its status that several parts of Kueue make."""

import hashlib
from collections import Counter
from datetime import datetime

from muster import quantities
from tests.support.kueue.setups import GROUP
from tests.support.store import label, merge, name_of, uid_of

QUEUE = f"{GROUP}/queue-name"
GATES = f"{GROUP}/admission-gated-by"
POD_SET = f"{GROUP}/podset"
WORKLOAD = f"{GROUP}/workload"
TOPOLOGY_GATE = f"{GROUP}/topology"
IN_USE = f"{GROUP}/resource-in-use"


def status_of(workload):
    return workload.get("status", {})


def condition(workload, name):
    return next((c for c in status_of(workload).get("conditions", []) if c["type"] == name), {})


def holds(workload, name):
    return condition(workload, name).get("status") == "True"


def since(workload, name):
    return datetime.fromisoformat(condition(workload, name)["lastTransitionTime"])


def is_active(workload):
    return workload["spec"].get("active", True)


def has_quota(workload):
    return holds(workload, "QuotaReserved") and not holds(workload, "Finished")


def assignments(workload):
    admission = status_of(workload).get("admission") or {}
    return {each["name"]: each for each in admission.get("podSetAssignments", [])}


def pod_sets(workload):
    return {each["name"]: each for each in workload["spec"]["podSets"]}


def reclaimed(workload):
    return {each["name"]: each["count"] for each in status_of(workload).get("reclaimablePods", [])}


def pods_wanted(workload, pod_set):
    return pod_set["count"] - reclaimed(workload).get(pod_set["name"], 0)


def requests(pod_spec):
    """What one pod needs. A limit stands in for a missing request, as it does in a pod."""

    def of(container):
        given = container.get("resources", {})
        amounts = given.get("limits", {}) | given.get("requests", {})
        return Counter({name: quantities.parse(each) for name, each in amounts.items()})

    sidecars, at_the_start = Counter(), Counter()
    for container in pod_spec.get("initContainers", []):
        at_the_start |= sidecars + of(container)
        if container.get("restartPolicy") == "Always":
            sidecars += of(container)
    return sum(map(of, pod_spec["containers"]), sidecars) | at_the_start


def with_condition(view, found, name, status, reason, message):
    old = condition(found, name)
    time = old["lastTransitionTime"] if old.get("status") == str(status) else view.timestamp
    new = {"type": name, "status": str(status), "reason": reason, "message": message}
    conditions = {each["type"]: each for each in status_of(found).get("conditions", [])}
    conditions[name] = new | {"lastTransitionTime": time}
    return merge(found, {"status": {"conditions": list(conditions.values())}})


def evicted(view, workload, reason, message):
    """The Workload keeps its admission until its owner gives that up."""
    checks = [
        {"name": each["name"], **pending_check(view)}
        for each in status_of(workload).get("admissionChecks", [])
    ]
    workload = merge(workload, {"status": {"admissionChecks": checks or None}})
    return with_condition(view, workload, "Evicted", True, reason, message)


def pending_check(view):
    return {"state": "Pending", "message": "", "lastTransitionTime": view.timestamp}


def new_workload(view, owner, sets, priority_class):
    """Return the Workload that an integration makes, or None if its priority class is missing."""
    kind, name = owner["kind"], name_of(owner)
    if (priority := _priority(view, owner, priority_class)) is None:
        return None
    group = owner["apiVersion"].rpartition("/")[0]
    digest = hashlib.sha1("\n".join([kind, group, name, uid_of(owner)]).encode()).hexdigest()
    reference = {"apiVersion": owner["apiVersion"], "kind": kind, "name": name}
    metadata = {
        "name": f"{kind.lower()}-{name}-{digest[:5]}",
        "labels": {f"{GROUP}/job-uid": uid_of(owner)},
        "finalizers": [IN_USE],
        "ownerReferences": [reference | {"uid": uid_of(owner), "controller": True}],
    }
    spec = {"queueName": label(owner, QUEUE), "active": True, "podSets": sets, **priority}
    if seconds := label(owner, f"{GROUP}/max-exec-time-seconds"):
        spec["maximumExecutionTimeSeconds"] = int(seconds)
    return {"apiVersion": view.api_version, "kind": "Workload", "metadata": metadata, "spec": spec}


def _priority(view, owner, pod_class):
    defaults = [name_of(each) for each in view.list("PriorityClass") if each.get("globalDefault")]
    if name := label(owner, f"{GROUP}/priority-class"):
        group, kind = GROUP, "WorkloadPriorityClass"
    elif name := pod_class or next(iter(defaults), None):
        group, kind = "scheduling.k8s.io", "PriorityClass"
    else:
        return {"priority": 0}
    if not (found := view.get(kind, name)):
        return None
    if view.setup.version == "v1beta1":
        source = {"priorityClassName": name, "priorityClassSource": f"{group}/{kind.lower()}"}
    else:
        source = {"priorityClassRef": {"group": group, "kind": kind, "name": name}}
    return source | {"priority": found["value"]}


def as_admitted(view, workload, name, template):
    """Return a pod or a template, with all that the admission of this pod set adds to it."""
    assignment, admission = assignments(workload)[name], workload["status"]["admission"]
    labels = {
        POD_SET: name,
        f"{GROUP}/local-queue-name": workload["spec"]["queueName"],
        f"{GROUP}/cluster-queue-name": admission["clusterQueue"],
    }
    additions = [{"labels": labels, "annotations": {WORKLOAD: name_of(workload)}}]
    for flavor in sorted(set(assignment.get("flavors", {}).values())):
        spec = view.get("ResourceFlavor", flavor).get("spec", {})
        additions.append(spec | {"nodeSelector": spec.get("nodeLabels")})
    for check in status_of(workload).get("admissionChecks", []):
        additions += [each for each in check.get("podSetUpdates", []) if each["name"] == name]
    for each in additions:
        tolerations = template["spec"].get("tolerations", [])
        tolerations = tolerations + [t for t in each.get("tolerations", []) if t not in tolerations]
        metadata = {field: each[field] for field in ("labels", "annotations") if field in each}
        spec = {"nodeSelector": each.get("nodeSelector"), "tolerations": tolerations}
        spec = {field: value for field, value in spec.items() if value}
        template = merge(template, {"metadata": metadata, "spec": spec})
    return template
