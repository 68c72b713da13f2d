"""Containers that the kubelet stops because a liveness or startup probe has failed.

A program that saves its work and exits 0 on that signal leaves a pod that reads as Succeeded,
unless the kubelet may restart it. Only the kubelet's event says what happened.
"""

from collections.abc import Iterator

from muster.api.pods import ContainerStatus
from muster.plan import sidecars
from muster.plan.draft import Draft
from muster.plan.members import Member


def doubtful_exits(draft: Draft, member: Member) -> Iterator[ContainerStatus]:
    """The containers that do the pod's work, have such a probe, and have exited 0."""
    spec = member.pod.spec
    for container in spec.containers if spec.restart_policy == "Never" else ():
        if not (container.liveness_probe or container.startup_probe):
            continue
        works = container.name == member.main_container or sidecars.are_part_of_the_work(draft)
        status = member.pod.container(container.name)
        if works and status and (end := status.state.terminated) and end.exit_code == 0:
            yield status


def stopped_container(draft: Draft, member: Member) -> ContainerStatus | None:
    """For a pod that was not disrupted, so that the kubelet had no other reason to stop it."""
    events, uid = draft.seen.killing_events, member.pod.metadata.uid
    exits = doubtful_exits(draft, member) if events else ()
    return next((each for each in exits if events and (uid, each.name) in events.stopped), None)
