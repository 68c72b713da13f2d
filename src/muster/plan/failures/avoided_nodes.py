"""`avoidNode`: keeping new pods off the nodes where others failed, while there is a choice."""

from muster.plan.draft import Draft
from muster.plan.messages import some_of
from muster.plan.times import after

MOST_NODES = 16
# The scheduler does not say whether a pod has no node left, or only has to wait for room.
PATIENCE_SECONDS = 30


def avoid(draft: Draft, node: str) -> None:
    tracking = draft.tracking
    tracking.avoided_nodes = _with_last(tracking.avoided_nodes, node)
    tracking.tolerated_nodes = [each for each in tracking.tolerated_nodes if each != node]


def allow_again(draft: Draft) -> None:
    """Allow the oldest avoided node if a pod finds no other, and all if the rule is gone."""
    tracking = draft.tracking
    if draft.problems or not (tracking.avoided_nodes or tracking.tolerated_nodes):
        return
    if not any(rule.avoid_node for rule in draft.job.failure_matchers):
        tracking.avoided_nodes, tracking.tolerated_nodes = [], []
        _replace_unscheduled_pods(draft)
    elif tracking.avoided_nodes and _has_run_out_of_nodes(draft):
        node = tracking.avoided_nodes.pop(0)
        tracking.tolerated_nodes = _with_last(tracking.tolerated_nodes, node)
        draft.record_event("NodeAllowedAgain", _describe([node]), warning=True)
        _replace_unscheduled_pods(draft)


def explain(draft: Draft) -> str | None:
    tracking = draft.tracking
    pods = (member.pod for member in draft.current_members())
    if tracking.avoided_nodes and any(pod.unschedulable_since for pod in pods):
        return f"avoidNode keeps new pods off node {some_of(tracking.avoided_nodes)}"
    return _describe(tracking.tolerated_nodes) if tracking.tolerated_nodes else None


def _describe(nodes: list[str]) -> str:
    return f"the avoided node {some_of(nodes)} is allowed again, because a pod found no other"


def _with_last(nodes: list[str], last: str) -> list[str]:
    return [*(node for node in nodes if node != last), last][-MOST_NODES:]


def _has_run_out_of_nodes(draft: Draft) -> bool:
    times = (member.pod.unschedulable_since for member in draft.mode.unstarted().members)
    if (since := min(filter(None, times), default=None)) is None:
        return False
    # A pod that was unschedulable before the latest node was avoided shows nothing about that node.
    latest = draft.tracking.avoided_nodes[-1]
    since = max([since, *(each.time for each in draft.status.failures if each.node == latest)])
    draft.wake_at(due := after(since, PATIENCE_SECONDS))
    return due <= draft.now


def _replace_unscheduled_pods(draft: Draft) -> None:
    """A pod's affinity cannot be changed. These pods have not run, so nothing is charged."""
    for member in draft.current_members():
        if not member.pod.spec.node_name:
            draft.ledger.mark_obsolete(member)
