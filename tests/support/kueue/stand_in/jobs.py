"""Kueue's own integration for Kubeflow's kinds, which drives a job through `runPolicy.suspend`."""

from muster.kinds.registry import KINDS
from tests.support.kueue.stand_in import topology
from tests.support.kueue.stand_in.view import (
    Write,
    annotation,
    update,
    without_finalizer,
)
from tests.support.kueue.stand_in.workloads import (
    GATES,
    IN_USE,
    QUEUE,
    TOPOLOGY_GATE,
    as_admitted,
    assignments,
    condition,
    holds,
    is_active,
    new_workload,
    pod_sets,
    since,
    status_of,
    with_condition,
)
from tests.support.store import (
    controller_of,
    finalizers,
    is_deleting,
    label,
    merge,
    name_of,
    uid_of,
)

ROLES = ("Chief", "Master", "PS", "Worker", "Evaluator")
INDEX = "training.kubeflow.org/replica-index"


def is_suspended(job):
    return job["spec"].get("runPolicy", {}).get("suspend", False)


def reconcile(view):
    workloads = view.list("Workload")
    for workload in workloads:
        owner = controller_of(workload)
        if owner.get("kind") in view.setup.integrations and IN_USE in finalizers(workload):
            job = view.get(owner["kind"], owner["name"])
            if not job or is_deleting(job):
                yield without_finalizer(workload, IN_USE)
    for job in view.list(*view.setup.integrations):
        if label(job, QUEUE) and not is_deleting(job):
            its = [each for each in workloads if _is_named_as_owner(job, each)]
            if write := _next_write(view, job, its):
                yield write


def _is_named_as_owner(job, workload):
    owner = controller_of(workload)
    return (owner.get("kind"), owner.get("name")) == (job["kind"], name_of(job))


def _next_write(view, job, workloads):
    workload = next((each for each in workloads if _matches(job, each)), None)
    others = [each for each in workloads if each is not workload]
    if not workload and not is_suspended(job) and not _has_ended(job):
        return _stop(job, others[0] if len(others) == 1 else None)
    if others:
        return _replace(view, job, others[0], reuse=not workload)
    if not workload:
        wanted = not _has_ended(job) and not _has_active_pods(job) and _workload_for(view, job)
        return Write("create", wanted) if wanted else None
    if view.setup.admission_gates and annotation(job, GATES) != annotation(workload, GATES):
        return update(workload, {"metadata": {"annotations": {GATES: annotation(job, GATES)}}})
    if is_deleting(workload) and not is_suspended(job) and not holds(workload, "Finished"):
        return _stop(job, workload)
    if holds(workload, "Finished") or is_deleting(workload):
        return without_finalizer(workload, IN_USE) if IN_USE in finalizers(workload) else None
    if ending := _has_ended(job):  # Kueue does not look at whether any pod still runs.
        return Write("status", with_condition(view, workload, "Finished", True, ending, ""))
    return _report_readiness(view, job, workload) or _follow_admission(view, job, workload)


def _follow_admission(view, job, workload):
    if holds(workload, "Evicted") or not holds(workload, "Admitted"):
        if not is_suspended(job):
            return _stop(job, workload)
        if holds(workload, "Evicted") and holds(workload, "QuotaReserved"):
            return None if _has_active_pods(job) else Write("status", released(view, workload))
        if workload["spec"]["queueName"] != label(job, QUEUE):
            return update(workload, {"spec": {"queueName": label(job, QUEUE)}})
        return None
    return _start(view, job, workload) if is_suspended(job) else None


def released(view, workload):
    reason, message = (condition(workload, "Evicted")[field] for field in ("reason", "message"))
    ran = (view.now - since(workload, "Admitted")).seconds if holds(workload, "Admitted") else 0
    ran += status_of(workload).get("accumulatedPastExecutionTimeSeconds", 0)
    status = {"admission": None, "accumulatedPastExecutionTimeSeconds": ran}
    workload = merge(workload, {"status": status})
    workload = with_condition(view, workload, "Requeued", reason == "Preempted", reason, message)
    workload = with_condition(view, workload, "Admitted", False, "NoReservation", "")
    return with_condition(view, workload, "QuotaReserved", False, "Pending", message)


