"""What is left of a job after its end, and for how long."""

from itertools import islice

from muster.plan.actions import DeleteJob
from muster.plan.draft import Draft
from muster.plan.failures import sidecars
from muster.plan.objects import extra_objects, services

# A large pool takes several passes, so that it starves no other job.
MOST_DELETES = 256
_LIMITS = ("BackoffLimitExceeded", "DeadlineExceeded", "StartupDeadlineExceeded")


def clean_up(draft: Draft) -> None:
    extra_objects.remove_those_for_live_jobs(draft)
    extra_objects.narrow_roles(draft)
    match draft.job.policy.clean_pod_policy:
        case "All":
            _delete_pods(draft, keep=set())
            finalized = filter(
                draft.owns, draft.observed.finalized.values() if draft.job.pool else ()
            )
            for pod in islice(finalized, MOST_DELETES):
                draft.delete("Pod", pod)
        case "Running":
            _delete_pods(draft, keep={pod.metadata.name for pod in draft.pods if pod.ended})
        case _:
            _stop_survivors(draft)
    _expire(draft)


def _delete_pods(draft: Draft, keep: set[str]) -> None:
    for pod in draft.pods:
        if pod.metadata.name not in keep:
            draft.delete("Pod", pod)
    services.keep_only(draft, keep)


def _stop_survivors(draft: Draft) -> None:
    status = draft.status
    # A job that another operator failed has no reason of ours, and is left as we found it.
    failed = status.ending == "Failed" and bool(status.reason)
    stop_all = failed and (status.reason in _LIMITS or draft.job.policy.clean_pod_policy is None)
    # What a `successPolicy` leaves running is work that nobody is waiting for.
    stop_all = stop_all or (bool(draft.job.runtime.job_counting) and status.ending == "Succeeded")
    for member in draft.members:
        # An elastic worker that came too late would wait at the rendezvous for good.
        late = not draft.job.needs_everyone and bool(status.reason) and not member.pod.started
        done = not draft.ledger.is_current(member) or sidecars.grace_is_over(draft, member)
        if stop_all or late or done:
            draft.stop(member.pod)


def _expire(draft: Draft) -> None:
    status, policy = draft.status, draft.job.policy
    if policy.ttl_seconds_after_finished is None:
        return
    if policy.suspend and not status.holds("Suspended") and not draft.job.pool:
        return  # Suspending a finished job keeps it.
    final = status.condition(status.ending or "")
    end = status.completion_time or (final.last_transition_time if final else None)
    if end is None:
        end = status.completion_time = draft.stamp
    if draft.has_passed(end, policy.ttl_seconds_after_finished) and not draft.observed.awaited:
        draft.actions.append(DeleteJob())
