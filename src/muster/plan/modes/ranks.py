"""The mode in which all replicas run together, as the ranks of a training job do."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from muster.api import labels
from muster.api.indexes import Indexes
from muster.api.pods import Pod
from muster.api.status import Failure, Status, Tracking
from muster.model.job import Job, JobRole
from muster.plan.modes import finishing
from muster.plan.modes.mode import Mode
from muster.plan.modes.roster import Place, Roster
from muster.plan.state.ledger import Ledger, RoleResults
from muster.plan.state.members import Member


class RankLedger(Ledger):
    """Results last for one attempt. A failed replica runs again if someone deletes its pod."""

    def start_next_attempt(self, members: Iterable[Member]) -> None:
        latest = max((member.attempt for member in members), default=0)
        self._tracking.attempt = max(self._tracking.attempt, latest) + 1
        for name, role in self._roles.items():
            # A disrupted replica is still absent in the new attempt, until its pod has started.
            self._roles[name] = RoleResults(disrupted=role.disrupted - role.started)

    def _done(self, role: RoleResults) -> Indexes:
        return role.succeeded

    def _is_done(self, role: RoleResults, index: int) -> bool:
        return index in role.succeeded

    def _pod_ended(self, member: Member) -> None:
        self._tracking.past_retries += self.charged_restarts(member)

    def _replica_ended(self, role: RoleResults, index: int) -> None:
        """The incarnation is kept, because the replica may still get another pod."""


class RankMode(Mode):
    starts_pods_while_running = False
    success_resets_delay = False
    stall_ends_attempt = True
    replica_fails_with_job = True
    suspension_stops_ttl = True

    def __init__(self, job: Job[Any], tracking: Tracking, members: Sequence[Member]) -> None:
        ledger = RankLedger(tracking, finishing.reruns_interrupted_workers(job))
        super().__init__(job, tracking, members, ledger)

    def _indexes_to_run(self, role: JobRole, with_pods: Collection[Place]) -> Indexes:
        return self.ledger.to_do(role.name, role.count)

    def occupies_place(self, member: Member) -> bool:
        return True  # A replica's pods all have one name, which is taken until the last has gone.

    def room_beside(self, occupants: Sequence[Member]) -> int:
        return self.job.size

    def is_in_the_way(self, obsolete: Member, unstarted: Roster) -> bool:
        place = obsolete.role, obsolete.index
        return self.ledger.is_of_past_attempt(obsolete) or place in unstarted

    def over_parallelism(self, now: datetime) -> list[Member]:
        return []

    def keeps(self, obsolete: Pod) -> bool:
        return False

    def has_logs_to_keep(self, obsolete: Member) -> bool:
        return self.ledger.holds_result(obsolete)

    def finalized_pods_to_read(self, finalized: Mapping[str, Pod]) -> Iterable[Pod]:
        return finalized.values()

    def finalized_pods_unread(self, finalized: Mapping[str, Pod]) -> Iterable[Pod]:
        return ()

    def has_recorded_work(self) -> bool:
        return any(record.succeeded for record in self.tracking.roles.values())

    def has_started(self, expected: Roster) -> bool:
        return expected.has_started

    def is_held_up_by(self, members: Sequence[Member]) -> bool:
        return False

    def describe_progress(self) -> str:
        running = sum(member.pod.running for member in self.current_members())
        return f"{running} of {self.job.size} replicas running"

    def why_goal_is_out_of_reach(self, failures: Sequence[Failure]) -> str | None:
        roles = {need.role for need in self.job.goal.needs}
        if not any(self.ledger.failed(role) for role in roles):
            return None
        # A failed pod that someone is deleting is left out, because its replica will run again.
        ended = (
            member
            for member in self.members
            if self.ledger.holds_result(member) and not member.pod.metadata.deleting
        )
        left = self.outstanding().only(roles)
        # With none left, the job has been scaled below its goal, and waits for that to be undone.
        if not left or left.without(ended):
            return None
        return f"{left.in_words()} failed, and the rest ended"

    @property
    def retries_per_replica(self) -> int | None:
        return None

    def retries_used(self, status: Status) -> int:
        return status.retries

    def restarts_used(self, by_kubelet: int) -> int:
        return self.tracking.past_retries + by_kubelet

    def streak_before(self, failed: Member) -> int:
        in_place = self.tracking.in_place
        return in_place.streak if in_place and failed.is_kept else failed.pod.stamp(labels.STREAK)
