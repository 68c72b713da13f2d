"""Keeping Kueue's own integration from giving quota to a job that waits for other jobs.

The job would hold the quota that those jobs need. Muster creates its own jobs with an admission
gate. A job can lack that, as one from `kubectl apply` does, and then its Workload is deactivated.
"""

from muster.api import kueue
from muster.model.kueue_gates import gates, other_gates
from muster.plan.actions import AnnotateJob, Update
from muster.plan.draft import Draft


def hold_while_waiting(draft: Draft) -> None:
    lacks_turn = draft.job.policy.concurrency and draft.tracking.turn != "Held"
    must_wait = draft.awaits_dependencies or bool(lacks_turn)
    if not must_wait:
        _remove_gate(draft)
    if not (draft.is_queued and (workload := draft.workload)):
        return
    annotations = workload.metadata.annotations
    is_gated = kueue.OUR_GATE in gates(annotations) and not workload.has_quota
    if must_wait and draft.tracking.queued_by == "Kueue" and workload.spec.active and not is_gated:
        _set_held(draft, workload, True)
    elif not must_wait and kueue.HELD in annotations:
        _set_held(draft, workload, False)


def _remove_gate(draft: Draft) -> None:
    annotations = draft.job.metadata.annotations
    if kueue.OUR_GATE in gates(annotations):
        others = ",".join(other_gates(annotations))
        draft.actions.append(AnnotateJob({kueue.ADMISSION_GATES: others or None}))


def _set_held(draft: Draft, workload: kueue.Workload, held: bool) -> None:
    metadata = {
        "annotations": {kueue.HELD: "true" if held else None},
        "resourceVersion": workload.metadata.resource_version,
    }
    changes = {"metadata": metadata, "spec": {"active": not held}}
    draft.actions.append(Update(kueue.WORKLOAD, workload.metadata, changes))
    draft.confirm = True
