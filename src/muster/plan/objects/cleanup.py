"""`cleanPodPolicy` and `ttlSecondsAfterFinished`: what is left of a job, and for how long."""

from itertools import islice

from muster.api.pods import Pod
from muster.api.reasons import Reason
from muster.plan.actions import DeleteJob
from muster.plan.draft import Draft
from muster.plan.failures import sidecars
from muster.plan.modes import counting
from muster.plan.objects import extra_objects, services
from muster.plan.state.phase import Phase
from muster.plan.times import after

# A large pool takes several reconciles to clean up, so that it starves no other job.
MOST_DELETES = 256
# In a short job, a rank may have done its work before its kubelet has reported that it started.
KUBELET_LAG_SECONDS = 5

_PAST_A_LIMIT = (
    Reason.BACKOFF_LIMIT_EXCEEDED,
    Reason.DEADLINE_EXCEEDED,
    Reason.STARTUP_DEADLINE_EXCEEDED,
)


def clean_up(draft: Draft) -> None:
    extra_objects.remove_active(draft)
    extra_objects.narrow_roles(draft)
    match draft.job.policy.clean_pod_policy:
        case "All":
            _delete_pods(draft, keep=set())
            others = filter(draft.owns, draft.mode.finalized_pods_unread(draft.observed.finalized))
            for pod in islice(others, MOST_DELETES):
                draft.delete("Pod", pod)
        case "Running":
            _delete_pods(draft, keep={pod.metadata.name for pod in draft.pods if pod.ended})
        case _:
            _stop_remaining_pods(draft)
    _delete_job_after_ttl(draft)


def _delete_pods(draft: Draft, keep: set[str]) -> None:
    for pod in draft.pods:
        if pod.metadata.name not in keep:
            draft.delete("Pod", pod)
    services.keep_only(draft, keep)


def _stop_remaining_pods(draft: Draft) -> None:
    # A job that another operator ended has no `status.reason`, and its pods are left as they are.
    job, reason = draft.job, draft.status.reason
    if draft.phase is Phase.FAILED:
        stop_all = reason in _PAST_A_LIMIT or bool(reason and job.policy.clean_pod_policy is None)
    else:
        stop_all = not counting.running_pods_succeed_with_job(job)
    stop_all |= draft.is_queued  # The job's quota is about to go to another job.
    for member in draft.members:
        current = draft.ledger.is_current(member)
        if current:
            draft.wake_at(sidecars.end_of_grace(draft, member))
        if stop_all or not current or sidecars.grace_is_over(draft, member):
            draft.stop(member.pod)
        elif reason and not member.pod.started and not member.pod.ended:
            _delete_late_pod(draft, member.pod)


def _delete_late_pod(draft: Draft, pod: Pod) -> None:
    """A replica that started after its job had ended would wait for its peers for ever."""
    end = draft.status.completion_time
    if end and pod.spec.node_name and draft.job.needs_everyone:
        draft.wake_at(reported := after(end, KUBELET_LAG_SECONDS))
        if reported > draft.now:
            return
    draft.delete("Pod", pod)


def _delete_job_after_ttl(draft: Draft) -> None:
    status, policy = draft.status, draft.job.policy
    if policy.ttl_seconds_after_finished is None:
        return
    suspended_afterwards = policy.suspend and not status.holds("Suspended")
    if suspended_afterwards and draft.mode.suspension_stops_ttl:
        return
    final = status.condition(status.ending or "")
    end = status.completion_time or (final.last_transition_time if final else None)
    if end is None:
        end = status.completion_time = draft.stamp
    draft.wake_at(expiry := after(end, policy.ttl_seconds_after_finished))
    if expiry <= draft.now and not draft.observed.awaited and not _owns_a_shared_object(draft):
        draft.actions.append(DeleteJob())


def _owns_a_shared_object(draft: Draft) -> bool:
    """Deleting the job would delete that too, so `extra_objects.disownments` must come first."""
    found = map(draft.observed.objects.get, draft.job.runtime.named_by_user(draft.job))
    return any(map(draft.owns, filter(None, found)))
