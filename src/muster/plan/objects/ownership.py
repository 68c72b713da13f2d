"""Which objects are the job's: adopting them, keeping hold of them, and letting them go."""

from collections.abc import Sequence
from datetime import timedelta
from typing import TypeGuard

from muster.api import labels
from muster.api.fields import Json
from muster.api.objects import Object
from muster.plan.actions import Action, AddMetadata, Plan, RemoveFinalizer
from muster.plan.draft import Draft
from muster.plan.objects import services
from muster.plan.objects.metadata import owner_reference, pod_labels, selector
from muster.plan.objects.pods import PodHistory
from muster.plan.observed import Observed, Ref
from muster.plan.state.members import identify

# Nothing tells us when an object that is not ours goes away.
LOOK_AGAIN = timedelta(seconds=2)


def let_go(observed: Observed) -> Plan:
    """With no job to record results in, no pod may be kept waiting for that."""
    releases = tuple(RemoveFinalizer(pod.metadata) for pod in observed.pods if pod.tracked)
    return Plan(actions=releases, confirm=bool(releases))


def keep_hold(draft: Draft) -> None:
    """An open pod has our finalizer, and no other pod does. Each has its labels."""
    watched = set()
    for member in draft.members:
        metadata, additions = member.pod.metadata, dict[str, object]()
        if not draft.finished and draft.ledger.is_current(member):
            watched.add(metadata.uid)
            if not member.pod.tracked and not metadata.deleting:
                additions["finalizers"] = [labels.FINALIZER]
        ours = pod_labels(draft.job, member.role, member.index)
        needs_labels = metadata.uid in watched or labels.OPERATOR_NAME not in metadata.labels
        if needs_labels and not ours.items() <= metadata.labels.items():
            additions["labels"] = ours
        if additions:
            draft.actions.append(AddMetadata("Pod", metadata, additions))

    _relabel_services(draft)
    watched |= {action.target.uid for action in draft.actions if _is_adoption(action)}
    for pod in draft.observed.pods:
        if pod.tracked and pod.metadata.uid not in watched:
            draft.actions.append(RemoveFinalizer(pod.metadata))
            # It could belong to a newer job of this name, or to a later attempt of this one,
            # which our cache has yet to see.
            newer = (
                not draft.owns(pod) or pod.stamp(labels.ATTEMPT) > draft.job.status.tracking.attempt
            )
            draft.confirm = draft.confirm or newer


def _relabel_services(draft: Draft) -> None:
    job = draft.job
    stripped = {
        name: found.metadata
        for (kind, name), found in draft.observed.objects.items()
        if kind == "Service" and draft.owns(found) and not _has_labels(draft, found)
    }
    for replica, _ in draft.outstanding() if stripped and not draft.finished else ():
        if metadata := stripped.pop(services.service_name(job, replica) or "", None):
            ours = (
                selector(job) if job.shares_service else selector(job, replica.role, replica.index)
            )
            draft.actions.append(AddMetadata("Service", metadata, {"labels": ours}))


def _has_labels(draft: Draft, found: Object) -> bool:
    return selector(draft.job).items() <= found.metadata.labels.items()


def _is_adoption(action: Action) -> TypeGuard[AddMetadata]:
    return isinstance(action, AddMetadata) and "ownerReferences" in action.additions


def adopt_orphans(draft: Draft) -> bool:
    """Take in live pods, and Services, that have the job's labels and no owner."""
    job, claims = draft.job, []
    owner: Json = {"ownerReferences": [owner_reference(job.kind, job.metadata)]}
    strays = [pod for pod in draft.observed.pods if _is_orphan(draft, pod) and not pod.ended]
    vacant = {(each.role, each.index) for each, _ in (draft.outstanding() if strays else ())}
    vacant -= {(member.role, member.index) for member in draft.members}
    for pod in strays:
        member = identify(job, pod)
        if member and (member.role, member.index) in vacant:
            vacant.remove((member.role, member.index))
            history = PodHistory(
                draft.tracking.attempt, draft.ledger.incarnation(member.role, member.index)
            )
            tracking = {"annotations": history.stamps(), "finalizers": [labels.FINALIZER]}
            claims.append(AddMetadata("Pod", pod.metadata, owner | tracking))
    orphans = {
        ref: found for ref, found in draft.observed.objects.items() if _is_orphan(draft, found)
    }
    for name in sorted(services.wanted_names(job)) if orphans else ():
        if found := orphans.get(("Service", name)):
            claims.append(AddMetadata("Service", found.metadata, owner))
    draft.actions += claims
    draft.confirm = draft.confirm or bool(claims)
    return bool(claims)


def _is_orphan(draft: Draft, found: Object) -> bool:
    metadata = found.metadata
    return not metadata.controller and not metadata.deleting and _has_labels(draft, found)


def names_are_free(draft: Draft, needed: Sequence[Ref]) -> bool:
    """Someone else's object is never touched. The job waits for its name, and says so."""
    pods = {pod.metadata.name: pod for pod in draft.observed.pods}
    for kind, name in needed:
        pod = pods.get(name) or draft.observed.finalized.get(name) if kind == "Pod" else None
        if holder := draft.observed.objects.get((kind, name)) or pod:
            owner = holder.metadata.controller
            whose = f"belongs to {owner.kind} {owner.name}" if owner else "is not this job's"
            if owner and (owner.kind, owner.name) == (draft.job.kind.name, draft.job.name):
                whose = "belongs to an earlier job of this name"
            message = f"waiting for the name {name}: a {kind} that has it {whose}"
            draft.held_up("FailedCreate", message)
            if draft.status.message != message:
                draft.record_event("ErrResourceExists", message, warning=True)
            draft.wake_at(draft.now + LOOK_AGAIN)
            return False
    return True
