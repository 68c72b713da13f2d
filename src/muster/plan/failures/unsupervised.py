"""Doing without the supervisor, where it cannot start or cannot reach the operator."""

from datetime import timedelta

from muster.api.supervision import SHELL, UNHEARD, read_termination_message
from muster.plan.draft import Draft
from muster.plan.messages import clip, some_of
from muster.plan.state.members import Member

TIME_TO_REPORT = timedelta(seconds=60)


def replace_pods_it_cannot_start_in(draft: Draft) -> None:
    """The user's command has not run in such a pod, so nothing has failed."""
    tracking = draft.tracking
    for member in draft.current_members():
        if not (member.is_supervised and (why := _why_it_cannot_start(member))):
            continue
        draft.ledger.set_free_restarts(member, member.restarts)
        draft.ledger.mark_obsolete(member)
        if member.role not in tracking.unsupervised_roles:
            tracking.unsupervised_roles = [*tracking.unsupervised_roles, member.role]
            message = clip(f"the role {member.role} runs unsupervised, because {why}")
            draft.record_event("Unsupervised", message, warning=True)


def _why_it_cannot_start(member: Member) -> str:
    if (main := member.main) is None or member.report:
        return ""
    # containerd reports a missing program as an exit, and CRI-O as a reason to wait.
    waiting, refusal = main.state.waiting, ""
    if waiting and waiting.reason in ("CreateContainerError", "RunContainerError"):
        refusal = waiting.message
    if end := main.state.terminated or main.last_state.terminated:
        farewell, _ = read_termination_message(end.message)
        if farewell:
            return farewell.unsupported
        refusal = end.message if end.could_not_start else refusal
    return f"its image has no {SHELL}" if SHELL in refusal else ""


def explain(draft: Draft) -> str | None:
    """A warning, if supervisors have been running for a while and none of their reports came."""
    if (listening := draft.observed.supervisors.listening_since) is None:
        return None
    silent = []
    for member in draft.members:
        running = member.main.state.running if member.is_supervised and member.main else None
        if running and running.started_at and not member.report:
            draft.wake_at(due := max(running.started_at, listening) + TIME_TO_REPORT)
            if due <= draft.now and member.pod.spec.node_name not in draft.observed.unready_nodes:
                silent.append(member.name)
    if not silent:
        return None
    url = draft.job.settings.supervisor_url
    return f"the supervisor of {some_of(silent)} {UNHEARD} at {url}"
