"""`status.replicaStatuses`: how many replicas of each role are active, succeeded and failed."""

from collections import Counter

from muster.api.indexes import Indexes
from muster.api.labels import as_selector
from muster.api.status import RoleStatus
from muster.model.pool import PodCounts
from muster.plan.draft import Draft
from muster.plan.modes import counting
from muster.plan.objects.metadata import selector
from muster.plan.state.members import Member
from muster.plan.state.phase import Phase


def count_replicas(draft: Draft) -> None:
    status, members = draft.status, _active(draft)
    active = Counter(member.role for member in members)
    status.unready = None if status.ending else sum(map(_is_unready, members)) or None
    if draft.job.status.ending is None:
        status.replica_statuses = {name: _results(draft, name) for name in draft.job.roles}
        for name, counts in status.replica_statuses.items():
            counts.active = active[name]
    for name, counts in status.replica_statuses.items():
        if status.ending == "Succeeded" and counting.running_pods_succeed_with_job(draft.job):
            counts.succeeded, counts.active = counts.succeeded + counts.active, 0
        elif status.ending:
            counts.active = active[name]
        role = draft.job.roles.get(name)
        if status.ending == "Succeeded" and role and role.idle:
            status.replica_statuses[name] = RoleStatus()
    if job_counting := draft.job.runtime.job_counting:
        job_counting.summarise(draft.job, status, _pod_counts(draft))


def _pod_counts(draft: Draft) -> PodCounts:
    (role,) = draft.job.roles.values()
    phase, wanted, current = draft.phase, Indexes.below(role.count), draft.current_members()
    pods = [] if phase.finished or phase is Phase.STOPPING else [each.pod for each in current]
    active = [pod for pod in pods if not pod.ended and not pod.metadata.deleting]
    alive = [pod for pod in draft.pods if pod.alive]
    return PodCounts(
        active=len(active),
        ready=sum(pod.ready for pod in active),
        terminating=sum(pod.metadata.deleting or pod.stopping for pod in alive),
        newly_failed=draft.newly_failed + (len(current) if phase is Phase.FAILED else 0),
        succeeded=draft.ledger.succeeded(role.name) & wanted,
        failed=draft.ledger.failed(role.name) & wanted,
        fatal_failure=draft.state.fatal_failure,
    )


def _active(draft: Draft) -> list[Member]:
    if draft.phase is Phase.SUCCEEDED:
        members = [member for member in draft.current_members() if member.pod.running]
    elif draft.status.holds("Suspended"):  # This includes a job that failed while suspended.
        # Kueue passes the job's quota on when these reach 0, so every pod that holds any counts.
        members = [member for member in draft.members if not member.pod.ended]
    else:
        running = [member for member in draft.members if member.pod.running]
        members = [member for member in running if not draft.ledger.holds_result(member)]
    return members


def _is_unready(member: Member) -> bool:
    """A pod stays in the phase Running while its containers wait to be restarted after a crash."""
    pod = member.pod
    waits = any(container.state.waiting for container in pod.status.container_statuses)
    return not pod.running or waits or pod.reported_unready


def _results(draft: Draft, role: str) -> RoleStatus:
    job, wanted = draft.job, Indexes.below(draft.job.count(role))
    counts = RoleStatus(
        succeeded=len(draft.ledger.succeeded(role) & wanted),
        failed=len(draft.ledger.failed(role) & wanted),
    )
    if job.kind.scalable:
        counts.selector = as_selector(selector(job, role))
    return counts
