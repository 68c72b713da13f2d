"""The mode in which replicas take turns: one for each completion, `parallelism` at a time."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from muster.api import labels
from muster.api.indexes import Indexes
from muster.api.pods import Pod
from muster.api.status import Failure, Status, Tracking
from muster.model.job import Job, JobRole
from muster.model.pool import Pool
from muster.plan.actions import MOST_CREATES
from muster.plan.messages import clip, describe
from muster.plan.modes import counting, finishing
from muster.plan.modes.mode import Mode
from muster.plan.modes.roster import Place, Roster
from muster.plan.state.ledger import Ledger, RoleResults
from muster.plan.state.members import Member

LONGEST_LIST = 200


class PoolLedger(Ledger):
    """A replica's result is final, and outlasts a suspension or a restart."""

    def start_next_attempt(self, members: Iterable[Member]) -> None:
        """A pool has a single attempt, so that it never repeats finished work."""

    def _done(self, role: RoleResults) -> Indexes:
        return Indexes(role.succeeded.bits | role.failed.bits)

    def _is_done(self, role: RoleResults, index: int) -> bool:
        return index in role.succeeded or index in role.failed

    def _pod_ended(self, member: Member) -> None:
        """The pod's container restarts are forgotten with it, as in a batch/v1 Job.

        Otherwise a rare restart in each of many pods would add up and fail a long job.
        """

    def _replica_ended(self, role: RoleResults, index: int) -> None:
        role.incarnations[index] = role.charges[index] = 0  # This keeps the status small.


class PoolMode(Mode):
    starts_pods_while_running = True
    success_resets_delay = True
    stall_ends_attempt = False
    replica_fails_with_job = False
    suspension_stops_ttl = False

    def __init__(
        self, job: Job[Any], pool: Pool, tracking: Tracking, members: Sequence[Member]
    ) -> None:
        ledger = PoolLedger(tracking, finishing.reruns_interrupted_workers(job))
        super().__init__(job, tracking, members, ledger)
        self._pool = pool

    def _width(self) -> int:
        return finishing.most_pods(self.job, self.ledger, self.members)

    def _indexes_to_run(self, role: JobRole, with_pods: Collection[Place]) -> Indexes:
        busy = Indexes.of(index for _, index in with_pods if index < role.count)
        waiting = finishing.indexes_to_start(self.job, self.ledger, role) - busy
        return busy | waiting.lowest(self._width() - len(busy))

    def unstarted(self) -> Roster:
        if any(member.pod.running for member in self.current_members()):
            # While a pool is at work, some pod or other is always starting.
            return Roster(self.job, {}, {})
        return super().unstarted()

    def occupies_place(self, member: Member) -> bool:
        pod = member.pod
        if self.ledger.is_current(member):
            return True
        # A queued job has no quota for a replacement beside the pod that it replaces.
        overlaps = counting.replaces_terminating_pods(self.job) and not self.tracking.is_queued
        return pod.alive and not (pod.metadata.deleting and overlaps)

    def room_beside(self, occupants: Sequence[Member]) -> int:
        return self._width() - len(occupants)

    def is_in_the_way(self, obsolete: Member, unstarted: Roster) -> bool:
        return self.occupies_place(obsolete)

    def over_parallelism(self, now: datetime) -> list[Member]:
        """When `parallelism` is lowered, the pods that have the least work to lose are stopped."""

        def work_done(member: Member) -> tuple[bool, bool, bool, float, int]:
            pod = member.pod
            age = -(pod.status.start_time or now).timestamp()
            return member.main_succeeded, pod.started, bool(pod.spec.node_name), age, -member.index

        staying = [member for member in self.current_members() if not member.pod.metadata.deleting]
        excess = len(staying) - self._width()
        return sorted(staying, key=work_done)[:excess] if excess > 0 else []

    def keeps(self, obsolete: Pod) -> bool:
        return obsolete.ended

    def has_logs_to_keep(self, obsolete: Member) -> bool:
        return self.ledger.holds_result(obsolete) or obsolete.exit is not None

    def finalized_pods_to_read(self, finalized: Mapping[str, Pod]) -> Iterable[Pod]:
        """A pool can have 100,000 finalized pods, and their results are in the ledger already.

        The exception is a pod whose finalizer someone else removed before we counted it. That is
        looked for in each replica that this reconcile could otherwise give a new pod.
        """
        if not finalized:
            return ()
        uncounted, vacancies = [], 0
        for replica, _ in self.outstanding().without(self.current_members()):
            if pod := finalized.get(self.next_pod_name(replica)):
                uncounted.append(pod)
            elif (vacancies := vacancies + 1) > MOST_CREATES + len(self.members):
                break
        return uncounted

    def finalized_pods_unread(self, finalized: Mapping[str, Pod]) -> Iterable[Pod]:
        return finalized.values()

    def has_recorded_work(self) -> bool:
        return bool(self.tracking.roles)

    def has_started(self, expected: Roster) -> bool:
        # Where quick pods take turns, there may never be a moment at which all of them run.
        succeeded = any(self.ledger.succeeded(role) for role in self.job.roles)
        return succeeded or expected.has_started

    def is_held_up_by(self, members: Sequence[Member]) -> bool:
        return len(members) == len(self.current_members())

    def describe_progress(self) -> str:
        job, running = self.job, sum(member.pod.running for member in self.current_members())
        done = sum(len(self.ledger.succeeded(role.name)) for role in job.populated_roles)
        of = f" of {job.size}" if finishing.has_fixed_size(job) else ""
        outlook = "" if job.width else "; parallelism is 0"
        return f"{done}{of} succeeded, {running} running{outlook}"

    def why_goal_is_out_of_reach(self, failures: Sequence[Failure]) -> str | None:
        most = self._pool.most_failed
        for role in self.job.populated_roles:
            if not (failed := self.ledger.failed(role.name)):
                continue
            if most is not None and len(failed) > most:
                outlook = f"maxFailedIndexes is {most}"
            elif not self.ledger.to_do(role.name, role.count):
                outlook = "the rest have ended"
            else:
                continue
            which = f"{'index' if len(failed) == 1 else 'indexes'} {failed.as_ranges(LONGEST_LIST)}"
            last = f"; the last failure: {describe(failures[-1], self.job)}" if failures else ""
            return clip(f"{which} failed, and {outlook}{last}")
        return None

    @property
    def retries_per_replica(self) -> int | None:
        return self._pool.retries_each

    # A batch/v1 Job compares failed pods and container restarts with `backoffLimit` separately.

    def retries_used(self, status: Status) -> int:
        return self.tracking.past_retries

    def restarts_used(self, by_kubelet: int) -> int:
        return by_kubelet

    def streak_before(self, failed: Member) -> int:
        # Another pod's success may have ended the streak since this pod was created. Nor can the
        # streak be longer than the number of pods that this index has had.
        return min(self.tracking.streak, failed.pod.stamp(labels.STREAK), failed.incarnation)
