"""What Kueue does to every Workload, whoever owns it: checks, admission, timeouts, deactivation."""

from datetime import datetime, timedelta

from tests.support.kueue.stand_in.view import Write, annotation, update
from tests.support.kueue.stand_in.workloads import (
    GATES,
    condition,
    evicted,
    has_quota,
    holds,
    is_active,
    pending_check,
    since,
    status_of,
    with_condition,
)
from tests.support.store import merge

REQUEUED_AFTER_A_WHILE = ("PodsReadyTimeout", "AdmissionCheck")


def activate_queues(view):
    for queue in view.list("ClusterQueue", "LocalQueue"):
        if not holds(queue, "Active"):
            yield Write("status", with_condition(view, queue, "Active", True, "Ready", ""))


def cluster_queue_of(view, workload):
    local = view.get("LocalQueue", workload["spec"].get("queueName", ""))
    return local and view.get("ClusterQueue", local["spec"]["clusterQueue"])


def is_stopped(queue):
    return queue["spec"].get("stopPolicy", "None") != "None"


def reconcile(view):
    steps = _deactivate, _requeue, _say_why_inadmissible, _follow_checks, _drain, _time_out
    for workload in view.list("Workload"):
        for step in () if holds(workload, "Finished") else steps:
            if (result := step(view, workload)) and result != Write("status", workload):
                yield result
                break


def _deactivate(view, workload):
    target = condition(workload, "DeactivationTarget")
    if is_active(workload):
        return target and update(workload, {"spec": {"active": False}})
    if holds(workload, "Evicted"):
        return None
    others = [each for each in status_of(workload).get("conditions", []) if each != target]
    workload = merge(workload, {"status": {"conditions": others, "requeueState": None}})
    reason, message = "Deactivated", "The workload is deactivated"
    if target:
        reason, message = f"{reason}DueTo{target['reason']}", f"{message}: {target['message']}"
    return Write("status", evicted(view, workload, reason, message))


def _requeue(view, workload):
    """Kueue turns `Requeued` true only if the owner gave a reason that it knows."""
    if not is_active(workload):
        return None
    if time := status_of(workload).get("requeueState", {}).get("requeueAt"):
        if (time := datetime.fromisoformat(time)) > view.now:
            return time
        return Write("status", merge(workload, {"status": {"requeueState": {"requeueAt": None}}}))
    requeued, queue = condition(workload, "Requeued"), cluster_queue_of(view, workload)
    reasons = ["Deactivated", *REQUEUED_AFTER_A_WHILE]
    reasons += ["ClusterQueueStopped"] if queue and not is_stopped(queue) else []
    if requeued.get("status") == "False" and requeued["reason"] in reasons:
        return Write("status", with_condition(view, workload, "Requeued", True, "Requeued", ""))
    return None


def _say_why_inadmissible(view, workload):
    if has_quota(workload):
        return None
    queue = cluster_queue_of(view, workload)
    if gates := annotation(workload, GATES):
        why = "AdmissionGated", f"The admission gates {gates} are closed"
    elif not queue:
        why = "Inadmissible", f"There is no LocalQueue {workload['spec'].get('queueName')}"
    elif is_stopped(queue):
        why = "Inadmissible", "The ClusterQueue is inactive"
    else:
        return None
    return Write("status", with_condition(view, workload, "QuotaReserved", False, *why))


def _follow_checks(view, workload):
    queue = cluster_queue_of(view, workload) or {"spec": {}}
    wanted = queue["spec"].get("admissionChecksStrategy", {}).get("admissionChecks", [])
    checks = status_of(workload).get("admissionChecks", [])
    known = {each["name"] for each in checks}
    if new := [each | pending_check(view) for each in wanted if each["name"] not in known]:
        return Write("status", merge(workload, {"status": {"admissionChecks": checks + new}}))
    if not has_quota(workload):
        return None
    if not holds(workload, "Admitted") and all(each["state"] == "Ready" for each in checks):
        return Write("status", with_condition(view, workload, "Admitted", True, "Admitted", ""))
    for check in [] if holds(workload, "Evicted") else checks:
        why = "AdmissionCheck", f"The check {check['name']} is {check['state']}: {check['message']}"
        if check["state"] == "Rejected":
            return Write("status", with_condition(view, workload, "DeactivationTarget", True, *why))
        if check["state"] == "Retry":
            return Write("status", evicted(view, workload, *why))
    return None


def _drain(view, workload):
    queue = cluster_queue_of(view, workload)
    if _is_running(workload) and queue and queue["spec"].get("stopPolicy") == "HoldAndDrain":
        why = "ClusterQueueStopped", "The ClusterQueue is stopped"
        return Write("status", evicted(view, workload, *why))
    return None


def _time_out(view, workload):
    if not _is_running(workload):
        return None
    admitted, times = since(workload, "Admitted"), []
    if seconds := workload["spec"].get("maximumExecutionTimeSeconds"):
        seconds -= status_of(workload).get("accumulatedPastExecutionTimeSeconds", 0)
        times.append(admitted + timedelta(seconds=seconds))
        if times[-1] <= view.now:
            why = "MaximumExecutionTimeExceeded", "it has reached its maximum execution time"
            return Write("status", with_condition(view, workload, "DeactivationTarget", True, *why))
    # With any other reason, the timeout never comes.
    reason = condition(workload, "PodsReady").get("reason", "WaitForStart")
    if not holds(workload, "PodsReady") and reason in ("WaitForStart", "WaitForRecovery"):
        start = admitted if reason == "WaitForStart" else since(workload, "PodsReady")
        times.append(start + timedelta(seconds=view.setup.pods_ready_seconds))
        if times[-1] <= view.now:
            back = view.now + timedelta(seconds=view.setup.requeue_seconds)
            state = {"requeueState": {"requeueAt": f"{back:%Y-%m-%dT%H:%M:%SZ}"}}
            why = "PodsReadyTimeout", "The PodsReady timeout has passed"
            return Write("status", evicted(view, merge(workload, {"status": state}), *why))
    return min(times, default=None)


def _is_running(workload):
    return holds(workload, "Admitted") and is_active(workload) and not holds(workload, "Evicted")
