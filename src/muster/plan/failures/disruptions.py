"""Whether a pod was ended from outside, as by an eviction, or ended by itself."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from muster.api.pods import Pod, Terminated
from muster.plan.draft import Draft
from muster.plan.modes import counting
from muster.plan.state.members import Member

# What `status.reason` says when a node or the control plane ends a pod.
_NODE_REASONS = ("Evicted", "NodeLost", "Preempting", "Shutdown", "Terminated")
_KILLED = (137, 143)
VANISHED = "its container vanished, as when a node reboots"
DELETED = "its pod was deleted"
_STILL_RUNNING = datetime.max.replace(tzinfo=UTC)

# The API server's default `--event-ttl`.
EVENT_LIFETIME = timedelta(hours=1)
# A kubelet confirms a deletion within seconds of the last container's exit.
SLOWEST_CONFIRMATION = timedelta(minutes=1)


@dataclass(frozen=True)
class Disruption:
    time: datetime
    detail: str
    precedes_exit: bool
    """The disruption came before the exit, so the exit code says nothing about the work."""
    time_is_exact: bool = True
    """If False, the container may have got its signal up to a grace period before `time`."""


def find(draft: Draft, member: Member) -> Disruption | None:
    """The disruption of a pod that we are not ending ourselves. For any other, use `declared`."""
    pod = member.pod
    if not (member.exit or pod.ended or pod.metadata.deleting):
        return None  # An eviction can be announced and then not go through.
    found = [each for each in (declared(draft, member), _deletion(draft, member)) if each]
    return max(found, key=lambda each: each.precedes_exit, default=None)


def declared(draft: Draft, member: Member) -> Disruption | None:
    """A disruption that Kubernetes has recorded in the pod's status."""
    pod, end = member.pod, _end_of(member.pod, _last_at_work(draft, member))
    exited = end.finished_at if end else None
    # A supervised pod outlives its command, and its kubelet may have ended it only afterwards.
    was_at_work = member.reported_exit is None or member.reported_exit.signalled
    if (target := pod.condition("DisruptionTarget")) and target.status == "True":
        time = target.last_transition_time or draft.stamp
        # The kubelet adds this condition only after the containers have exited, so its time is too
        # late. The eviction API adds it even to a pod that ended long ago.
        by_kubelet = target.reason == "TerminationByKubelet"
        in_time = time <= exited if exited else pod.status.phase != "Succeeded"
        first = was_at_work if by_kubelet else in_time
        detail = target.message or target.reason
        return Disruption(min(time, exited or time), detail, first, time_is_exact=not by_kubelet)
    if pod.rejected:
        detail = "" if fits_no_node(draft, member) else rejection(pod)
    elif pod.status.reason:
        by_node = pod.status.reason in _NODE_REASONS and not _broke_own_limit(pod)
        detail = (pod.status.message or pod.status.reason) if by_node else ""
    else:
        detail = VANISHED if _has_vanished(draft, member) else ""
    time = exited or draft.stamp
    return Disruption(time, detail, was_at_work, time_is_exact=False) if detail else None


def rejection(pod: Pod) -> str:
    return ": ".join(filter(None, (pod.status.reason, pod.status.message)))


def fits_no_node(draft: Draft, member: Member) -> bool:
    """True if a kubelet does not support what the pod asks for, and none is known that does.

    Once a pod of the role has run, only some nodes can be at fault, so a new pod may be admitted.
    """
    if not member.pod.unsupported:
        return False
    ledger, role = draft.ledger, member.role
    ran = (each.started for each in draft.status.failures if each.role == role)
    return not (member.attempt or ledger.started(role) or ledger.succeeded(role) or any(ran))


def _has_vanished(draft: Draft, member: Member) -> bool:
    """True if the container that was at work is gone, and the kubelet will not restart it."""
    pod = member.pod
    if not (pod.ended or pod.spec.restart_policy == "Never"):
        return False
    container = pod.container(_last_at_work(draft, member))
    if not (draft.ledger.had_started(member) and container):
        steps = (c for c in pod.status.init_container_statuses if not pod.is_native_sidecar(c.name))
        container = next((each for each in reversed(list(steps)) if each.has_run), None)
    if container is None:
        return False
    end = container.state.terminated or (container.last_state.terminated if pod.ended else None)
    # A kubelet often loses sight of a container that it has been told to stop.
    told_to_stop = pod.metadata.deleting or pod.stopping
    return bool(end and end.is_unknown and not (told_to_stop and end.finished_at is None))


def was_deleted_unseen(draft: Draft, member: Member) -> bool:
    """True if the pod was deleted and its container ended, and we did not see in which order.

    The kubelet's final delete rewrites `deletionTimestamp`, so the pod no longer shows the order.
    """
    pod = member.pod
    ended = _end_of(pod, _last_at_work(draft, member)) is not None
    return ended and pod.force_deleted and pod.metadata.uid not in draft.observed.at_deletion


def _broke_own_limit(pod: Pod) -> bool:
    """A pod that writes more to disk than it may is evicted too, and would be every time.

    The kubelet gives the same reason for both kinds of eviction, so only its words tell them apart.
    """
    return "exceed" in pod.status.message and "limit" in pod.status.message


def _last_at_work(draft: Draft, member: Member) -> str:
    """The container whose exit ends the pod's work. In a BatchJob, that need not be the first."""
    if not (counting.every_container_must_succeed(draft.job) and member.main_succeeded):
        return member.main_container

    def finish(name: str) -> datetime:
        end = _end_of(member.pod, name)
        return (end and end.finished_at) or _STILL_RUNNING

    names = (each.name for each in member.pod.status.container_statuses)
    return max(names, key=finish, default=member.main_container)


def _end_of(pod: Pod, container: str) -> Terminated | None:
    status = pod.container(container)
    return status.state.terminated if status else None


def _deletion(draft: Draft, member: Member) -> Disruption | None:
    pod = draft.observed.at_deletion.get(member.pod.metadata.uid, member.pod)
    if (deadline := pod.metadata.deletion_timestamp) is None:
        return None
    grace = pod.metadata.deletion_grace_period_seconds or 0
    began, detail = deadline - timedelta(seconds=grace), DELETED
    container = _last_at_work(draft, member)
    # The stored pod does not show that a supervised command had failed before the deletion.
    end = _end_of(member.pod if member.reported_exit else pod, container)
    if not (end and end.finished_at):
        first = not pod.ended
    elif grace or began < end.finished_at:
        first = began <= end.finished_at
    elif _was_stopped(draft, member, container, end, deleted=began):
        return Disruption(end.finished_at, detail, True, time_is_exact=False)
    else:
        first = False
    return Disruption(began, detail, first) if first or not pod.ended else None


def _was_stopped(
    draft: Draft, member: Member, container: str, end: Terminated, deleted: datetime
) -> bool:
    """True if a container was still running when its pod was deleted, judged after the fact."""
    pod, events = member.pod, draft.observed.killing_events
    if end.reason == "OOMKilled":
        return False
    if end.exit_code in _KILLED:
        return True
    if events is None or not was_deleted_unseen(draft, member):
        return False
    if (pod.metadata.uid, container) in events.stopped:
        return True
    exited = end.finished_at or deleted
    if events.readable and draft.now - exited < EVENT_LIFETIME - pod.grace_period:
        return False
    # No event can tell. Running a replica again is better than a success that never happened.
    ends = filter(None, (each.state.terminated for each in pod.all_containers))
    last_exit = max(each.finished_at or exited for each in ends)
    return deleted - last_exit <= SLOWEST_CONFIRMATION
