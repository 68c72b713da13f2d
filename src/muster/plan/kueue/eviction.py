"""A job that loses its admission stops its pods at no charge, and waits in its queue again."""

from muster.plan.draft import Draft
from muster.plan.kueue import explanation, pod_sets
from muster.plan.kueue_answers import ASK_AGAIN, Question
from muster.plan.messages import clip
from muster.plan.objects import scaling
from muster.plan.state.phase import Phase


def stop_unless_admitted(draft: Draft) -> None:
    # A suspension or a failure is stopping the pods already, and the failure must still be charged.
    is_stopping = draft.job.policy.suspend or draft.phase is Phase.STOPPING
    if draft.tracking.queued_by != "Muster" or is_stopping or draft.result_is_pending:
        return
    if draft.problems and draft.is_under_way and not draft.live_pods():
        draft.state.requeue(draft.members, "the job gives its quota back until its spec is mended")
        draft.needs_every_pod = True
    elif pod_sets.is_admitted(draft):
        return
    if draft.is_under_way:
        # A cache that lags could show an earlier eviction, or no Workload at all.
        if draft.observed.kueue.ask(Question.WORKLOAD):
            draft.wake_at(draft.now + ASK_AGAIN)
            return
        why = explanation.why_not_admitted(draft) if draft.workload else "its Workload was deleted"
        draft.state.requeue(draft.members, clip(f"the job goes back to its queue: {why}"))
    scaling.stop_everything(draft)
