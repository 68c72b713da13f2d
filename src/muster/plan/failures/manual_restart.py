"""`muster restart`: each new value of an annotation restarts every replica, at no charge."""

from muster.api import labels
from muster.plan.draft import Draft
from muster.plan.failures import backoff, group_restart, in_place, stopped_pods
from muster.plan.messages import clip
from muster.plan.state.phase import Phase

LONGEST_REQUEST = 64
_ASKED = "a restart was asked for"


def restart_if_asked(draft: Draft) -> None:
    tracking = draft.tracking
    asked = clip(draft.job.metadata.annotations.get(labels.RESTART, ""), LONGEST_REQUEST)
    if not asked or asked == tracking.restart or draft.problems or draft.result_is_pending:
        return
    needs_new_pods = asked.startswith(labels.NEW_PODS) and tracking.in_place is not None
    if needs_new_pods and draft.phase is Phase.STOPPING:
        return  # The request is taken up once the commands have stopped.
    tracking.restart = asked
    # If the pods are being ended anyway, or have yet to be created, the request is met already.
    has_pods = tracking.attempt_time or needs_new_pods
    if draft.phase is Phase.STOPPING or draft.job.policy.suspend or not has_pods:
        return
    backoff.reset(draft)
    keeps_pods = draft.job.restarts_together and not asked.startswith(labels.NEW_PODS)
    if keeps_pods and in_place.is_possible(draft):
        draft.state.stop_group_on_request(_ASKED)
    else:
        draft.state.restart_all(draft.members, _ASKED)


def restart_once_stopped(draft: Draft) -> None:
    """No exit counts after the request, just as none does in a pod that it has made obsolete."""
    if draft.tracking.ended_by or not draft.tracking.stops_in_place:
        return
    for member in draft.current_members():
        if stopped_pods.is_gone(draft, member):
            draft.ledger.interrupt(member)
    if (kept := group_restart.pods_to_keep(draft)) is not None:
        group_restart.begin_next_attempt(draft, _ASKED, kept)
