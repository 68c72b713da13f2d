"""What a job's status says about its queue."""

from muster.api import kueue
from muster.plan.draft import Draft
from muster.plan.kueue import pod_sets
from muster.plan.kueue_answers import Question


def in_queue(draft: Draft, why: str) -> str:
    queue = kueue.queue_of(draft.job.metadata.labels)
    outlook = "; waiting for its pods to stop" if draft.pods_being_stopped() else ""
    return f"in the queue {queue}: {why}{outlook}" if queue else why + outlook


def why_not_admitted(draft: Draft) -> str:
    workload = draft.workload
    if workload is None:
        by_kueue = draft.tracking.queued_by == "Kueue"
        return "Kueue has not created its Workload yet" if by_kueue else kueue.NO_REASON
    if workload.lets_pods_run and pod_sets.is_outgrown(draft, workload):
        return "it has grown past what Kueue admitted"
    return workload.why_waiting or "it is admitted, and Kueue has not resumed it yet"


def queued_one_by_one(draft: Draft) -> str | None:
    """In a namespace that has a LocalQueue named `default`, Kueue queues any pod of unknown origin.

    Ranks then get their quota one at a time, and those of a labelled job are counted twice.
    """
    pods = (each.pod for each in draft.current_members())
    marked = [pod for pod in pods if kueue.QUEUED_BY_ITSELF in pod.metadata.labels]
    if not any(draft.is_queued or not pod.spec.node_name for pod in marked):
        return None
    kind = draft.job.kind
    label = "" if draft.is_queued else f"give the job the label {kueue.QUEUE}, and "
    return (
        f"Kueue queues the job's pods one by one; to queue it as a whole, {label}add "
        f"{kueue.external_framework(kind.name, kind.api_version)} to "
        "integrations.externalFrameworks in Kueue's configuration"
    )


def warning(draft: Draft) -> str | None:
    if draft.tracking.queued_by == "Nobody" and draft.is_under_way:
        return "the job runs outside its queue, because Kueue was not queueing it when it started"
    if draft.is_under_way and (error := draft.observed.kueue.errors.get(Question.WORKLOAD)):
        return error
    if error := draft.observed.kueue.errors.get(Question.INTEGRATION):
        return f"a dry run could not tell whether Kueue's integration handles the job: {error}"
    return queued_one_by_one(draft)
