"""Pods that cannot start or keep crashing, and what Kubernetes says about them."""

from muster.plan.draft import Draft
from muster.plan.failures.absent_peers import Peers
from muster.plan.messages import some_of
from muster.plan.state.members import Member

_ROUTINE_WAITS = ("", "ContainerCreating", "PodInitializing")


def explain(draft: Draft) -> tuple[str, str] | None:
    """The first stuck pod's reason, and a message that names every pod with that reason."""
    peers = Peers(draft)
    stuck = [
        (member.name, why)
        for member in draft.current_members()
        if (why := _why_stuck(member))
        if not (why[0] == "CrashLoopBackOff" and peers.awaited_by(member))
    ]
    if not stuck:
        return None
    reason, message = stuck[0][1]
    names = some_of([name for name, (other, _) in stuck if other == reason])
    return reason, f"{names}: {message or reason}"


def _why_stuck(member: Member) -> tuple[str, str] | None:
    for container in member.pod.all_containers:
        if (waiting := container.state.waiting) and waiting.reason not in _ROUTINE_WAITS:
            return waiting.reason, waiting.message
    scheduled = None if member.pod.spec.node_name else member.pod.condition("PodScheduled")
    if scheduled and scheduled.status == "False":
        return scheduled.reason or "Unschedulable", scheduled.message
    return None
