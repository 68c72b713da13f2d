"""Saving the end of a pod's log in a ConfigMap, before the pod can disappear."""

from dataclasses import replace
from typing import Any

from muster.api.log_collectors import collectors_in
from muster.model.job import Job
from muster.plan.actions import Delete, RemoveFinalizer, SaveLog, Stop
from muster.plan.draft import Draft
from muster.plan.failures.history import log_location
from muster.plan.objects.metadata import owned
from muster.plan.state.members import Member


def save(draft: Draft) -> None:
    _save_failures(draft)
    if draft.job.settings.capture_logs:
        _prepare_for_refused_stops(draft)


def stopped_logs_name(job: Job[Any]) -> str:
    """The ConfigMap with the logs of the pods that had to be deleted instead of stopped.

    Each key is the name of a pod.
    """
    return f"{job.name}-{job.kind.name.lower()}-stopped-logs"


def _save_failures(draft: Draft) -> None:
    """Save each log that `status.failures` refers to, if its pod may disappear or start again."""
    failures = {each.saved_log: each for each in draft.status.failures if each.saved_log}
    if not failures:
        return
    leaving = {
        each.target.uid for each in draft.actions if isinstance(each, Delete | RemoveFinalizer)
    }
    keys = frozenset(location.partition("/")[2] for location in failures)
    going = (each for each in draft.members if each.pod.metadata.uid in leaving)
    by_location = {log_location(draft, each): each for each in (*going, *draft.stopped_in_place)}
    for location, member in by_location.items():
        pod = member.pod
        if location in failures and pod.tracked:
            name, _, key = location.partition("/")
            container = failures[location].container or member.main_container
            state = pod.container(container)
            previous = bool(state and state.state.running and failures[location].exit_code)
            action = _save_log(draft, member, container, name, key)
            draft.actions.append(replace(action, previous=previous, keep=keys))


def _prepare_for_refused_stops(draft: Draft) -> None:
    stops = {each.target.uid: at for at, each in enumerate(draft.actions) if isinstance(each, Stop)}
    for member in draft.members if stops else ():
        if (position := stops.get((pod := member.pod.metadata).uid)) is not None:
            name = stopped_logs_name(draft.job)
            action = _save_log(draft, member, member.main_container, name, pod.name)
            draft.actions[position] = Stop(pod, action)


def _save_log(draft: Draft, member: Member, container: str, name: str, key: str) -> SaveLog:
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}}
    return SaveLog(
        pod=member.pod.metadata.name,
        container=container,
        previous=False,
        config_map=owned(draft.job, body),
        key=key,
        keep=None,
        collectors=collectors_in(member.pod) if container == member.main_container else (),
        attempt=member.attempt if member.is_supervised else None,
    )
