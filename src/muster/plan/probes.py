"""Containers that the kubelet stops because a liveness or startup probe has failed.

A program that saves its work and exits 0 on that signal leaves a pod that reads as Succeeded,
unless the kubelet may restart it. Only the kubelet's event says what happened.
"""

from muster.plan.draft import Draft
from muster.plan.members import Member


def may_hide_a_failure(member: Member) -> bool:
    end, spec = member.exit, member.pod.spec
    if end is None or end.exit_code or spec.restart_policy != "Never":
        return False
    main = (each for each in spec.containers if each.name == member.main_container)
    return any(each.liveness_probe or each.startup_probe for each in main)


def have_stopped(draft: Draft, member: Member) -> bool:
    """For a pod that was not disrupted, so that the kubelet had no other reason to stop it."""
    events, container = draft.seen.killing_events, (member.pod.metadata.uid, member.main_container)
    return events is not None and may_hide_a_failure(member) and container in events.stopped
