"""Keeping the stacks of a stall, and those that `muster stacks` asks for, in a ConfigMap."""

from typing import Any

from muster.api import labels
from muster.api.stacks import ASKED_KEY, LONGEST_REQUEST, STALL_KEY, Stacks
from muster.model.job import Job
from muster.plan.actions import AnnotateJob, SaveStacks
from muster.plan.draft import Draft
from muster.plan.failures import stacks
from muster.plan.objects.metadata import owned


def config_map_name(job: Job[Any]) -> str:
    return f"{job.name}-{job.kind.name.lower()}-stacks"


def save(draft: Draft) -> None:
    # With `--no-capture-logs`, nothing from a pod is copied into a ConfigMap unless a user asks.
    if draft.stacks_of_stall and draft.job.settings.capture_logs:
        _save(draft, STALL_KEY, draft.stacks_of_stall)
    if request := draft.job.metadata.annotations.get(labels.STACKS, "")[:LONGEST_REQUEST]:
        _answer(draft, request)


def _answer(draft: Draft, request: str) -> None:
    """The annotation is removed once the answer is saved, so the status needs no record of it."""
    if draft.finished:
        draft.actions.append(AnnotateJob({labels.STACKS: None}))
    elif (answer := draft.observed.stacks) and answer.request == request:
        _save(draft, ASKED_KEY, answer)
        draft.actions.append(AnnotateJob({labels.STACKS: None}))
    else:
        running = [m for m in draft.current_members() if m.main and m.main.state.running]
        draft.actions.append(stacks.read(draft, running, request))


def _save(draft: Draft, key: str, found: Stacks) -> None:
    metadata = {"name": config_map_name(draft.job)}
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
    draft.actions.append(SaveStacks(owned(draft.job, body), key, found))
