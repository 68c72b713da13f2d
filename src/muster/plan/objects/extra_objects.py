"""The objects that a job keeps beside its pods and Services: a PodGroup, and its kind's extras."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

from muster import quantities
from muster.api.fields import Json
from muster.api.objects import OwnedObject
from muster.model.job import Job
from muster.model.replica import Replica
from muster.model.runtime import ExtraObject
from muster.plan.actions import Update
from muster.plan.draft import Draft
from muster.plan.objects import pod_group
from muster.plan.objects.metadata import owned
from muster.plan.observed import Ref

# These hold or change resources. The rest are inert, and stay until the job is deleted.
_FOR_LIVE_JOBS = ("HorizontalPodAutoscaler", "PodGroup")
_KEPT_CURRENT = ("spec", "data", "rules", "subjects")


def wanted(
    job: Job[Any], running: Sequence[Replica], width: int, group: OwnedObject | None = None
) -> list[ExtraObject]:
    extras = [*pod_group.pod_group(job, group, width), *job.runtime.extra_objects(job, running)]
    return [ExtraObject(owned(job, extra.body), extra.shareable) for extra in extras]


def update(draft: Draft) -> dict[Ref, Callable[[], Json]]:
    """Bring those that exist up to date, and return those that do not."""
    job = draft.job
    running = [
        job.replica(member.role, member.index)
        for member in draft.current_members()
        if member.pod.running
    ]
    width = len(draft.outstanding()) if job.pool else job.size
    extras = {
        _ref(each.body): each for each in wanted(job, running, width, pod_group.existing(draft))
    }
    remove_those_for_live_jobs(draft, sparing=list(extras))
    lacking: dict[Ref, Callable[[], Json]] = {}
    for ref, extra in extras.items():
        found = draft.observed.objects.get(ref)
        if ref[0] == "Role":
            extra.body["rules"] = _within_own_pods(draft, extra.body["rules"])
        if found and draft.owns(found):
            stale = [
                field
                for field in _KEPT_CURRENT
                if field in extra.body and not _covers(getattr(found, field), extra.body[field])
            ]
            if stale:
                fields = {field: extra.body[field] for field in stale}
                draft.actions.append(Update(ref[0], found.metadata, fields))
        elif not (found and extra.shareable):
            lacking[ref] = extra.body.copy
    # A binding names its Role, and until we have made that, the name may be someone else's.
    unbound = any(kind == "Role" for kind, _ in lacking)
    return {ref: make for ref, make in lacking.items() if not (unbound and ref[0] == "RoleBinding")}


def narrow_roles(draft: Draft) -> None:
    """For a job that is over or suspended, whose pods may go and leave their names free."""
    for (kind, _), found in draft.observed.objects.items():
        if kind == "Role" and isinstance(found, OwnedObject) and draft.owns(found):
            rules = _within_own_pods(draft, found.rules or [])
            if rules != (found.rules or []):
                draft.actions.append(Update(kind, found.metadata, {"rules": rules}))


def _within_own_pods(draft: Draft, rules: list[Json]) -> list[Json]:
    """A right goes by a pod's name, so it would reach anyone's pod that had that name."""
    own = {pod.metadata.name for pod in draft.pods if not pod.metadata.deleting}
    kept = []
    for rule in rules:
        if not rule.get("resourceNames"):
            kept.append(rule)
        elif names := [name for name in rule["resourceNames"] if name in own]:
            kept.append(rule | {"resourceNames": names})
    return kept


def remove_those_for_live_jobs(draft: Draft, sparing: Sequence[Ref] = ()) -> None:
    for ref, found in draft.observed.objects.items():
        if ref[0] in _FOR_LIVE_JOBS and ref not in sparing and draft.owns(found):
            draft.delete(ref[0], found)
            if ref[0] == "PodGroup" and not found.metadata.deleting:
                draft.record_event("JobTerminated", "the job no longer needs its PodGroup")


def _ref(body: Json) -> Ref:
    return body["kind"], body["metadata"]["name"]


def _covers(stored: object, ours: object) -> bool:
    """Whether all that we would write is there.

    The API server and the schedulers add defaults, drop empty values and respell quantities.
    """
    if stored == ours or not (stored or ours):
        return True
    if isinstance(stored, dict) and isinstance(ours, dict):
        return all(_covers(stored.get(key), value) for key, value in ours.items())
    if isinstance(stored, list) and isinstance(ours, list):
        # Entries get no defaults, so anything more in one is what the user has since taken out.
        both_ways = chain(map(_covers, stored, ours), map(_covers, ours, stored))
        return len(stored) == len(ours) and all(both_ways)
    return quantities.equal(stored, ours)
