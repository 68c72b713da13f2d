"""A role can wait for another role's pods to run, as an MPI launcher waits for its workers."""

from muster.api.reasons import Reason
from muster.plan import supervisors
from muster.plan.draft import Draft
from muster.plan.gates.gate import Wait


def check(draft: Draft) -> Wait | None:
    job = draft.job
    awaits = {role.name: role.starts_after for role in job.populated_roles if role.starts_after}
    if not awaits:
        return None
    held = [role for role, earlier in awaits.items() if not _is_up(draft, earlier)]

    unstarted = draft.mode.unstarted()
    waiting = [role for role, earlier in awaits.items() if earlier in unstarted.roles]
    if not waiting:
        return Wait(Reason.STARTING, only_roles=held) if held else None
    names = unstarted.only(job.roles.keys() - waiting).in_words()
    message = f"the {waiting[0].lower()} is waiting for {names} to start"
    return Wait(Reason.STARTING, message, only_roles=held)


def _is_up(draft: Draft, role: str) -> bool:
    """True if all of the role's replicas run, or enough of them for the job's `minAvailable`."""
    if supervisors.is_starting(draft):
        return False  # A kept pod kills whatever has entered it when its order to start arrives.
    wanted = draft.outstanding().only([role])
    running = sum(member.pod.running for member in wanted.members)
    gang_policy = draft.job.policy.scheduling_policy
    enough = gang_policy.min_available if gang_policy else None
    others = draft.job.size - draft.job.count(role)
    return running == len(wanted) or (enough is not None and running >= max(enough - others, 1))
