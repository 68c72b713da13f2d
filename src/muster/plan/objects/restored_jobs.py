"""Carrying on with a job that has come back from a backup, as `plan/restores.py` describes.

Restored pods are adopted, not deleted, because Velero may be filling a volume through them.
"""

from collections.abc import Iterator

from muster.api import labels
from muster.api.status import Status
from muster.plan.actions import AddMetadata, Plan
from muster.plan.draft import Draft
from muster.plan.objects.ownership import adoption, is_orphan
from muster.plan.restores import is_newly_restored
from muster.plan.state.phase import Phase

MOST_FORMER_UIDS = 8


def take_over(draft: Draft) -> Plan[Status] | None:
    """The plan for a job that has just been restored. Any other job gets an ordinary reconcile."""
    metadata, tracking = draft.job.metadata, draft.tracking
    created = draft.job.status.condition("Created")
    if not is_newly_restored(metadata, tracking.uid, created.last_update_time if created else None):
        if not draft.finished:
            tracking.uid = metadata.uid
        elif tracking.restored:  # Velero restores Services after most kinds of job.
            draft.actions += _adopt_services(draft)
        return None

    # The status is marked last, so that a crash cannot leave a pod without an owner.
    if adoptions := tuple(_adopt_pods(draft)):
        return Plan(actions=adoptions, confirm=True)
    if not draft.finished:
        _start_afresh(draft)
    _mark_as_restored(draft)
    return draft.to_plan()


def _mark_as_restored(draft: Draft) -> None:
    metadata, tracking = draft.job.metadata, draft.tracking
    former = [*tracking.former_uids, tracking.uid] if tracking.uid else tracking.former_uids
    tracking.former_uids = former[-MOST_FORMER_UIDS:]
    tracking.uid, tracking.restored = metadata.uid, True
    if created := draft.status.condition("Created"):
        created.last_update_time = metadata.creation_timestamp
    draft.record_event("Restored", "the job has been restored from a backup")


def _adopt_pods(draft: Draft) -> Iterator[AddMetadata]:
    """Each pod keeps its stamps, so one that was obsolete in the backup is obsolete still."""
    attempt = draft.tracking.attempt
    for pod in [*draft.observed.pods, *draft.observed.finalized.values()]:
        if not is_orphan(draft, pod):
            continue
        marks: dict[str, object] = {} if draft.finished else {"finalizers": [labels.FINALIZER]}
        if pod.stamp(labels.ATTEMPT) > attempt:  # The status is older than the pod, or was lost.
            marks["annotations"] = {labels.ATTEMPT: str(attempt) if attempt else None}
        yield adoption(draft, "Pod", pod, marks)


def _adopt_services(draft: Draft) -> Iterator[AddMetadata]:
    for (kind, _), found in draft.observed.objects.items():
        if kind == "Service" and is_orphan(draft, found):
            yield adoption(draft, kind, found)


def _start_afresh(draft: Draft) -> None:
    """Every pod starts from its beginning, and the other jobs have new UIDs too."""
    if draft.tracking.ended_by:
        draft.state.stop_pods_after_all()
    draft.status.dependencies = [each for each in draft.status.dependencies if each.result]
    if _has_lost_a_rank(draft):
        draft.state.restart_all(draft.members, "the job was restored without all of its ranks")
    tracking = draft.tracking
    tracking.attempt_time = tracking.held_since = None
    tracking.started = False
    # Nothing shows when the backup was made, or what the job did afterwards.
    draft.status.time_spent = tracking.timing = None
    draft.ledger.forget_starts()
    # A restored pod no longer shows the container restarts that the job was charged for.
    shown = sum(map(draft.ledger.charged_restarts, draft.current_members()))
    used = draft.mode.retries_used(draft.status)
    tracking.past_retries = max(tracking.past_retries, used - shown)


def _has_lost_a_rank(draft: Draft) -> bool:
    """True if some ranks would wait for a peer that had finished, or have crashed without one."""
    job = draft.job
    if draft.phase in (Phase.STOPPING, Phase.SUSPENDED):
        return False
    if draft.tracking.in_place:
        return True  # A kept pod would start again with the attempt that it was created for.
    ranks = [role for role in job.roles if job.is_rank(role)]
    outstanding = draft.outstanding().only(ranks)
    if any(member.pod.status.phase == "Failed" for member in outstanding.members):
        return True
    return bool(outstanding) and any(map(draft.ledger.succeeded, ranks))
