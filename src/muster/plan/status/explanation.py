"""Why an unfinished job is where it is, in one reason and one sentence."""

from functools import partial

from muster.api.reasons import NORMAL_WAITS, WITHOUT_EVENT, Reason
from muster.plan import supervisors
from muster.plan.draft import Draft
from muster.plan.failures import avoided_nodes, lost_nodes, sidecars, stuck_pods, unsupervised
from muster.plan.failures.absent_peers import Peers
from muster.plan.failures.blame import blame
from muster.plan.gates.capacity import line
from muster.plan.gates.gate import Stage
from muster.plan.gates.order import waits_at
from muster.plan.kueue import explanation as kueue
from muster.plan.messages import clip, describe, some_of
from muster.plan.modes.roster import Roster
from muster.plan.objects import scaling
from muster.plan.state.phase import Phase
from muster.plan.status import progress_warnings
from muster.plan.status.startup import are_restarts

Explanation = tuple[str, str]
"""A reason and a message. The reason is a `Reason`, or else one that Kubernetes gave a pod."""

_WARNINGS = (
    line.explain,
    scaling.explain,
    avoided_nodes.explain,
    kueue.warning,
    unsupervised.explain,
)


def explain(draft: Draft) -> None:
    reason, message = (
        _node_not_ready(draft)
        or _waiting(draft)
        or _queued_one_by_one(draft)
        or stuck_pods.explain(draft)
        or _starting(draft)
        or _starting_in_place(draft)
        or _sidecars(draft)
        or (Reason.RUNNING, draft.mode.describe_progress())
    )
    status, gate_reason = draft.status, draft.waiting and draft.waiting[0]
    if gate_reason is Reason.WAITING_FOR_GANG and status.reason != gate_reason:
        status.last_reconcile_time = draft.stamp
    is_new_wait = (reason, message) == draft.waiting and not status.message.startswith(message)
    if is_new_wait and draft.waiting_event:
        draft.record_event(draft.waiting_event, message, warning=True)
    if reason != status.reason and reason not in WITHOUT_EVENT:
        draft.record_event(reason, clip(message), warning=reason not in NORMAL_WAITS)
    texts = [*progress_warnings.explain(draft), *(source(draft) for source in _WARNINGS)]
    warnings = (text for text in texts if text and text not in message)
    status.reason, status.message = reason, clip("; ".join([message, *warnings]))


def _node_not_ready(draft: Draft) -> Explanation | None:
    message = lost_nodes.explain(draft)
    return (Reason.NODE_NOT_READY, message) if message else None


def _waiting(draft: Draft) -> Explanation | None:
    """Events or logs that cannot be read matter only for a job that is meant to be running."""
    if draft.awaits_dependencies or draft.phase is Phase.SUSPENDED:
        return draft.waiting
    return draft.unreadable or draft.waiting


def _queued_one_by_one(draft: Draft) -> Explanation | None:
    message = kueue.queued_one_by_one(draft)
    return (Reason.QUEUED, message) if message and draft.mode.unstarted() else None


def _starting(draft: Draft) -> Explanation | None:
    if not (unstarted := draft.mode.unstarted()):
        return None
    # These gates are asked here, because an earlier gate may have kept `converge` from asking.
    gates = (wait.message for wait in waits_at(draft, Stage.PODS) if wait.message)
    wait = draft.starting or next(gates, "") or _awaited(draft, unstarted)
    restarting = draft.phase is Phase.RESTARTING and are_restarts(draft, unstarted)
    if restarting and (cause := _cause_of_restart(draft, unstarted)):
        return Reason.RESTARTING, f"{cause}; {wait}"
    if draft.mode.starts_pods_while_running and draft.phase is Phase.RUNNING:
        return Reason.RUNNING, f"{draft.mode.describe_progress()}; {wait}"
    return Reason.STARTING, wait


def _starting_in_place(draft: Draft) -> Explanation | None:
    if not supervisors.is_starting(draft):
        return None
    cause = _cause_of_restart(draft, draft.mode.unstarted())
    return Reason.RESTARTING, "; ".join(filter(None, [cause, "starting again in the same pods"]))


def _awaited(draft: Draft, unstarted: Roster) -> str:
    """A replica that only waits for a peer is not what holds the job up."""
    peers = Peers(draft)
    waiting = {each: peer for each in unstarted.members if (peer := peers.awaited_by(each))}
    others = unstarted.without(waiting)
    # A kept pod is waiting for the new ones.
    if others := others.without(each for each in others.members if each.is_kept) or others:
        return f"waiting for {others.in_words()} to start"
    return f"waiting for {some_of(sorted({peer.name for peer in waiting.values()}))} to be ready"


def _cause_of_restart(draft: Draft, unstarted: Roster) -> str:
    status = draft.status
    if draft.tracking.restart_cause or not status.failures:
        return draft.tracking.restart_cause
    latest = {(each.role, each.index): each for each in status.failures}
    places = (place for place in latest if place in unstarted)
    theirs = [latest[place] for place in places if draft.ledger.incarnation(*place)]
    cause = min(theirs, key=partial(blame, draft.job), default=status.failures[-1])
    return describe(cause, draft.job)


def _sidecars(draft: Draft) -> Explanation | None:
    if not (members := sidecars.holding_up_job(draft)):
        return None
    containers = some_of(sorted({name for each in members for name in sidecars.lingering(each)}))
    grace = draft.job.policy.sidecar_grace_seconds
    outlook = (
        "runPolicy.sidecarGraceSeconds would end the wait" if grace is None else f"it has {grace} s"
    )
    done = some_of([member.name for member in members])
    return Reason.WAITING_FOR_SIDECAR, f"{done} succeeded, but {containers} still runs; {outlook}"
