"""Giving each replica that needs one a pod, and removing the pods that none needs."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

from muster.api.dependencies import name_in
from muster.api.fields import Json
from muster.model.replica import Replica
from muster.plan.actions import Create
from muster.plan.draft import Draft
from muster.plan.failures import lost_ranks
from muster.plan.gates import create_errors
from muster.plan.modes import pool
from muster.plan.objects import extra_objects, ownership, pod_group, services
from muster.plan.objects.pods import PodHistory, build_pod
from muster.plan.observed import Ref

# A wide job takes several passes, so that an edit or a failure need not wait for all its pods.
MOST_CREATES = 512

Missing = dict[Ref, Callable[[], Json]]
"""Objects to create, in order. Each is built only if its turn comes in this pass."""


def dismiss_surplus(draft: Draft) -> None:
    """Pods that the job has been scaled down from are never failures."""
    for member in [] if draft.problems else draft.current_members():
        if not member.wanted:
            draft.ledger.mark_obsolete(member)
            lost_ranks.note_removal(draft, member)


def note_progress(draft: Draft) -> None:
    tracking = draft.tracking
    if tracking.attempt_time is None or tracking.started:
        return
    members = [member for _, member in draft.expected()]
    tracking.whole = tracking.whole or all(members)
    tracking.started = all(member and member.pod.started for member in members)
    if draft.job.pool:  # Where quick pods take turns, there may never be a moment when all run.
        tracking.started |= any(draft.ledger.succeeded(role) for role in draft.job.roles)


def converge(draft: Draft) -> None:
    if draft.problems:
        return
    if draft.job.pool:
        pool.narrow(draft)
    _remove_spent_pods(draft)
    services.remove_unwanted(draft)
    if ownership.adopt_orphans(draft):
        return  # They are the job's own from the next pass on.
    lacking = extra_objects.update(draft)
    if lacking or not pod_group.admitted(draft):
        _create(draft, lacking)
    else:
        _create(draft, dict(_missing(draft)))


def _remove_spent_pods(draft: Draft) -> None:
    for member in draft.members:
        if draft.ledger.is_current(member):
            continue
        has_result = draft.ledger.holds_result(member) or (draft.job.pool and member.exit)
        if member.wanted and has_result:
            draft.stop(member.pod)
        else:
            draft.remove(member.pod)


def _missing(draft: Draft) -> Iterator[tuple[Ref, Callable[[], Json]]]:
    job = draft.job
    may_start = _may_start_pods(draft)
    # A name is free only when the last pod that had it is gone: no rank ever has two.
    holders = [each for each in draft.members if not job.pool or pool.holds_its_place(draft, each)]
    taken = {(member.role, member.index) for member in holders}
    room = draft.width() - len(holders) if job.pool else job.size
    its_turn = {
        role.name: may_start and _is_up(draft, role.starts_after) for role in job.populated_roles
    }
    for replica, _ in draft.outstanding():
        if service := services.lacking(draft, replica):
            yield ("Service", service), partial(services.build_service, job, replica)
        if its_turn[replica.role] and room > 0 and (replica.role, replica.index) not in taken:
            room -= 1
            yield ("Pod", draft.next_pod_name(replica)), partial(_next_pod, draft, replica)


def _may_start_pods(draft: Draft) -> bool:
    tracking = draft.tracking
    if any(draft.ledger.is_of_past_attempt(member) for member in draft.members):
        return False
    if tracking.retry_time and not draft.has_passed(tracking.retry_time, 0):
        return False
    tracking.retry_time = None
    draft.status.start_time = draft.status.start_time or draft.stamp
    if tracking.attempt_time is None:
        tracking.attempt_time = draft.stamp
        tracking.whole = bool(draft.current_members())  # Pods that we inherit are never given back.
    return True


def _is_up(draft: Draft, role: str | None) -> bool:
    """All of the role's replicas run, or as many as the job says that it can start with."""
    if role is None:
        return True
    members = [member for replica, member in draft.outstanding() if replica.role == role]
    running = sum(member is not None and member.pod.running for member in members)
    gang_policy = draft.job.policy.scheduling_policy
    enough = gang_policy.min_available if gang_policy else None
    others = draft.job.size - draft.job.count(role)
    return running == len(members) or (enough is not None and running >= max(enough - others, 1))


def _next_pod(draft: Draft, replica: Replica) -> Json:
    tracking = draft.tracking
    history = PodHistory(
        tracking.attempt,
        draft.ledger.incarnation(replica.role, replica.index),
        tracking.streak,
        tracking.avoided_nodes,
        draft.ledger.charges(replica.role, replica.index),
        name_in(draft.status.failure_origin),
    )
    return build_pod(draft.job, replica, history)


def _create(draft: Draft, missing: Missing) -> None:
    refs: Sequence[Ref] = list(missing)
    if refs and ownership.names_are_free(draft, refs) and create_errors.may_try(draft, refs):
        draft.actions += (Create(build()) for build in islice(missing.values(), MOST_CREATES))
        draft.confirm = True