def _report_readiness(view, job, workload):
    old = condition(workload, "PodsReady").get("reason", "WaitForStart")
    if not holds(workload, "Admitted"):
        reason = "WaitForStart"
    elif holds(job, "Running"):
        reason = "Started" if old in ("WaitForStart", "Started") else "Recovered"
    else:
        reason = "WaitForStart" if old == "WaitForStart" else "WaitForRecovery"
    if reason == condition(workload, "PodsReady").get("reason"):
        return None
    ready = reason in ("Started", "Recovered")
    return Write("status", with_condition(view, workload, "PodsReady", ready, reason, ""))


def _replace(view, job, workload, reuse):
    if reuse and is_suspended(job) and not holds(workload, "QuotaReserved"):
        wanted = controller_of(workload)["uid"] == uid_of(job) and _workload_for(view, job)
        if wanted:
            spec = wanted["spec"] | {"active": is_active(workload)}
            return Write("update", workload | {"spec": spec})
    if IN_USE in finalizers(workload):
        return without_finalizer(workload, IN_USE)
    return None if is_deleting(workload) else Write("delete", workload)


def _roles(job):
    roles = job["spec"].get(KINDS[job["kind"]].roles_field, {})
    return {name: roles[name] for name in ROLES if name in roles}


def _workload_for(view, job):
    sets = [
        {
            "name": name.lower(),
            "count": role.get("replicas", 1),
            "template": role["template"],
            "topologyRequest": topology.request_of(role["template"], INDEX),
        }
        for name, role in _roles(job).items()
    ]
    classes = [job["spec"].get("runPolicy", {}).get("schedulingPolicy", {}).get("priorityClass")]
    classes += [each["template"]["spec"].get("priorityClassName") for each in sets]
    workload = new_workload(view, job, sets, next(filter(None, classes), None))
    if workload and view.setup.admission_gates and (gates := annotation(job, GATES)):
        return merge(workload, {"metadata": {"annotations": {GATES: gates}}})
    return workload


def _matches(job, workload):
    def essence(count, template):
        return count, template["spec"]["containers"], template["spec"].get("initContainers", [])

    wanted = [essence(role.get("replicas", 1), role["template"]) for role in _roles(job).values()]
    there = [essence(each["count"], each["template"]) for each in workload["spec"]["podSets"]]
    return wanted == there and controller_of(workload)["uid"] == uid_of(job)


def _has_ended(job):
    return next((each for each in ("Succeeded", "Failed") if holds(job, each)), None)


def _has_active_pods(job):
    return any(each.get("active") for each in status_of(job).get("replicaStatuses", {}).values())


def _start(view, job, workload):
    templates = {}
    for name, role in _roles(job).items():
        template = as_admitted(view, workload, name.lower(), role["template"])
        if "topologyAssignment" in assignments(workload)[name.lower()]:
            gates = [*template["spec"].get("schedulingGates", []), {"name": TOPOLOGY_GATE}]
            template = merge(template, {"spec": {"schedulingGates": gates}})
        templates[name] = template
    return _with_templates(job, templates, suspend=False)


def _stop(job, workload):
    """Suspend the job, and take from its templates what its admission added."""
    templates, sets = {}, pod_sets(workload) if workload else {}
    for name, role in _roles(job).items():
        if name.lower() in sets:
            original = sets[name.lower()]["template"]
            added = dict.fromkeys(["nodeSelector", "tolerations", "schedulingGates"])
            spec = merge(role["template"]["spec"], added)
            spec |= {field: original["spec"][field] for field in added if field in original["spec"]}
            templates[name] = {"metadata": original.get("metadata", {}), "spec": spec}
    return _with_templates(job, templates, suspend=True)


def _with_templates(job, templates, suspend):
    field = KINDS[job["kind"]].roles_field
    roles = job["spec"].get(field, {})
    roles = roles | {name: roles[name] | {"template": each} for name, each in templates.items()}
    job = job | {"spec": job["spec"] | {field: roles}}
    return update(job, {"spec": {"runPolicy": {"suspend": suspend}}})
