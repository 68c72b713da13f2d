"""The objects that a job needs beside pods and Services: a PodGroup, and those of its kind."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import chain
from typing import Any

import msgspec

from muster import quantities
from muster.api.fields import Json
from muster.api.objects import Object, OwnedObject
from muster.model.job import Job
from muster.model.replica import Replica
from muster.model.runtime import ExtraObject
from muster.plan.actions import Update
from muster.plan.draft import Builder, Draft
from muster.plan.modes.mode import Mode
from muster.plan.objects import pod_group, supervisor
from muster.plan.objects.metadata import owned
from muster.plan.observed import Ref

# These hold resources or scale the job. The other kinds do nothing, and stay until the job goes.
_ACTIVE_KINDS = ("HorizontalPodAutoscaler", "PodGroup")
_KEPT_CURRENT = ("spec", "data", "rules", "subjects")
_LOOK_AGAIN = timedelta(seconds=1)


def wanted(mode: Mode, running: Sequence[Replica], group: OwnedObject | None) -> list[ExtraObject]:
    job = mode.job
    own = job.runtime.extra_objects(job, running)
    extras = [*pod_group.wanted(mode, group), *own, *supervisor.config_map(job)]
    return [ExtraObject(_placed(job, extra.body), extra.shareable) for extra in extras]


def _placed(job: Job[Any], body: Json) -> Json:
    if _ref(body) in job.runtime.named_by_user(job):
        return body | {"metadata": {"name": body["metadata"]["name"], "namespace": job.namespace}}
    return owned(job, body)


def update(draft: Draft) -> None:
    """Bring the objects that exist up to date, and add the others to `draft.missing`."""
    running = [
        draft.job.replica(member.role, member.index)
        for member in draft.current_members()
        if member.pod.running
    ]
    group = pod_group.existing(draft)
    extras = {_ref(each.body): each for each in wanted(draft.mode, running, group)}
    remove_active(draft, sparing=list(extras))
    missing: dict[Ref, Builder] = {}
    for ref, extra in extras.items():
        found = draft.observed.objects.get(ref)
        if ref[0] == "Role":
            extra.body["rules"] = _within(draft.pods, extra.body["rules"])
        if found and draft.owns(found):
            if stale := _stale_fields(found, extra.body):
                draft.actions.append(Update(ref[0], found.metadata, stale))
        elif found and _was_restored_with_job(draft, found, extra.body):
            owners = extra.body["metadata"]["ownerReferences"]
            changes = {
                "ownerReferences": owners,
                "resourceVersion": found.metadata.resource_version,
            }
            draft.actions.append(Update(ref[0], found.metadata, {"metadata": changes}))
        elif not (found and extra.shareable and _will_stay(draft, found)):
            missing[ref] = extra.body.copy
            if ref in draft.job.runtime.named_by_user(draft.job):
                draft.wake_at(draft.now + _LOOK_AGAIN)  # No watch reports an object with no owner.
    # A RoleBinding refers to its Role by name, which may be someone else's until we have made it.
    if any(kind == "Role" for kind, _ in missing):
        missing = {ref: build for ref, build in missing.items() if ref[0] != "RoleBinding"}
    draft.missing.update(missing)


def _stale_fields(found: Object, body: Json) -> Json:
    fields = (field for field in _KEPT_CURRENT if field in body)
    return {each: body[each] for each in fields if not _covers(getattr(found, each), body[each])}


def _was_restored_with_job(draft: Draft, found: Object, body: Json) -> bool:
    """These objects have no labels of ours, so nothing on a restored one says whose it was.

    It was the job's if the job got as far as having pods, or if it is just what the job would make.
    """
    if not draft.tracking.restored or "ownerReferences" not in body["metadata"]:
        return False
    if found.metadata.owner_references or found.metadata.deleting:
        return False
    return draft.has_run or bool(draft.members) or not _stale_fields(found, body)


def _will_stay(draft: Draft, found: Object) -> bool:
    return not found.metadata.deleting and not _goes_with_a_job(draft, found)


def _goes_with_a_job(draft: Draft, found: Object) -> bool:
    owner = found.metadata.controller
    return owner is not None and owner.kind == draft.job.kind.name


def disownments(draft: Draft) -> list[Update]:
    """The patches that keep the objects which the user named from being deleted with some job.

    Training Operator gives such an object to the first job that needs it, as Muster 0.1.0 did.
    """
    patches = []
    for ref in draft.job.runtime.named_by_user(draft.job):
        found = draft.observed.objects.get(ref)
        if found and _goes_with_a_job(draft, found):
            seen = found.metadata
            others = msgspec.to_builtins([o for o in seen.owner_references if not o.controller])
            changes = {"ownerReferences": others or None, "resourceVersion": seen.resource_version}
            patches.append(Update(ref[0], seen, {"metadata": changes}))
    return patches


def narrow_roles(draft: Draft) -> None:
    """Take departed pods out of the RBAC Roles of a job that is finished or suspended.

    Once its work has ended, take out the idle pods too, because other jobs may use its account.
    """
    for (kind, _), found in draft.observed.objects.items():
        if kind == "Role" and isinstance(found, OwnedObject) and draft.owns(found):
            idle = draft.job.runtime.idle_roles
            at_work = any(not each.pod.ended for each in draft.members if each.role not in idle)
            rules = _within(draft.pods if at_work else (), found.rules or [])
            if rules != (found.rules or []):
                draft.actions.append(Update(kind, found.metadata, {"rules": rules}))


def _within(pods: Sequence[Object], rules: list[Json]) -> list[Json]:
    """RBAC grants access by name, so a rule for a pod that is gone could reach someone else's."""
    own = {pod.metadata.name for pod in pods if not pod.metadata.deleting}
    kept = []
    for rule in rules:
        if not rule.get("resourceNames"):
            kept.append(rule)
        elif names := [name for name in rule["resourceNames"] if name in own]:
            kept.append(rule | {"resourceNames": names})
    return kept


def remove_active(draft: Draft, sparing: Sequence[Ref] = ()) -> None:
    for ref, found in draft.observed.objects.items():
        if ref[0] in _ACTIVE_KINDS and ref not in sparing and draft.owns(found):
            draft.delete(ref[0], found)
            if ref[0] == "PodGroup" and not found.metadata.deleting:
                draft.record_event("JobTerminated", "the job no longer needs its PodGroup")


def _ref(body: Json) -> Ref:
    return body["kind"], body["metadata"]["name"]


def _covers(stored: object, ours: object) -> bool:
    """True if the stored value has everything that we would write.

    The API server and the schedulers add defaults, drop empty values and respell quantities.
    """
    if stored == ours or not (stored or ours):
        return True
    if isinstance(stored, dict) and isinstance(ours, dict):
        return all(_covers(stored.get(key), value) for key, value in ours.items())
    if isinstance(stored, list) and isinstance(ours, list):
        # List entries get no defaults, so an extra field is one that the user has since removed.
        both_ways = chain(map(_covers, stored, ours), map(_covers, ours, stored))
        return len(stored) == len(ours) and all(both_ways)
    return quantities.equal(stored, ours)
