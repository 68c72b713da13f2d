"""Asking for the stacks of a job's ranks, and finding the pod that they single out."""

from collections.abc import Collection

from muster.api.stacks import Stacks
from muster.api.status import Failure
from muster.model.stacks import odd_ranks
from muster.plan.actions import ReadStacks
from muster.plan.draft import Draft
from muster.plan.state.members import Member


def read(draft: Draft, members: Collection[Member], request: str = "") -> ReadStacks:
    roles = draft.job.roles.values()
    return ReadStacks(
        request,
        draft.tracking.attempt,
        supervised={m.pod.metadata.uid: (m.role, m.index) for m in members if m.is_supervised},
        unsupervised=tuple((m.role, m.index) for m in members if not m.is_supervised),
        bystanders=frozenset(role.name for role in roles if role.traits.only_observes),
    )


def odd_members(stacks: Stacks, members: Collection[Member]) -> list[Member]:
    replicas = set(odd_ranks.replicas_of([each for each in stacks.groups if each.stands_out]))
    return [member for member in members if (member.role, member.index) in replicas]


def describe_ranks(failure: Failure, stacks: Stacks, odd: Collection[Member]) -> None:
    """A failure with `alike` is not held against its pod's node."""
    groups = [each for each in stacks.groups if each.stands_out or not odd]
    if len(odd) == 1:
        failure.rank = odd_ranks.rank_of(groups)
    else:
        failure.alike = max(sum(each.count for each in groups) - 1, 0)
