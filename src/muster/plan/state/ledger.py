"""The ledger records which pods have been accounted for, so that each result counts once.

A pod is stamped with the job's attempt and with its incarnation, which is how many pods its replica
had before it in that attempt. The status holds the present value of both numbers. A pod is current
until one of them has moved past the pod's stamp, and obsolete from then on.

So a single status write both counts a pod's failure and makes the pod obsolete. If a stale cache
shows that pod again, in whatever state, it is not counted a second time.
"""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import reduce
from operator import or_

from muster.api.indexes import Indexes
from muster.api.status import RoleRecord, Tracking
from muster.model.goal import Goal, Need
from muster.plan.state.members import Member


class _Counts:
    """A number for each index, stored as the set of indexes that have each number above 0."""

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

    def above_zero(self) -> Indexes:
        return reduce(or_, self._sets.values(), Indexes())

    def written(self) -> dict[str, str]:
        return {str(count): str(indexes) for count, indexes in self._sets.items() if indexes}


@dataclass
class RoleResults:
    succeeded: Indexes = field(default_factory=Indexes)
    failed: Indexes = field(default_factory=Indexes)
    incarnations: _Counts = field(default_factory=_Counts)
    charges: _Counts = field(default_factory=_Counts)
    interrupted: Indexes = field(default_factory=Indexes)
    started: Indexes = field(default_factory=Indexes)
    disrupted: Indexes = field(default_factory=Indexes)
    free_restarts: _Counts = field(default_factory=_Counts)


