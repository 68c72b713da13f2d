"""A plan in the making, which each policy reads and adds to."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from msgspec import structs

from muster.api.objects import Object
from muster.api.pods import Pod
from muster.model.job import Job
from muster.model.replica import Replica
from muster.model.validation import problems
from muster.plan.actions import Action, Delete, Event, Plan, Stop
from muster.plan.observed import Observed
from muster.plan.state.ledger import Ledger
from muster.plan.state.members import Member, identify

# A limit may be any 64-bit number of seconds, but dates end in the year 9999.
FOREVER_SECONDS = 100 * 365 * 24 * 3600


class Draft:
    def __init__(self, job: Job[Any], observed: Observed, now: datetime) -> None:
        self.job = job
        self.observed = observed
        self.now = now
        self.stamp = now.replace(microsecond=0)
        """Now, as Kubernetes writes times."""

        self.status = job.status.deep_copy()
        self.tracking = self.status.tracking
        self.ledger = Ledger(self.tracking, pooled=bool(job.pool), drains=job.goal.drains)
        self.problems = [] if self.finished else problems(job)
        self.pods: list[Pod] = []
        self.members: list[Member] = []
        self._take_in(observed.pods)
        self._take_in(self._retired_that_matter())

        self.newly_failed = 0
        """How many this pass has counted."""
        self.actions: list[Action] = []
        self.events: list[Event] = []
        self.confirm = False
        self.waiting = ""
        """While its dependencies have not all ended: for which, in words."""
        self.obstacle: tuple[str, str] | None = None
        """The reason and message of the first thing that kept the job from going on."""
        self._wake_time: datetime | None = None

    @property
    def finished(self) -> bool:
        return self.status.ending is not None

    @property
    def has_run(self) -> bool:
        """Whether the user's program has ever started, so that the job may have work to lose."""
        status, tracking = self.status, self.tracking
        # An MPI worker only waits for its launcher.
        idle = {role.name for role in self.job.roles.values() if role.idle}
        return bool(
            tracking.attempt
            or (self.job.pool and tracking.roles)
            or status.condition("Running")
            or any(failure.started for failure in status.failures)
            or any(record.succeeded for record in tracking.roles.values())
            or any(member.pod.started and member.role not in idle for member in self.members)
        )

    def owns(self, found: Object) -> bool:
        owner = found.metadata.controller
        return owner is not None and owner.uid == self.job.metadata.uid

    def current_members(self) -> list[Member]:
        return [member for member in self.members if self.ledger.is_current(member)]

    def outstanding(self) -> list[tuple[Replica, Member | None]]:
        """Each replica that ought to be running, with its open pod if it has one."""
        members = {(member.role, member.index): member for member in self.current_members()}
        found = []
        for role in self.job.populated_roles:
            indexes: Iterable[int] = self.ledger.to_do(role.name, role.count)
            if self.job.pool:
                busy = {index for _, index in members if index < role.count}
                due = self.ledger.interrupted(role.name) if self.draining else indexes
                waiting = (index for index in due if index not in busy)
                indexes = sorted([*busy, *islice(waiting, max(self.width() - len(busy), 0))])
            for index in indexes:
                found.append((self.job.replica(role.name, index), members.get((role.name, index))))
        return found

    def expected(self) -> list[tuple[Replica, Member | None]]:
        """The same, less those whose failure the job puts up with."""
        failed = self.ledger.failed
        return [each for each in self.outstanding() if each[0].index not in failed(each[0].role)]

    @property
    def draining(self) -> bool:
        """A work queue has had its first success, and waits for the workers that it has started."""
        return self.job.goal.drains and self.ledger.reaches(self.job.goal)

    def unfinished_workers(self) -> int:
        """How many workers a draining work queue waits for, whether or not they have a pod."""
        busy = {(member.role, member.index) for member in self.current_members()}
        due = {(role, index) for role in self.job.roles for index in self.ledger.interrupted(role)}
        return len(busy | due)

    def width(self) -> int:
        """How many replicas may run now. While a queue drains, `parallelism` stops no worker."""
        if not self.draining:
            return self.job.width
        return max(len(self.current_members()), min(self.unfinished_workers(), self.job.width))

    def next_pod_name(self, replica: Replica) -> str:
        return self.job.pod_name(replica, self.ledger.incarnation(replica.role, replica.index))

    def _take_in(self, pods: Iterable[Pod]) -> None:
        own = [pod for pod in pods if self.owns(pod)]
        self.pods += own
        self.members += filter(None, (identify(self.job, pod) for pod in own))
        self.members.sort(key=lambda member: (member.role, member.index))

    def _retired_that_matter(self) -> Iterable[Pod]:
        """A pool can have 100,000. Only one that someone let go before we counted it matters."""
        finalized = self.observed.finalized
        if not self.job.pool or not finalized:
            return finalized.values()
        names = (self.next_pod_name(replica) for replica, _ in self.outstanding())
        return [finalized[name] for name in names if name in finalized]

    def has_passed(self, start: datetime, seconds: float) -> bool:
        """Whether that long has gone by. If not, the job is looked at again when it has."""
        due = start + timedelta(seconds=min(seconds, FOREVER_SECONDS))
        if due > self.now:
            self.wake_at(due)
        return due <= self.now

    def wake_at(self, time: datetime) -> None:
        self._wake_time = min(time, self._wake_time or time)

    def held_up(self, reason: str, message: str) -> None:
        self.obstacle = self.obstacle or (reason, message)

    def record_event(self, reason: str, message: str, warning: bool = False) -> None:
        self.events.append(Event(reason, message, warning))

    def record_extra_event(self, change: str, message: str, warning: bool = False) -> None:
        """An event that the users of only some kinds expect."""
        if change in self.job.runtime.extra_events:
            self.record_event(self.job.kind.name + change, message, warning)

    def delete(self, kind: str, found: Object) -> None:
        if not found.metadata.deleting:
            self.actions.append(Delete(kind, found.metadata))
            self._confirm_unless_finished()

    def remove(self, pod: Pod) -> None:
        """Delete a pod that has no more part in the job, unless a pool keeps it for its logs."""
        if not (self.job.pool and pod.ended):
            self.delete("Pod", pod)

    def stop(self, pod: Pod) -> None:
        """End a pod but keep its logs. One that never started has none, and may have no kubelet."""
        if pod.ended or pod.stopping or pod.metadata.deleting:
            return
        if pod.started or any(container.has_run for container in pod.all_containers):
            self.actions.append(Stop(pod.metadata))
            self._confirm_unless_finished()
        else:
            self.delete("Pod", pod)

    def _confirm_unless_finished(self) -> None:
        """What we end may have been made for a later state of the job than the one that we see."""
        self.confirm = self.confirm or not self.finished

    def to_plan(self) -> Plan:
        self.ledger.write()
        changed = self.status if self._is_worth_writing() else None
        return Plan(
            changed,
            tuple(self.actions),
            tuple(self.events),
            self._wake_time,
            self.confirm,
            needs_every_pod=self._begins_later_attempt(),
        )

    def _begins_later_attempt(self) -> bool:
        now, before = self.tracking, self.job.status.tracking
        had_begun = before.attempt == now.attempt and before.attempt_time is not None
        return now.attempt > 0 and now.attempt_time is not None and not had_begun

    def _is_worth_writing(self) -> bool:
        """A change of `whole` alone is not, which spares a write for each job.

        No pod can go unseen, so the next pass that has something to write finds it out again.
        """
        tracking = structs.replace(self.tracking, whole=self.job.status.tracking.whole)
        return structs.replace(self.status, tracking=tracking) != self.job.status
