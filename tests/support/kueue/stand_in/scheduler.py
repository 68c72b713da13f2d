"""Giving a ClusterQueue's quota to Workloads, and taking it back for more important ones."""

from collections import Counter

from muster import quantities
from tests.support.kueue.stand_in import topology
from tests.support.kueue.stand_in.lifecycle import cluster_queue_of, is_stopped
from tests.support.kueue.stand_in.view import Write, annotation
from tests.support.kueue.stand_in.workloads import (
    GATES,
    assignments,
    condition,
    evicted,
    has_quota,
    holds,
    is_active,
    pod_sets,
    pods_wanted,
    requests,
    since,
    status_of,
    with_condition,
)
from tests.support.store import merge, name_of


def schedule(view):
    """Admit at most one Workload of each queue, so that no two rely on the same free quota."""
    workloads = view.list("Workload")
    for queue in view.list("ClusterQueue"):
        # A Workload that is deactivated stops counting at once, although its pods may still run.
        holders = [
            each
            for each in workloads
            if has_quota(each) and is_active(each)
            if each["status"]["admission"]["clusterQueue"] == name_of(queue)
        ]
        waiting = [w for w in workloads if _is_waiting(w) and cluster_queue_of(view, w) == queue]
        tried = []
        for workload in [] if is_stopped(queue) else sorted(waiting, key=_place_in_line):
            # Kueue passes over a Workload that is like one that did not fit, and gives no reason.
            if (shape := _shape(workload)) in tried:
                continue
            tried.append(shape)
            assigned, why_not = _assign(view, queue, workload, holders)
            if not why_not:
                yield Write("status", _reserved(view, queue, workload, assigned))
                break
            explained = with_condition(view, workload, "QuotaReserved", False, "Pending", why_not)
            if explained != workload:
                yield Write("status", explained)
            if victims := _victims(view, queue, workload, holders):
                yield from (_preempt(view, each) for each in victims if not holds(each, "Evicted"))
                break


def _is_waiting(workload):
    backs_off = status_of(workload).get("requeueState", {}).get("requeueAt")
    held = backs_off or condition(workload, "Requeued").get("status") == "False"
    done = holds(workload, "QuotaReserved") or holds(workload, "Finished")
    return is_active(workload) and not (held or done or annotation(workload, GATES))


def _priority(workload):
    return workload["spec"].get("priority", 0)


def _shape(workload):
    def of(pod_set):
        spec, count = pod_set["template"]["spec"], pods_wanted(workload, pod_set)
        placement = spec.get("nodeSelector"), pod_set.get("topologyRequest")
        return pod_set["name"], count, requests(spec), placement

    return _priority(workload), list(map(of, workload["spec"]["podSets"]))


def _place_in_line(workload):
    return -_priority(workload), workload["metadata"]["creationTimestamp"], name_of(workload)


def _assign(view, queue, workload, holders):
    """Return an assignment for each pod set, and why there is none if there is none."""
    (group,) = queue["spec"]["resourceGroups"]
    used, assigned = Counter(), []
    for holder in holders:
        for name, assignment in assignments(holder).items():
            pod_set = pod_sets(holder)[name]
            for resource, amount in _needs(group, holder, pod_set).items():
                used[assignment["flavors"][resource], resource] += amount
    placed = [(pod_sets(h)[name], each) for h in holders for name, each in assignments(h).items()]
    for pod_set in workload["spec"]["podSets"]:
        needs, count = _needs(group, workload, pod_set), pods_wanted(workload, pod_set)
        assignment, obstacles = {"name": pod_set["name"], "count": count}, []
        for offer in group["flavors"] if needs else []:
            flavor = view.get("ResourceFlavor", offer["name"])
            hosts, no_room = topology.assign(view, flavor, pod_set, count, placed)
            if obstacle := _mismatch(flavor, pod_set) or _shortage(offer, needs, used) or no_room:
                obstacles.append(f"{obstacle} in flavor {offer['name']}")
                continue
            used.update({(offer["name"], resource): amount for resource, amount in needs.items()})
            assignment |= {"flavors": dict.fromkeys(needs, offer["name"]), **hosts}
            break
        if needs and "flavors" not in assignment:
            return None, f"The pod set {pod_set['name']} has {', and '.join(obstacles)}"
        assigned.append(assignment)
        placed.append((pod_set, assignment))
    return assigned, ""


def _needs(group, workload, pod_set):
    one = requests(pod_set["template"]["spec"]) + Counter(pods="pods" in group["coveredResources"])
    return +Counter({name: amount * pods_wanted(workload, pod_set) for name, amount in one.items()})


def _mismatch(flavor, pod_set):
    labels = flavor.get("spec", {}).get("nodeLabels", {})
    selector = pod_set["template"]["spec"].get("nodeSelector", {})
    differs = any(selector.get(key, value) != value for key, value in labels.items())
    return "no node that matches its selector" if differs else ""


def _shortage(offer, needs, used):
    quotas = {each["name"]: quantities.parse(each["nominalQuota"]) for each in offer["resources"]}
    for resource, amount in needs.items():
        # `muster why` tells these two cases apart by the word "unused", which Kueue has too.
        if amount > quotas.get(resource, 0):
            return f"insufficient quota for {resource}"
        if used[offer["name"], resource] + amount > quotas.get(resource, 0):
            return f"insufficient unused quota for {resource}"
    return ""


def _reserved(view, queue, workload, assigned):
    admission = {"clusterQueue": name_of(queue), "podSetAssignments": assigned}
    workload = merge(workload, {"status": {"admission": admission}})
    for earlier in ("Evicted", "Preempted"):
        if holds(workload, earlier):
            message = f"Previously: {condition(workload, earlier)['message']}"
            workload = with_condition(view, workload, earlier, False, "QuotaReserved", message)
    workload = with_condition(view, workload, "QuotaReserved", True, "QuotaReserved", "")
    if queue["spec"].get("admissionChecksStrategy"):
        return workload
    return with_condition(view, workload, "Admitted", True, "Admitted", "")


def _victims(view, queue, workload, holders):
    """Those that are being evicted anyway go first, then the least important and the newest."""
    if queue["spec"].get("preemption", {}).get("withinClusterQueue") != "LowerPriority":
        return []
    lower = sorted(
        (each for each in holders if _priority(each) < _priority(workload)),
        key=lambda w: (not holds(w, "Evicted"), _priority(w), view.now - since(w, "QuotaReserved")),
    )
    for count in range(1, len(lower) + 1):
        others = [each for each in holders if each not in lower[:count]]
        if not _assign(view, queue, workload, others)[1]:
            return lower[:count]
    return []


def _preempt(view, workload):
    message = "Preempted for a Workload of higher priority"
    workload = with_condition(view, workload, "Preempted", True, "InClusterQueue", message)
    return Write("status", evicted(view, workload, "Preempted", message))
