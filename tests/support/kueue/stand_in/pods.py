"""Kueue's integration for plain pods, which gives each pod a Workload of its own."""

from tests.support.kueue.setups import GROUP
from tests.support.kueue.stand_in.view import Write, without_finalizer
from tests.support.kueue.stand_in.workloads import (
    IN_USE,
    TOPOLOGY_GATE,
    as_admitted,
    holds,
    new_workload,
    with_condition,
)
from tests.support.store import (
    controller_of,
    finalizers,
    has_ended,
    is_deleting,
    label,
    merge,
    owner_of,
    uid_of,
)

MANAGED = f"{GROUP}/managed"
"""This is both a label and a finalizer."""
GATES = [{"name": f"{GROUP}/admission"}, {"name": TOPOLOGY_GATE}]


def reconcile(view):
    pods = [pod for pod in view.list("Pod") if label(pod, MANAGED)]
    workloads = {owner_of(each): each for each in view.list("Workload")}
    for uid, workload in workloads.items():
        orphaned = controller_of(workload).get("kind") == "Pod" and uid not in map(uid_of, pods)
        if (orphaned or holds(workload, "Finished")) and _is_held_for_a_pod(workload):
            yield without_finalizer(workload, IN_USE)
    for pod in pods:
        if write := _next_write(view, pod, workloads.get(uid_of(pod))):
            yield write


def _is_held_for_a_pod(workload):
    return controller_of(workload).get("kind") == "Pod" and IN_USE in finalizers(workload)


def _next_write(view, pod, workload):
    if has_ended(pod) and workload and not holds(workload, "Finished"):
        return Write("status", with_condition(view, workload, "Finished", True, "Ended", ""))
    if has_ended(pod) or is_deleting(pod):
        return without_finalizer(pod, MANAGED) if MANAGED in finalizers(pod) else None
    if not workload:
        sets = [{"name": "main", "count": 1, "template": {"spec": pod["spec"]}}]
        wanted = new_workload(view, pod, sets, pod["spec"].get("priorityClassName"))
        return wanted and Write("create", wanted)
    if holds(workload, "Evicted"):
        return Write("delete", pod)
    gates = pod["spec"].get("schedulingGates", [])
    if holds(workload, "Admitted") and GATES[0] in gates:
        others = {"schedulingGates": [each for each in gates if each not in GATES] or None}
        return Write("update", as_admitted(view, workload, "main", merge(pod, {"spec": others})))
    return None
