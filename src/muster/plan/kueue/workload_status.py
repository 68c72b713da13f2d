"""The parts of a Workload's status that are its owner's to write, as merge patches.

Each function returns an empty patch if there is nothing to change.
"""

from collections import Counter
from typing import NamedTuple

from muster.api import kueue
from muster.api.fields import Json
from muster.api.kueue import Workload
from muster.api.objects import moment
from muster.plan.draft import Draft
from muster.plan.kueue import pod_sets
from muster.plan.state.members import Member

# After these evictions, Kueue itself turns the condition `Requeued` true when the time has come.
# A Workload whose condition is false for any other reason would never be admitted again.
_REQUEUED_BY_KUEUE = (
    "AdmissionCheck",
    "ClusterQueueStopped",
    "Deactivated",
    "LocalQueueStopped",
    "PodsReadyTimeout",
)


class _Condition(NamedTuple):
    type: str
    holds: bool
    reason: str
    message: str


def progress(draft: Draft, workload: Workload) -> Json:
    """Whether the pods are ready, and how many of them the job will not need again."""
    if not workload.lets_pods_run or draft.problems:
        return {}
    changes = {}
    if (ready := _pods_ready(draft, workload)).reason != _pods_ready_reason(workload):
        changes["conditions"] = _conditions(draft, workload, ready)

    alive = Counter(member.role.lower() for member in draft.members if member.pod.alive)
    before = Counter({each.name: each.count for each in workload.status.reclaimable_pods})
    # While a Workload has quota, Kueue lets these numbers only rise.
    if (spare := before | _spare(workload, pod_sets.pods_needed(draft) | alive)) != before:
        changes["reclaimablePods"] = _entries(spare)
    return changes


def finished(draft: Draft, workload: Workload) -> Json:
    if workload.holds("Finished"):
        return {}
    condition = _Condition("Finished", True, str(draft.status.ending), draft.status.message)
    return {"conditions": _conditions(draft, workload, condition)}


def without_quota(draft: Draft, workload: Workload) -> Json:
    """An evicted Workload keeps its quota until its owner writes this."""
    evicted = workload.condition("Evicted")
    reason, message = evicted.get("reason", "").partition("DueTo")[0], evicted.get("message", "")
    conditions = (
        _Condition("QuotaReserved", False, "Pending", message),
        _Condition("Admitted", False, "NoReservation", "the job's pods have stopped"),
        _Condition("Requeued", reason not in _REQUEUED_BY_KUEUE, reason, message),
        _Condition("PodsReady", False, "WaitForStart", "the job has no pods"),
    )
    return {
        "admission": None,
        "conditions": _conditions(draft, workload, *conditions),
        "reclaimablePods": _entries(_spare(workload, pod_sets.pods_needed(draft))) or None,
        **_execution_time(draft, workload),
    }


def _pods_ready(draft: Draft, workload: Workload) -> _Condition:
    """Kueue can be set to evict a job whose pods take too long to start, or to recover."""
    before = _pods_ready_reason(workload)
    if before == "WaitForStart":
        expected = draft.mode.expected()
        all_ready = expected.has_all_pods and all(map(_is_ready, expected.members))
        # Where quick pods take turns, there may never be a moment at which all of them are ready.
        is_at_work = draft.mode.starts_pods_while_running and draft.tracking.started
        if not (all_ready or (is_at_work and not draft.mode.unstarted())):
            return _Condition("PodsReady", False, before, "not all pods are ready")
    elif draft.job.needs_everyone and draft.mode.unstarted():
        return _Condition("PodsReady", False, "WaitForRecovery", "some pods are being replaced")
    reason = "Started" if before in ("WaitForStart", "Started") else "Recovered"
    return _Condition("PodsReady", True, reason, "the job's pods are ready")


def _pods_ready_reason(workload: Workload) -> str:
    return str(workload.condition("PodsReady").get("reason", "WaitForStart"))


def _is_ready(member: Member) -> bool:
    return member.main_succeeded or (member.pod.running and not member.pod.reported_unready)


def _spare(workload: Workload, in_use: Counter[str]) -> Counter[str]:
    return Counter({each.name: each.count for each in workload.spec.pod_sets}) - in_use


def _entries(counts: Counter[str]) -> list[Json]:
    return [{"name": name, "count": count} for name, count in sorted(counts.items())]


def _execution_time(draft: Draft, workload: Workload) -> Json:
    """Kueue counts this towards `maximumExecutionTimeSeconds`."""
    since = moment(workload.condition("Admitted").get("lastTransitionTime"))
    if not (workload.holds("Admitted") and since):
        return {}
    status, is_old = workload.status, workload.api_version == kueue.V1BETA1
    before = status.execution_seconds_v1beta1 if is_old else status.execution_seconds
    field = kueue.EXECUTION_SECONDS_V1BETA1 if is_old else kueue.EXECUTION_SECONDS
    return {field: min(before + max(int((draft.now - since).total_seconds()), 0), 2**31 - 1)}


def _conditions(draft: Draft, workload: Workload, *changed: _Condition) -> list[Json]:
    conditions = {each.get("type"): each for each in workload.status.conditions}
    for each in changed:
        before, status = workload.condition(each.type), str(each.holds)
        since = before.get("lastTransitionTime") if before.get("status") == status else None
        conditions[each.type] = {
            "type": each.type,
            "status": status,
            "reason": each.reason,
            "message": each.message,
            "lastTransitionTime": since or f"{draft.stamp:%Y-%m-%dT%H:%M:%SZ}",
            "observedGeneration": workload.metadata.generation,
        }
    return list(conditions.values())
