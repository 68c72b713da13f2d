"""All that depends on whether a job's replicas run together or take turns.

A mode only answers questions. The step that asks decides what to change.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, ClassVar

from muster.api.indexes import Indexes
from muster.api.pods import Pod
from muster.api.status import Failure, Status, Tracking
from muster.model.job import Job, JobRole
from muster.model.replica import Replica
from muster.plan.modes.roster import Place, Roster
from muster.plan.state.ledger import Ledger
from muster.plan.state.members import Member


class Mode(ABC):
    starts_pods_while_running: ClassVar[bool]
    """Pods keep starting for the job's whole life, so that one that is starting is no news."""
    success_resets_delay: ClassVar[bool]
    """One pod's success ends the streak of failures that sets the delay before a retry."""
    stall_ends_attempt: ClassVar[bool]
    """A stall restarts the whole group. Otherwise it is one pod's failure."""
    replica_fails_with_job: ClassVar[bool]
    """The replica whose failure ends the job is recorded as failed, even with retries left."""
    suspension_stops_ttl: ClassVar[bool]
    """Suspending a job after it has finished keeps `ttlSecondsAfterFinished` from deleting it."""

    def __init__(
        self, job: Job[Any], tracking: Tracking, members: Sequence[Member], ledger: Ledger
    ) -> None:
        self.job = job
        self.tracking = tracking
        self.members = members
        self.ledger = ledger

    # The same in both modes

    def current_members(self) -> list[Member]:
        return self.ledger.current(self.members)

    def outstanding(self) -> Roster:
        """The replicas that should be running."""
        current = {(member.role, member.index): member for member in self.current_members()}
        roles = self.job.populated_roles
        indexes = {role.name: self._indexes_to_run(role, current) for role in roles}
        return Roster(self.job, indexes, current)

    def expected(self) -> Roster:
        """The outstanding replicas, less those that have failed and are not being retried."""
        roster = self.outstanding()
        indexes = {role: each - self.ledger.failed(role) for role, each in roster.indexes.items()}
        return replace(roster, indexes=indexes)

    def next_pod_name(self, replica: Replica) -> str:
        return self.job.pod_name(replica, self.ledger.incarnation(replica.role, replica.index))

    def unstarted(self) -> Roster:
        """The expected replicas whose program has yet to start."""
        expected = self.expected()
        return expected.without(member for member in expected.members if member.pod.started)

    # Which pods run

    @abstractmethod
    def _indexes_to_run(self, role: JobRole, with_pods: Collection[Place]) -> Indexes: ...

    @abstractmethod
    def occupies_place(self, member: Member) -> bool:
        """True if no other pod may be created for this pod's replica yet."""

    @abstractmethod
    def room_beside(self, occupants: Sequence[Member]) -> int:
        """How many more pods may be created beside those that occupy a place."""

    @abstractmethod
    def is_in_the_way(self, obsolete: Member, unstarted: Roster) -> bool:
        """True if some replica cannot start until this obsolete pod has gone."""

    @abstractmethod
    def over_parallelism(self, now: datetime) -> list[Member]:
        """The pods to stop, because more are running than the job allows."""

    # Which pods are kept

    @abstractmethod
    def keeps(self, obsolete: Pod) -> bool:
        """True if this pod stays for its logs, although its replica may get a new one."""

    @abstractmethod
    def has_logs_to_keep(self, obsolete: Member) -> bool:
        """True if this pod is to be stopped rather than deleted."""

    @abstractmethod
    def finalized_pods_to_read(self, finalized: Mapping[str, Pod]) -> Iterable[Pod]:
        """Those of the finalized pods that a reconcile has to look at."""

    @abstractmethod
    def finalized_pods_unread(self, finalized: Mapping[str, Pod]) -> Iterable[Pod]:
        """The finalized pods that are not among a draft's `pods`."""

    # Progress

    @abstractmethod
    def has_recorded_work(self) -> bool:
        """True if the ledger shows that the user's program has run."""

    @abstractmethod
    def has_started(self, expected: Roster) -> bool:
        """True once the startup deadline is met."""

    @abstractmethod
    def is_held_up_by(self, members: Sequence[Member]) -> bool:
        """True if no other pod can start until these have ended."""

    @abstractmethod
    def describe_progress(self) -> str:
        """The status message of a job that is running."""

    # Failures

    @abstractmethod
    def why_goal_is_out_of_reach(self, failures: Sequence[Failure]) -> str | None:
        """A message, if replicas have failed for good and the job can no longer succeed."""

    @property
    @abstractmethod
    def retries_per_replica(self) -> int | None:
        """A replica that has used this many retries fails, and the others go on."""

    @abstractmethod
    def retries_used(self, status: Status) -> int:
        """The retries that count against `backoffLimit` when a pod fails."""

    @abstractmethod
    def restarts_used(self, by_kubelet: int) -> int:
        """The retries that count against `backoffLimit` when the kubelet restarts a container."""

    @abstractmethod
    def streak_before(self, failed: Member) -> int:
        """How many failures in a row came before this pod's."""
