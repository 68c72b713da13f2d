"""Pods on nodes that have gone silent. No kubelet will ever confirm that they ended."""

from datetime import datetime, timedelta

from muster.api.pods import Pod
from muster.api.status import Failure
from muster.plan.actions import Delete
from muster.plan.draft import Draft
from muster.plan.messages import some_of


def is_stranded(draft: Draft, pod: Pod) -> bool:
    return not pod.ended and pod.spec.node_name in draft.observed.unready_nodes


def is_lost(draft: Draft, pod: Pod) -> bool:
    """We, or whoever force-deleted it, have given up on a pod that may still be running."""
    return is_stranded(draft, pod) and (pod.force_deleted or _waited_enough(draft, pod))


def _waited_enough(draft: Draft, pod: Pod) -> bool:
    since = draft.observed.unready_nodes.get(pod.spec.node_name)
    patience = draft.job.policy.node_lost_seconds
    return since is not None and patience is not None and draft.has_passed(since, patience)


def counts_from(draft: Draft, failure: Failure) -> datetime:
    """A lost pod is dated from its node's silence, but it failed only when it was given up."""
    patience = draft.job.policy.node_lost_seconds if failure.reason == "NodeLost" else 0
    waited = (draft.now - failure.time).total_seconds()
    return failure.time + timedelta(seconds=min(patience or 0, max(waited, 0)))


def _awaits_kubelet(pod: Pod) -> bool:
    return (not pod.ended or pod.metadata.deleting) and not pod.force_deleted


def write_off_pods(draft: Draft) -> None:
    for pod in draft.pods:
        if _awaits_kubelet(pod) and _waited_enough(draft, pod):
            draft.actions.append(Delete("Pod", pod.metadata, force=True))


def complaint(draft: Draft) -> str | None:
    stranded = [
        member
        for member in draft.members
        if _awaits_kubelet(member.pod) and member.pod.spec.node_name in draft.observed.unready_nodes
    ]
    if not stranded:
        return None
    names = sorted({member.pod.spec.node_name for member in stranded})
    patience = draft.job.policy.node_lost_seconds
    outlook = (
        "set runPolicy.nodeLostSeconds to give up on it"
        if patience is None
        else f"it is given up after {patience} s"
    )
    replicas = some_of([member.name for member in stranded])
    return f"node {some_of(names)}, which has {replicas}, is not Ready; {outlook}"
