"""Which pods have been accounted for.

A pod is stamped with the job's attempt and with its incarnation: how many pods its replica had
before it in that attempt. The status holds both numbers as they are now, and a pod is *open*
until one of them has moved past it. Counting a pod's failure and dismissing a pod that we mean to
end are therefore the same single write, and a pod that shows up again in a stale cache, in
whatever state, is known to be history.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from muster.api.indexes import Indexes
from muster.api.status import RoleRecord, Tracking
from muster.model.goal import Goal, Need
from muster.plan.state.members import Member


class _Counts:
    """A number for each index, kept as the set of indexes that have each number but 0."""

    def __init__(self, written: dict[str, str] | None = None) -> None:
        self._sets = {int(count): Indexes.parse(text) for count, text in (written or {}).items()}

    def __getitem__(self, index: int) -> int:
        for count, indexes in self._sets.items():
            if index in indexes:
                return count
        return 0

    def __setitem__(self, index: int, count: int) -> None:
        if before := self[index]:
            self._sets[before] = self._sets[before].minus(index)
        if count:
            self._sets[count] = self._sets.get(count, Indexes()).plus(index)

    def written(self) -> dict[str, str]:
        return {str(count): str(indexes) for count, indexes in self._sets.items() if indexes}


@dataclass
class _Role:
    succeeded: Indexes = field(default_factory=Indexes)
    failed: Indexes = field(default_factory=Indexes)
    incarnations: _Counts = field(default_factory=_Counts)
    charges: _Counts = field(default_factory=_Counts)
    interrupted: Indexes = field(default_factory=Indexes)


class Ledger:
    """A working copy of `status.tracking`'s results, which `write` puts back.

    In a pool, a replica's result is final, so nothing more is kept of it, and there is one attempt.
    """

    def __init__(self, tracking: Tracking, pooled: bool = False, drains: bool = False) -> None:
        self._tracking = tracking
        self._pooled = pooled
        self._drains = drains
        self._roles: dict[str, _Role] = defaultdict(_Role)
        for name, record in tracking.roles.items():
            self._roles[name] = _Role(
                Indexes.parse(record.succeeded),
                Indexes.parse(record.failed),
                _Counts(record.incarnations),
                _Counts(record.charges),
                Indexes.parse(record.interrupted),
            )

    def write(self) -> None:
        records = {
            name: RoleRecord(
                str(role.succeeded),
                str(role.failed),
                role.incarnations.written(),
                role.charges.written(),
                str(role.interrupted),
            )
            for name, role in self._roles.items()
        }
        self._tracking.roles = {
            name: each for name, each in records.items() if each != RoleRecord()
        }

    def incarnation(self, role: str, index: int) -> int:
        return self._role(role).incarnations[index]

    def charges(self, role: str, index: int) -> int:
        return self._role(role).charges[index]

    def charge(self, role: str, index: int) -> None:
        self._role(role).charges[index] += 1

    def to_do(self, role: str, count: int) -> Indexes:
        """The replicas that may yet run."""
        left = Indexes.below(count) - self.succeeded(role)
        return left - self.failed(role) if self._pooled else left

    def succeeded(self, role: str) -> Indexes:
        return self._role(role).succeeded

    def failed(self, role: str) -> Indexes:
        return self._role(role).failed

    def interrupted(self, role: str) -> Indexes:
        return self._role(role).interrupted

    def is_of_past_attempt(self, member: Member) -> bool:
        return member.attempt < self._tracking.attempt

    def is_current(self, member: Member) -> bool:
        """What happens to this pod still counts."""
        role, index = self._role(member.role), member.index
        return not (
            self.is_of_past_attempt(member)
            or index in role.succeeded
            or (self._pooled and index in role.failed)
            or member.incarnation < role.incarnations[index]
        )

    def holds_result(self, member: Member) -> bool:
        """This pod's result is its replica's, so it stays for its logs."""
        role = self._role(member.role)
        settled = member.index in role.succeeded or member.index in role.failed
        return settled and not self.is_of_past_attempt(member) and not self.is_current(member)

    def record_success(self, member: Member) -> None:
        role = self._role(member.role)
        role.succeeded = role.succeeded.plus(member.index)
        role.interrupted = role.interrupted.minus(member.index)
        self._keep_restarts(member)
        self._settle(role, member.index)

    def record_failure(self, member: Member) -> None:
        """The replica has failed, and is not being retried."""
        self.mark_obsolete(member)
        self.mark_failed(member.role, member.index)

    def mark_failed(self, role: str, index: int) -> None:
        self._role(role).failed = self.failed(role).plus(index)
        self._settle(self._role(role), index)

    def forget_failure(self, member: Member) -> None:
        role = self._role(member.role)
        role.failed = role.failed.minus(member.index)

    def mark_obsolete(self, member: Member) -> None:
        """Nothing that happens to this pod from now on counts, and its replica needs another."""
        role, index = self._role(member.role), member.index
        role.incarnations[index] = max(role.incarnations[index], member.incarnation + 1)
        role.interrupted = role.interrupted.minus(index)
        self._keep_restarts(member)

    def interrupt(self, member: Member) -> None:
        """Dismiss a pod that is stopped from outside, in the middle of its work.

        A work queue starts no new worker after its first success, but this one may have held an
        item of work, so it does run again.
        """
        self.mark_obsolete(member)
        if self._drains:
            role = self._role(member.role)
            role.interrupted = role.interrupted.plus(member.index)

    def open_next_attempt(self, members: Iterable[Member]) -> None:
        tracking = self._tracking
        tracking.attempt_time = tracking.ended_by = tracking.lost_rank = None
        tracking.whole = tracking.started = tracking.scaled_down = False
        if not self._pooled:
            stamps = (member.attempt for member in members)
            tracking.attempt = max(tracking.attempt, max(stamps, default=0)) + 1
            self._roles.clear()

    def reaches(self, goal: Goal, also: Iterable[Member] = ()) -> bool:
        """Whether the goal is reached, or would be if those members had succeeded too."""
        extra = list(also)

        def met(need: Need) -> bool:
            indexes = self.succeeded(need.role)
            for member in extra:
                if member.role == need.role:
                    indexes = indexes.plus(member.index)
            return len(indexes & need.among) >= need.count

        return bool(goal.needs) and (any if goal.any_will_do else all)(map(met, goal.needs))

    def _keep_restarts(self, member: Member) -> None:
        # As in a batch/v1 Job, a long pool is not failed by a rare restart in each of many pods.
        if not self._pooled:
            self._tracking.past_retries += member.restarts

    def _settle(self, role: _Role, index: int) -> None:
        if self._pooled:
            role.incarnations[index] = role.charges[index] = 0

    def _role(self, name: str) -> _Role:
        # A pod's labels have its role in lower case, and it may outlive the role's entry.
        return self._roles[name.lower()]
