"""Choosing hosts for a pod set, and sending each of its pods to one of them."""

from collections import Counter, defaultdict

from muster import quantities
from tests.support.kueue.setups import GROUP
from tests.support.kueue.stand_in.view import annotation, update
from tests.support.kueue.stand_in.workloads import (
    POD_SET,
    TOPOLOGY_GATE,
    WORKLOAD,
    assignments,
    holds,
    pod_sets,
    requests,
)
from tests.support.store import has_ended, label, name_of

HOSTNAME = "kubernetes.io/hostname"


def request_of(template, index_label):
    """Return the `topologyRequest` that Kueue's own integration would give this template."""
    levels = {
        field: level
        for field in ("required", "preferred")
        if (level := annotation(template, f"{GROUP}/podset-{field}-topology"))
    }
    return levels | {"podIndexLabel": index_label}


def assign(view, flavor, pod_set, count, placed):
    """Return the fields to add to the assignment, and why the pods do not fit if they do not.

    `placed` has each pod set that has been admitted, with its assignment.
    """
    spec, request = flavor.get("spec", {}), pod_set.get("topologyRequest", {})
    if "topologyName" not in spec:
        return {}, "no topology" if request.keys() & {"required", "preferred"} else ""
    domains = defaultdict(list)
    for node in view.list("Node"):
        if node["metadata"].get("labels", {}).items() >= spec["nodeLabels"].items():
            room = _room(node, pod_set, placed) if holds(node, "Ready") else 0
            domains[label(node, request.get("required"))] += [label(node, HOSTNAME)] * room
    if not (roomy := [hosts for hosts in domains.values() if len(hosts) >= count]):
        return {}, "no topology domain with enough room"
    slices = [
        {"domainCount": 1, "valuesPerLevel": [{"universal": host}], "podCounts": {"universal": n}}
        for host, n in Counter(min(roomy, key=len)[:count]).items()
    ]
    return {"topologyAssignment": {"levels": [HOSTNAME], "slices": slices}}, ""


def _room(node, pod_set, placed):
    free = Counter({name: quantities.parse(n) for name, n in node["status"]["allocatable"].items()})
    for other, assignment in placed:
        for _ in range(_hosts(assignment).count(label(node, HOSTNAME))):
            free -= requests(other["template"]["spec"])
    needs = requests(pod_set["template"]["spec"]) + Counter(pods=1)
    return min(free[name] // amount for name, amount in needs.items())


def _hosts(assignment):
    """Return a host for each pod."""
    return [
        each["valuesPerLevel"][0]["universal"]
        for each in assignment.get("topologyAssignment", {}).get("slices", [])
        for _ in range(each["podCounts"]["universal"])
    ]


def remove_gates(view):
    """A pod is found only by the annotation that names its Workload, and by its pod set's label."""
    for workload in view.list("Workload"):
        for name, assignment in assignments(workload).items():
            if holds(workload, "Admitted") and (hosts := _hosts(assignment)):
                pods = [
                    pod
                    for pod in view.list("Pod")
                    if annotation(pod, WORKLOAD) == name_of(workload) and not has_ended(pod)
                    if label(pod, POD_SET) == name
                ]
                yield from _send_to_hosts(pods, hosts, pod_sets(workload)[name])


def _send_to_hosts(pods, hosts, pod_set):
    gated = [pod for pod in pods if {"name": TOPOLOGY_GATE} in _gates(pod)]
    taken = Counter(p["spec"].get("nodeSelector", {}).get(HOSTNAME) for p in pods if p not in gated)
    index_label = pod_set.get("topologyRequest", {}).get("podIndexLabel")
    gated.sort(key=lambda pod: int(label(pod, index_label) or 0))
    for pod, host in zip(gated, (Counter(hosts) - taken).elements(), strict=False):
        others = [each for each in _gates(pod) if each["name"] != TOPOLOGY_GATE]
        spec = {"schedulingGates": others or None, "nodeSelector": {HOSTNAME: host}}
        yield update(pod, {"spec": spec})


def _gates(pod):
    return pod["spec"].get("schedulingGates", [])
