"""Keeping the Workload that Muster maintains in step with its job.

A reconcile makes one change at most. No quota is given back while a pod that uses it is alive.
"""

from muster.api import kueue
from muster.api.fields import Json
from muster.api.kueue import Workload
from muster.model.kueue_gates import other_gates
from muster.plan.actions import Action, Delete, Update, UpdateStatus
from muster.plan.draft import Draft
from muster.plan.kueue import pod_sets, workload_status
from muster.plan.kueue.workload import as_patch, is_outdated, label_problem
from muster.plan.kueue_answers import Question


def update_workload(draft: Draft) -> None:
    workload = draft.workload
    if not workload or workload.metadata.deleting:
        return
    # If the dry run is refused, Kueue's integration may be off, and then nobody else would do this.
    is_in_doubt = draft.finished and draft.observed.kueue.errors.get(Question.INTEGRATION)
    if not (workload.is_ours or is_in_doubt):
        return
    if draft.is_under_way:
        change = _patch_status(workload, workload_status.progress(draft, workload))
    elif _has_pods_to_wait_for(draft):
        return
    else:
        change = _change_without_pods(draft, workload)
        draft.needs_every_pod |= change is not None and workload.has_quota
    if change:
        draft.actions.append(change)
        draft.confirm = True


def _has_pods_to_wait_for(draft: Draft) -> bool:
    """A finished job needs nobody's attention, so one lost node must not keep all of its quota."""
    unready = draft.observed.unready_nodes if draft.finished else {}
    return any(pod.spec.node_name not in unready for pod in draft.live_pods())


def _change_without_pods(draft: Draft, workload: Workload) -> Action | None:
    delete = Delete(kueue.WORKLOAD, workload.metadata)
    if draft.finished:
        return _patch_status(workload, workload_status.finished(draft, workload))
    if draft.job.policy.suspend or not kueue.queue_of(draft.job.metadata.labels):
        return delete
    # A deactivated Workload stays as it is, because a new one would be active.
    if not workload.is_deactivated and (_must_wait(draft) or workload.holds("Finished")):
        return delete
    if workload.has_quota and workload.holds("Evicted"):
        return _patch_status(workload, workload_status.without_quota(draft, workload))
    if workload.is_deactivated:
        return None
    if workload.has_quota:  # Its pod sets can no longer be changed.
        return delete if pod_sets.is_outgrown(draft, workload) else None
    if not is_outdated(draft, workload):
        return None
    # Kueue refuses a count that is below the reclaimable pods, which are in the status.
    return delete if workload.status.reclaimable_pods else _update_spec(draft, workload)


def _must_wait(draft: Draft) -> bool:
    """True if the job could not use quota now."""
    is_gated = other_gates(draft.job.metadata.annotations)
    return bool(draft.awaits_dependencies or draft.awaits_turn or draft.problems or is_gated)


def _update_spec(draft: Draft, workload: Workload) -> Action:
    """An update keeps the job's place in its queue."""
    if label_problem(draft.job) or draft.observed.kueue.ask(Question.PRIORITY):
        # The job must not be admitted with settings that it no longer has.
        return Delete(kueue.WORKLOAD, workload.metadata)
    changes = as_patch(draft)
    changes["metadata"]["resourceVersion"] = workload.metadata.resource_version
    return Update(kueue.WORKLOAD, workload.metadata, changes)


def _patch_status(workload: Workload, changes: Json) -> Action | None:
    return UpdateStatus(kueue.WORKLOAD, workload.metadata, changes) if changes else None
