"""What the loss of one rank means for the ranks that cannot work without it.

When a rank is evicted, its peers crash, or save a checkpoint and exit 0. Either exit says nothing
about the job's work, so it is neither a success nor a charged failure, and all ranks run again.
Peers that keep running are left alone, since some launchers wait for the rank to come back.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from muster.api.pods import Terminated
from muster.api.status import Failure
from muster.plan import disruptions, nodes, outcomes, restarts, retries
from muster.plan.draft import Draft
from muster.plan.members import Member
from muster.plan.outcomes import Outcomes
from muster.plan.retries import Casualty
from muster.plan.wording import describe, some_of

# A peer can take minutes over its checkpoint, long after the lost rank's new pod has started.
REGROUPING_SECONDS = 600


@dataclass(frozen=True)
class Loss:
    failure: Failure
    member: Member | None
    """The pod that was lost. None if an earlier pass has counted the loss."""
    followers: list[Member]
    """The peers that have exited since."""


def find(draft: Draft, results: Outcomes) -> list[Loss]:
    """Each loss of a running rank that is new, and the earlier one that still matters."""
    lost = dict(_newly_lost(draft, results))
    if not lost and draft.tracking.lost_rank is None:
        return []
    exits = {member: end for member, end in _exits(draft) if member not in lost}
    losses = [_new_loss(draft, member, failure, exits) for member, failure in lost.items()]
    if earlier := draft.tracking.lost_rank:
        losses.append(_earlier_loss(draft, earlier, exits))
    # A pod on a node that is shutting down is left to its kubelet, unless a peer has exited.
    return [each for each in losses if each.followers or not each.member or results[each.member]]


def respond(draft: Draft, losses: list[Loss]) -> None:
    """Call this once each new loss has been counted, and the job has survived it."""
    if followed := next((loss for loss in losses if loss.followers), None):
        _run_all_again(draft, followed)
    elif new := [loss.failure for loss in losses if loss.member]:
        draft.tracking.lost_rank = max(new, key=lambda failure: failure.time)
    elif earlier := draft.tracking.lost_rank:
        since = _whole_since(draft, earlier)
        if since and draft.has_passed(since, REGROUPING_SECONDS):
            draft.tracking.lost_rank = None


def note_removal(draft: Draft, member: Member) -> None:
    """A rank that the job is scaled down from gets the same signal as one that is evicted."""
    if draft.job.is_rank(member.role) and member.pod.running and not member.exit:
        detail = "the job was scaled down"
        draft.tracking.lost_rank = outcomes.failure(draft, member, "Disrupted", draft.stamp, detail)


def _is_rank(draft: Draft, member: Member) -> bool:
    return member.wanted and draft.job.is_rank(member.role)


def _newly_lost(draft: Draft, results: Outcomes) -> Iterator[tuple[Member, Failure]]:
    for member, result in results.items():
        node = member.pod.spec.node_name
        if result is None and node in draft.seen.nodes_shutting_down and member.pod.running:
            # Its kubelet has sent the signal, but marks the pod only once it has ended.
            since, detail = draft.seen.unready_nodes[node], "its node is shutting down"
            result = outcomes.failure(draft, member, "Disrupted", since, detail)
        if not isinstance(result, Failure):
            continue
        if result.disruption and result.started and _is_rank(draft, member):
            yield member, result


def _exits(draft: Draft) -> Iterator[tuple[Member, Terminated]]:
    """The latest exit of each rank's main container, also if the kubelet has restarted it since."""
    ledger = draft.ledger
    for member in draft.members:
        succeeded = ledger.is_last_word(member) and member.index in ledger.succeeded(member.role)
        end = member.main and (member.exit or member.main.last_state.terminated)
        if end and _is_rank(draft, member) and (succeeded or ledger.is_open(member)):
            yield member, end


def _new_loss(
    draft: Draft, member: Member, failure: Failure, exits: Mapping[Member, Terminated]
) -> Loss:
    began = earliest = nodes.counts_from(draft, failure)
    disruption = disruptions.find(draft, member)
    if disruption and not disruption.time_is_exact:
        earliest -= member.pod.grace_period
    # Where the time is in doubt, so is a success. A crash before the known time is the peer's own.
    times = {
        peer: time
        for peer, end in exits.items()
        if (time := end.finished_at or draft.stamp) >= (began if end.exit_code else earliest)
    }
    failure.time = min([failure.time, *times.values()])
    return Loss(failure, member, list(times))


def _earlier_loss(draft: Draft, failure: Failure, exits: Mapping[Member, Terminated]) -> Loss:
    began, whole_since = nodes.counts_from(draft, failure), _whole_since(draft, failure)

    def follows(time: datetime) -> bool:
        regrouped = whole_since and (time - whole_since).total_seconds() >= REGROUPING_SECONDS
        return time >= began and not regrouped

    followers = [
        peer
        for peer, end in exits.items()
        if draft.ledger.is_open(peer) and _ran_beside(peer, failure, began)
        if follows(end.finished_at or draft.stamp)
    ]
    return Loss(failure, None, followers)


def _ran_beside(peer: Member, loss: Failure, began: datetime) -> bool:
    """False for a pod that came after the loss, and so never worked with the lost one."""
    if (peer.role, peer.index) == (loss.role, loss.index):
        return False
    start = peer.pod.status.start_time or began
    # Times are whole seconds. Ranks that are lost together get their new pods just afterwards.
    return start < began or (start == began and not peer.incarnation)


def _whole_since(draft: Draft, loss: Failure) -> datetime | None:
    """Since when every rank has had a started pod again. None while one is missing."""
    starts = [loss.time]
    for replica, member in draft.expected():
        if not draft.job.is_rank(replica.role):
            continue
        if not (member and member.pod.started):
            return None
        running = member.main.state.running if member.main else None
        starts.append((running and running.started_at) or member.pod.status.start_time or loss.time)
    return max(starts)


def _run_all_again(draft: Draft, loss: Loss) -> None:
    job, cause = draft.job, loss.failure
    detail = f"it cannot go on without {cause.role.lower()}-{cause.index}"
    peers = [each for each in draft.open_members() if _is_rank(draft, each) and each.pod.started]
    failures = {
        peer: outcomes.failure(draft, peer, "Disrupted", draft.stamp, detail)
        for peer in [*loss.followers, *peers]
    }
    # Scaling down is the user's own wish, like a restart, which no `restartPolicy` forbids.
    scaled_down = cause.index >= job.count(cause.role)
    if not scaled_down and (end := retries.fatal(draft, list(failures.values()))):
        peer = next(peer for peer, failure in failures.items() if failure is end[0])
        retries.give_up(draft, [Casualty(peer, end[0])], end[1])
        return
    names = some_of([peer.name for peer in loss.followers])
    charged = draft.status.retries
    restarts.restart_all(draft, f"{describe(cause, job)}, and then {names} exited")
    draft.tracking.past_retries = charged  # The kubelet's restarts of those peers were free too.