class Ledger(ABC):
    """A working copy of the results in `status.tracking`, which `write` puts back.

    Ranks and pools keep their results for different lengths of time, so each mode has a subclass.
    """

    def __init__(self, tracking: Tracking, remembers_interruptions: bool) -> None:
        self._tracking = tracking
        self._remembers_interruptions = remembers_interruptions
        self._roles: dict[str, RoleResults] = defaultdict(RoleResults)
        for name, record in tracking.roles.items():
            self._roles[name] = RoleResults(
                Indexes.parse(record.succeeded),
                Indexes.parse(record.failed),
                _Counts(record.incarnations),
                _Counts(record.charges),
                Indexes.parse(record.interrupted),
                Indexes.parse(record.started),
                Indexes.parse(record.disrupted),
                _Counts(record.free_restarts),
            )

    def write(self) -> None:
        records = {
            name: RoleRecord(
                str(role.succeeded),
                str(role.failed),
                role.incarnations.written(),
                role.charges.written(),
                str(role.interrupted),
                str(role.started),
                str(role.disrupted),
                role.free_restarts.written(),
            )
            for name, role in self._roles.items()
        }
        self._tracking.roles = {
            name: each for name, each in records.items() if each != RoleRecord()
        }

    def incarnation(self, role: str, index: int) -> int:
        return self._role(role).incarnations[index]

    def replaced(self, role: str) -> Indexes:
        """The replicas that have had an earlier pod in this attempt."""
        return self._role(role).incarnations.above_zero()

    def charges(self, role: str, index: int) -> int:
        return self._role(role).charges[index]

    def charge(self, role: str, index: int) -> None:
        self._role(role).charges[index] += 1

    def to_do(self, role: str, count: int) -> Indexes:
        """The replicas that may still run."""
        return Indexes.below(count) - self._done(self._role(role))

    def succeeded(self, role: str) -> Indexes:
        return self._role(role).succeeded

    def failed(self, role: str) -> Indexes:
        return self._role(role).failed

    def interrupted(self, role: str) -> Indexes:
        return self._role(role).interrupted

    def started(self, role: str) -> Indexes:
        """The replicas whose current pod has started, even if the pod no longer shows that."""
        return self._role(role).started

    def had_started(self, member: Member) -> bool:
        return member.pod.started or member.index in self.started(member.role)

    def record_started(self, role: str, members: Iterable[Member]) -> None:
        """`members` are the current pods, so a record does not outlive a pod that has vanished."""
        before, bits = self.started(role), 0
        for member in members:
            if member.role == role and (member.pod.started or member.index in before):
                bits |= 1 << member.index
        self._role(role).started = Indexes(bits)

    def forget_starts(self) -> None:
        """The pods that had started are gone, or have been replaced by copies that have not."""
        for role in self._roles.values():
            if self._remembers_interruptions:
                role.interrupted |= role.started
            role.started, role.free_restarts = Indexes(), _Counts()

    def disrupted(self, role: str) -> Indexes:
        """The replicas that were disrupted, until a later pod of theirs has run and ended."""
        return self._role(role).disrupted

    def mark_disrupted(self, role: str, index: int) -> None:
        self._role(role).disrupted = self.disrupted(role).plus(index)

    def free_restarts(self, member: Member) -> int:
        """How many of a current pod's container restarts, made or due, do not count."""
        return self._role(member.role).free_restarts[member.index]

    def set_free_restarts(self, member: Member, count: int) -> None:
        self._role(member.role).free_restarts[member.index] = count

    def charged_restarts(self, member: Member) -> int:
        restarts = member.restarts
        return restarts and max(restarts - self.free_restarts(member), 0)

    def is_of_past_attempt(self, member: Member) -> bool:
        return member.attempt < self._tracking.attempt

    def is_current(self, member: Member) -> bool:
        """True if what happens to this pod still counts."""
        role, index = self._role(member.role), member.index
        return not (
            self.is_of_past_attempt(member)
            or self._is_done(role, index)
            or member.incarnation < role.incarnations[index]
        )

    def current(self, members: Iterable[Member]) -> list[Member]:
        """The members that are current. Every step of a plan asks, so the usual case is quick."""
        if any(self._done(role) or role.incarnations.above_zero() for role in self._roles.values()):
            return list(filter(self.is_current, members))
        return [member for member in members if not self.is_of_past_attempt(member)]

    def holds_result(self, member: Member) -> bool:
        """True if this pod's result is its replica's final one, so that its logs are kept."""
        role = self._role(member.role)
        ended = member.index in role.succeeded or member.index in role.failed
        return ended and not self.is_of_past_attempt(member) and not self.is_current(member)

    def reaches(self, goal: Goal, also: Iterable[Member] = ()) -> bool:
        """True if the goal is reached, or would be if the pods in `also` had succeeded too."""
        extra = list(also)

        def met(need: Need) -> bool:
            indexes = self.succeeded(need.role)
            for member in extra:
                if member.role == need.role:
                    indexes = indexes.plus(member.index)
            return len(indexes & need.among) >= need.count

        return bool(goal.needs) and (any if goal.any_will_do else all)(map(met, goal.needs))

    def record_success(self, member: Member) -> None:
        role = self._role(member.role)
        role.succeeded = role.succeeded.plus(member.index)
        self._close(member)
        self._replica_ended(role, member.index)

    def record_failure(self, member: Member) -> None:
        """Record that the pod's replica has failed, and is not being retried."""
        self.mark_obsolete(member)
        self.mark_failed(member.role, member.index)

    def mark_failed(self, role: str, index: int) -> None:
        self._role(role).failed = self.failed(role).plus(index)
        self._replica_ended(self._role(role), index)

    def forget_failure(self, member: Member) -> None:
        role = self._role(member.role)
        role.failed = role.failed.minus(member.index)

    def mark_obsolete(self, member: Member) -> None:
        """Nothing that happens to this pod from now on counts, and its replica needs a new pod."""
        role, index = self._role(member.role), member.index
        role.incarnations[index] = max(role.incarnations[index], member.incarnation + 1)
        self._close(member)

    def interrupt(self, member: Member) -> None:
        """Mark a pod as obsolete that is stopped from outside, in the middle of its work."""
        self.mark_obsolete(member)
        if self._remembers_interruptions:
            role = self._role(member.role)
            role.interrupted = role.interrupted.plus(member.index)

    def _close(self, member: Member) -> None:
        """Drop what was recorded about a pod while it was current."""
        self._pod_ended(member)
        role, index = self._role(member.role), member.index
        role.interrupted = role.interrupted.minus(index)
        if self.had_started(member):
            role.disrupted = role.disrupted.minus(index)
        role.started = role.started.minus(index)
        role.free_restarts[index] = 0

    def _role(self, name: str) -> RoleResults:
        # A pod's labels have its role in lower case, and the pod may outlive the role in the spec.
        return self._roles[name.lower()]

    @abstractmethod
    def start_next_attempt(self, members: Iterable[Member]) -> None: ...

    @abstractmethod
    def _done(self, role: RoleResults) -> Indexes:
        """The replicas that will not run again in this attempt."""

    @abstractmethod
    def _is_done(self, role: RoleResults, index: int) -> bool:
        """The same for one index, without building a set for each pod of a wide job."""

    @abstractmethod
    def _pod_ended(self, member: Member) -> None:
        """Called when a pod stops being current."""

    @abstractmethod
    def _replica_ended(self, role: RoleResults, index: int) -> None:
        """Called when a replica has succeeded, or has failed and is not being retried."""
