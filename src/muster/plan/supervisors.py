"""Starting an attempt in the pods that were kept for it, and what each supervisor is told.

A new pod starts its command by itself. A kept pod needs an order, which it gets once the new pods
that it will look for are running. Every order follows from the status, and is given only after
that is stored.
"""

from collections.abc import Collection
from datetime import datetime, timedelta
from itertools import islice

from muster.api.pods import Pod
from muster.api.reasons import CAUSED_BY_A_REPLICA
from muster.api.supervision import Order
from muster.model import supervision
from muster.plan.draft import Draft
from muster.plan.failures import in_place as stopping
from muster.plan.failures import lost_nodes
from muster.plan.messages import some_of
from muster.plan.objects import services
from muster.plan.state.members import Member
from muster.plan.state.phase import Phase

# A supervisor waits for up to a minute for its new peers' names.
TIME_TO_START = timedelta(seconds=90)
TIME_TO_INITIALIZE = timedelta(minutes=5)
MOST_PEERS = 16


def drop_unfit_pods(draft: Draft) -> None:
    """Replace each kept pod that cannot or should not start. It has not, so nothing has failed."""
    if draft.tracking.in_place is None or draft.phase is Phase.STOPPING:
        return
    for member in _waiting(draft):
        if not _is_fit(draft, member):
            draft.ledger.mark_obsolete(member)
    waiting = _waiting(draft)
    needs_replacements = not draft.tracking.in_place.start_times and len(waiting) < draft.job.size
    if needs_replacements and _may_block_replacements(draft):
        for member in waiting:
            draft.ledger.mark_obsolete(member)


def _may_block_replacements(draft: Draft) -> bool:
    """True if the new pods may be waiting for the kept pods' commands, which wait for them."""
    if supervision.may_block_replacements(draft.job):
        return True
    new = [each.pod for each in draft.current_members() if not (each.is_kept or each.pod.started)]
    times = [time for pod in new if (time := _initializing_since(pod))]
    if not new or len(times) < len(new):
        return False
    draft.wake_at(due := max(times) + TIME_TO_INITIALIZE)
    return due <= draft.now


def _initializing_since(pod: Pod) -> datetime | None:
    """When the init container that is running now started."""
    for each in pod.status.init_container_statuses:
        if each.state.running and not pod.is_native_sidecar(each.name):
            return each.state.running.started_at
    return None


def _waiting(draft: Draft) -> list[Member]:
    return [each for each in draft.current_members() if each.is_kept and not each.pod.started]


def _is_fit(draft: Draft, member: Member) -> bool:
    pod, stored = member.pod, member.kept_from
    assert stored
    if pod.metadata.deleting or pod.stopping or pod.ended:
        return False
    # An eviction that has been announced would make each later failure look like a disruption.
    if (target := pod.condition("DisruptionTarget")) and target.status == "True":
        return False
    # The kubelet would not start a container again that has ended, such as a sidecar.
    if any(each.state.terminated for each in stored.status.container_statuses):
        return False
    if pod.spec.node_name in draft.tracking.avoided_nodes or lost_nodes.is_lost(draft, pod):
        return False
    return bool(draft.problems) or stopping.is_up_to_date(draft, member)


def start_kept_pods(draft: Draft, roles: Collection[str]) -> None:
    """Record the order to start, for those of these roles that have kept pods."""
    in_place = draft.tracking.in_place
    if in_place is None or is_starting(draft):
        return
    due = {member.role for member in _waiting(draft) if member.role in roles}
    if due and not _awaits_new_pods(draft, roles):
        in_place.start_times = in_place.start_times | dict.fromkeys(sorted(due), draft.stamp)
        in_place.confirmed = False
        draft.read_pods()


def _awaits_new_pods(draft: Draft, roles: Collection[str]) -> bool:
    job, policy = draft.job, draft.job.policy.scheduling_policy
    needed = [role for role in roles if not job.roles[role].traits.only_observes]
    absent = draft.mode.unstarted().only(needed).without(_waiting(draft))
    enough = policy and policy.min_available and job.size - len(absent) >= policy.min_available
    return job.needs_everyone and bool(absent) and not enough


def confirm_start(draft: Draft) -> None:
    """If a supervisor missed its order, the other ranks would wait for it for ever."""
    in_place = draft.tracking.in_place
    if in_place is None or not is_starting(draft):
        return
    if draft.phase in (Phase.STOPPING, Phase.SUSPENDED) or draft.job.policy.suspend:
        return
    ordered = (each for each in draft.current_members() if each.is_kept and each.pod.started)
    silent = [each for each in ordered if not (each.report and each.report.attempt >= each.attempt)]
    in_place.confirmed = not silent
    due = stopping.since_heard(draft, max(in_place.start_times.values())) + TIME_TO_START
    if silent and due <= draft.now and not draft.problems:
        names = some_of([member.name for member in silent])
        draft.state.restart_all(draft.members, f"{names} did not confirm the restart in place")
    elif silent:
        draft.wake_at(due)


def is_starting(draft: Draft) -> bool:
    in_place = draft.tracking.in_place
    return bool(in_place and in_place.start_times and not in_place.confirmed)


def give_orders(draft: Draft) -> None:
    if not (members := [each for each in draft.members if each.is_supervised and each.pod.alive]):
        return
    tracking, attempt = draft.tracking, draft.tracking.attempt
    has_failed = _has_rank_failed(draft)
    run, stop = (
        Order(attempt, "run", _new_peers(draft)),
        Order(attempt, "stop", after_failure=has_failed),
    )
    stay_stopped, leave = (
        Order(max(attempt - 1, 0), "stop"),
        Order(attempt, "exit", after_failure=has_failed),
    )
    is_over = draft.finished or draft.phase in (Phase.STOPPING, Phase.SUSPENDED)
    for member in members:
        if not draft.ledger.is_current(member):
            order = leave
        elif tracking.stops_in_place:
            order = stop
        elif is_over or (member.reported_exit and not member.supervisor_waits):
            order = leave
        else:
            order = stay_stopped if member.is_kept and not member.pod.started else run
        draft.orders[member.pod.metadata.uid] = order


def _has_rank_failed(draft: Draft) -> bool:
    """False after a disruption, at which the ranks may be about to save a checkpoint together."""
    status, cause = draft.status, draft.tracking.ended_by
    if cause is None and status.reason in CAUSED_BY_A_REPLICA and status.failures:
        cause = status.failures[-1]
    return cause is not None and not cause.disruption


def _new_peers(draft: Draft) -> dict[str, str]:
    """A kept pod's DNS may still give the address of the pod that a new one has replaced."""
    job = draft.job
    if not is_starting(draft):
        return {}
    new = (each for each in draft.current_members() if each.wanted and not each.is_kept)
    peers = ((job.replica(each.role, each.index), each.pod.status.address) for each in new)
    named = (
        (replica.host, address)
        for replica, address in peers
        if address and services.service_name(job, replica)
    )
    return dict(islice(named, MOST_PEERS))
