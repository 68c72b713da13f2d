"""`concurrency`: the jobs of a group take turns.

A job's turn is written to its status before it creates anything or asks for quota. So the statuses
alone tell a new operator how many turns are taken.
"""

from muster.api.reasons import Reason
from muster.plan.draft import Draft
from muster.plan.gates.gate import Wait


def check(draft: Draft) -> Wait | None:
    concurrency = draft.job.policy.concurrency
    if not (concurrency and draft.awaits_turn):
        return None
    # The jobs ahead are not named, or each one that ended would rewrite every waiting job's status.
    limit = "one job runs" if concurrency.limit == 1 else f"{concurrency.limit} jobs run"
    message = f"waiting for a turn in the group {concurrency.group}, in which {limit} at a time"
    return Wait(Reason.WAITING_FOR_TURN, message, is_chosen=True)


def take_turn(draft: Draft) -> None:
    tracking = draft.tracking
    if tracking.turn == "Held":
        return
    if not _needs_turn(draft):
        tracking.turn = None
        return
    # A job that is put into a group while it runs is not stopped, but it counts.
    tracking.turn = "Held" if draft.is_under_way or draft.observed.is_next_in_turn else "Waiting"


def give_turn_back(draft: Draft) -> None:
    """The next job starts once the pods that are being stopped have ended."""
    tracking = draft.tracking
    if tracking.turn is None or _needs_turn(draft):
        return
    unready = draft.observed.unready_nodes
    stopping = (pod for pod in draft.pods_being_stopped() if pod.spec.node_name not in unready)
    if tracking.turn == "Waiting" or not any(stopping):
        draft.needs_every_pod |= tracking.turn == "Held"
        tracking.turn = None


def _needs_turn(draft: Draft) -> bool:
    is_idle = draft.finished or draft.awaits_dependencies or draft.is_suspended_by_user
    return draft.job.policy.concurrency is not None and not is_idle
