"""Replicas that take turns: how many run at once, and what their results add up to."""

from muster.model.pool import Pool
from muster.plan.draft import Draft
from muster.plan.failures import sidecars
from muster.plan.messages import clip, describe
from muster.plan.state import transitions
from muster.plan.state.members import Member

LONGEST_LIST = 200


def narrow(draft: Draft) -> None:
    """When `parallelism` is lowered, dismiss the pods that have the least work to lose."""

    def invested(member: Member) -> tuple[bool, bool, bool, float, int]:
        pod = member.pod
        since = pod.status.start_time or draft.stamp
        done = sidecars.main_succeeded(member)
        return done, pod.started, bool(pod.spec.node_name), -since.timestamp(), -member.index

    staying = [member for member in draft.current_members() if not member.pod.metadata.deleting]
    if (excess := len(staying) - draft.width()) > 0:
        for member in sorted(staying, key=invested)[:excess]:
            (draft.ledger.interrupt if member.pod.started else draft.ledger.mark_obsolete)(member)


def holds_its_place(draft: Draft, member: Member) -> bool:
    """No other pod may take this one's index, or its share of `parallelism`."""
    pod = member.pod
    if draft.ledger.is_current(member):
        return True
    leaving = pod.metadata.deleting and bool(
        draft.job.runtime.job_counting and draft.job.runtime.job_counting.replaces_early(draft.job)
    )
    return not (pod.ended or pod.force_deleted or leaving)


def give_up_if_hopeless(draft: Draft, pool: Pool) -> None:
    for role in draft.job.populated_roles:
        if not (failed := draft.ledger.failed(role.name)):
            continue
        if pool.most_failed is not None and len(failed) > pool.most_failed:
            outlook = f"maxFailedIndexes is {pool.most_failed}"
        elif not draft.ledger.to_do(role.name, role.count):
            outlook = "the rest have ended"
        else:
            continue
        which = f"{'index' if len(failed) == 1 else 'indexes'} {failed.as_ranges(LONGEST_LIST)}"
        last = describe(draft.status.failures[-1], draft.job)
        message = clip(f"{which} failed, and {outlook}; the last failure: {last}")
        transitions.finish(draft, "Failed", "ReplicaFailed", message)


def progress(draft: Draft) -> str:
    job, running = draft.job, sum(member.pod.running for member in draft.current_members())
    done = sum(len(draft.ledger.succeeded(role.name)) for role in job.populated_roles)
    of = "" if job.goal.drains else f" of {job.size}"
    outlook = "" if job.width else "; parallelism is 0"
    return f"{done}{of} succeeded, {running} running{outlook}"
