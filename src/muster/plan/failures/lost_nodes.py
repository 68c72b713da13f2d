"""Pods on nodes that are not Ready. No kubelet may ever confirm that these pods have ended."""

from datetime import datetime, timedelta

from muster.api.pods import Pod
from muster.api.status import Failure
from muster.plan.actions import Delete
from muster.plan.draft import Draft
from muster.plan.messages import some_of
from muster.plan.times import after


def is_on_unready_node(draft: Draft, pod: Pod) -> bool:
    return not pod.ended and pod.spec.node_name in draft.observed.unready_nodes


def is_lost(draft: Draft, pod: Pod) -> bool:
    """True if we, or whoever force-deleted it, have given up on a pod that may still be running."""
    if not is_on_unready_node(draft, pod):
        return False
    deadline = _deadline(draft, pod)
    return pod.force_deleted or (deadline is not None and deadline <= draft.now)


def _deadline(draft: Draft, pod: Pod) -> datetime | None:
    since = draft.observed.unready_nodes.get(pod.spec.node_name)
    seconds = draft.job.policy.node_lost_seconds
    return None if since is None or seconds is None else after(since, seconds)


def counts_from(draft: Draft, failure: Failure) -> datetime:
    """When a failure takes effect, for comparing it with other pods' results.

    A lost pod's failure is dated from when its node stopped being Ready, but it takes effect only
    when we give up on the node.
    """
    seconds = draft.job.policy.node_lost_seconds if failure.reason == "NodeLost" else 0
    waited = (draft.now - failure.time).total_seconds()
    return failure.time + timedelta(seconds=min(seconds or 0, max(waited, 0)))


def _awaits_kubelet(pod: Pod) -> bool:
    return (not pod.ended or pod.metadata.deleting) and not pod.force_deleted


def force_delete_pods(draft: Draft) -> None:
    for pod in draft.pods:
        if (deadline := _deadline(draft, pod)) and _awaits_kubelet(pod):
            draft.wake_at(deadline)
            if deadline <= draft.now:
                draft.actions.append(Delete("Pod", pod.metadata, force=True))


def explain(draft: Draft) -> str | None:
    """A message that names the nodes that are not Ready, if the job has pods on any."""
    affected = [
        member
        for member in draft.members
        if _awaits_kubelet(member.pod) and member.pod.spec.node_name in draft.observed.unready_nodes
    ]
    if not affected:
        return None
    names = sorted({member.pod.spec.node_name for member in affected})
    seconds = draft.job.policy.node_lost_seconds
    outlook = (
        "set runPolicy.nodeLostSeconds to give up on it"
        if seconds is None
        else f"it is given up after {seconds} s"
    )
    replicas = some_of([member.name for member in affected])
    return f"node {some_of(names)}, which has {replicas}, is not Ready; {outlook}"
