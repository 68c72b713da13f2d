"""Bringing an unfinished job's objects in line with its spec, as far as the gates allow."""

from collections.abc import Collection, Iterator
from functools import partial
from itertools import islice

from muster.api.dependencies import name_in
from muster.api.reasons import Reason
from muster.model.replica import Replica
from muster.plan import supervisors
from muster.plan.actions import MOST_CREATES, Create
from muster.plan.draft import Builder, Draft
from muster.plan.failures import deadlines
from muster.plan.gates.gate import Stage, Wait
from muster.plan.gates.order import waits_at
from muster.plan.kueue.admission import with_admission
from muster.plan.objects import extra_objects, scaling, services
from muster.plan.objects.pods import PodHistory, build_pod
from muster.plan.observed import Ref


def converge(draft: Draft) -> None:
    if _is_held(draft, _obey(draft, Stage.ANY_CHANGE)):
        return
    scaling.apply_parallelism(draft)
    scaling.remove_obsolete_pods(draft)
    services.remove_unwanted(draft)

    if _is_held(draft, _obey(draft, Stage.EXTRA_OBJECTS)):
        return
    extra_objects.update(draft)

    if not _is_held(draft, _obey(draft, Stage.SERVICES)):
        waits = _obey(draft, Stage.PODS)
        if not _is_held(draft, waits):
            _start_attempt(draft)
        roles = [role for role in draft.job.roles if not _is_held(draft, waits, role)]
        supervisors.start_kept_pods(draft, roles)
        draft.missing.update(islice(_missing_services_and_pods(draft, roles), MOST_CREATES))

    if draft.missing and not _is_held(draft, _obey(draft, Stage.CREATE_CALLS)):
        for ref, build in draft.missing.items():
            draft.actions.append(Create(ref, with_admission(draft, ref, build)))
        draft.confirm = True


def _obey(draft: Draft, stage: Stage) -> list[Wait]:
    """Ask this stage's gates, and put all that they ask for into the draft."""
    waits = waits_at(draft, stage)
    for wait in waits:
        if wait.fails_job:
            draft.state.fail(wait.reason, wait.message, warning=True)
        if wait.releases_pods:
            scaling.release_all_pods(draft)
        if wait.actions:
            draft.actions += wait.actions
            draft.confirm = True
        draft.wake_at(wait.until)
        draft.awaits_quota |= wait.reason is Reason.WAITING_FOR_QUOTA
        _count_towards_deadlines(draft, wait)
        if not (wait.is_routine or draft.waiting):
            draft.waiting, draft.waiting_event = (wait.reason, wait.message), wait.event
        # `explanation.py` asks the gates of the `PODS` stage again.
        if wait.is_routine and stage is not Stage.PODS:
            draft.starting = draft.starting or wait.message
    return waits


def _count_towards_deadlines(draft: Draft, wait: Wait) -> None:
    draft.wake_at(wait.overdue_at)
    if wait.is_chosen:
        draft.tracking.held_since = None
    elif not wait.is_routine or (wait.overdue_at and wait.overdue_at <= draft.now):
        deadlines.record_hold_up(draft)


def _is_held(draft: Draft, waits: list[Wait], role: str | None = None) -> bool:
    return any(wait.holds(draft.now, role) for wait in waits)


def _start_attempt(draft: Draft) -> None:
    """Record that the job may create pods."""
    tracking = draft.tracking
    tracking.retry_time = None
    if tracking.attempt_time is None:
        # Pods that the job has already, such as adopted ones, are never released for a quota.
        tracking.whole = bool(draft.current_members())
    deadlines.start_clocks(draft)
    scaling.record_size(draft)


def _missing_services_and_pods(
    draft: Draft, roles: Collection[str]
) -> Iterator[tuple[Ref, Builder]]:
    job, outstanding = draft.job, draft.outstanding()
    # A replica gets a pod only when its last one has left its place, so no rank ever has two.
    occupants = list(filter(draft.mode.occupies_place, draft.members))
    vacant = outstanding.only(roles).without(occupants).first(draft.mode.room_beside(occupants))
    if services.has_one_for_each_replica(job):
        for replica, _ in outstanding:
            yield from services.missing(draft, replica)
            if (replica.role, replica.index) in vacant:
                yield _next_pod(draft, replica)
    else:
        for replica, _ in islice(outstanding, 1):
            yield from services.missing(draft, replica)
        yield from (_next_pod(draft, replica) for replica, _ in vacant)


def _next_pod(draft: Draft, replica: Replica) -> tuple[Ref, Builder]:
    tracking = draft.tracking
    history = PodHistory(
        tracking.attempt,
        draft.ledger.incarnation(replica.role, replica.index),
        tracking.streak,
        tracking.avoided_nodes,
        draft.ledger.charges(replica.role, replica.index),
        name_in(draft.status.failure_origin),
        tracking.tolerated_nodes,
        tracking.unsupervised_roles,
    )
    name = draft.mode.next_pod_name(replica)
    return ("Pod", name), partial(build_pod, draft.job, replica, history)
