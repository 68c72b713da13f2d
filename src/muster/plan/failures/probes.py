"""Containers that the kubelet stops because a liveness or startup probe has failed.

A program that saves its work and exits 0 on that signal can leave a pod that reads as Succeeded.
Only the kubelet's event says what happened.
"""

from collections.abc import Iterator
from datetime import datetime

from muster.api.pods import ContainerStatus
from muster.plan.draft import Draft
from muster.plan.modes import counting
from muster.plan.state.members import Member


def probed_containers(draft: Draft, member: Member) -> Iterator[ContainerStatus]:
    """The containers that do the pod's work, and that a failed probe would stop."""
    for container in member.pod.spec.containers:
        if not (container.liveness_probe or container.startup_probe):
            continue
        works = container.name == member.main_container or counting.every_container_must_succeed(
            draft.job
        )
        if works and (status := member.pod.container(container.name)):
            yield status


def may_explain_an_exit(draft: Draft, members: list[Member]) -> bool:
    """True if one of these pods has exited 0, and it or a rank that it works with has a probe."""
    done = [member for member in members if member.exit and member.exit.exit_code == 0]
    if any(draft.job.is_rank(member.role) for member in done):
        done += (member for member in members if draft.job.is_rank(member.role))
    return any(any(probed_containers(draft, member)) for member in done)


def last_stop(draft: Draft, member: Member, container: ContainerStatus) -> datetime | None:
    """When the kubelet last stopped this container. Unless it was disrupted, a probe had failed."""
    events, key = draft.observed.killing_events, (member.pod.metadata.uid, container.name)
    return (events.stopped[key] or draft.stamp) if events and key in events.stopped else None


def stopped_container(draft: Draft, member: Member) -> ContainerStatus | None:
    """A container that exited 0 because the kubelet stopped it, and has not run again since."""
    for container in probed_containers(draft, member):
        end, stop = container.state.terminated, last_stop(draft, member, container)
        if end and end.exit_code == 0 and stop:
            earlier_run = container.restart_count and end.started_at and stop <= end.started_at
            if not earlier_run:
                return container
    return None
