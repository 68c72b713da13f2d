"""The plan while it is being made. Each step of `reconcile.py` reads it and adds to it."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cached_property
from typing import Any

from msgspec import structs

from muster.api.fields import Json
from muster.api.kueue import Workload
from muster.api.objects import Object
from muster.api.pods import Pod
from muster.api.reasons import Reason
from muster.api.stacks import Stacks
from muster.api.status import Status
from muster.api.supervision import Order
from muster.model.job import Job
from muster.model.validation import problems
from muster.plan.actions import Action, Delete, Event, Plan, Stop
from muster.plan.log_questions import LogQuestion
from muster.plan.modes.choice import mode_of
from muster.plan.modes.roster import Roster
from muster.plan.observed import Observed, Ref
from muster.plan.state.members import Member, identify
from muster.plan.state.phase import Phase, has_begun, phase_of
from muster.plan.state.supervised_pods import SupervisedPods
from muster.plan.state.transitions import StateMachine

Builder = Callable[[], Json]


class Draft:
    def __init__(self, job: Job[Any], observed: Observed, now: datetime) -> None:
        self.job = job
        self.observed = observed
        self.now = now
        self.stamp = now.replace(microsecond=0)
        """The current time in whole seconds, as Kubernetes writes times."""

        self.actions: list[Action] = []
        self.events: list[Event] = []
        self.confirm = False
        """See `Plan.confirm`."""
        self.awaits_quota = False
        """See `Plan.awaits_quota`."""
        self.needs_every_pod = False
        """See `Plan.needs_every_pod`."""
        self.missing: dict[Ref, Builder] = {}
        """The next objects to create, in order. No builder may refer to the draft."""
        self.orders: dict[str, Order] = {}
        """See `Plan.orders`."""
        self.progress_from: str | None = None
        """See `Plan.progress_from`."""
        self.used_logs: set[LogQuestion] = set()
        """See `Plan.used_logs`."""
        self.stopped_in_place: list[Member] = []
        """The pods of an attempt that this reconcile has ended and kept them from, as they were."""
        self.stacks_of_stall: Stacks | None = None
        """Where the ranks stood, if this reconcile has found a stall."""
        self.newly_failed = 0
        """How many failed pods this reconcile has counted."""
        self.waiting: tuple[Reason, str] | None = None
        """The reason and message of the first gate that holds the job back."""
        self.waiting_event = ""
        """That gate's `Wait.event`."""
        self.starting = ""
        """The message of the first gate whose wait is part of a normal start."""
        self.unreadable: tuple[Reason, str] | None = None
        """The reason and message to report while events or logs do not yet say what we need."""
        self.result_is_pending = False
        """A pod has ended, and a short wait will show what that means. It keeps its precedence
        over a time limit, a request to restart or an eviction that comes during the wait."""
        self._wake_time: datetime | None = None

        self.status = job.status.deep_copy()
        self.tracking = self.status.tracking
        self.problems = [] if self.finished else problems(job)
        self.pods: list[Pod] = []
        """The pods that the job owns."""
        self.members: list[Member] = []
        """Those of `pods` that belong to a replica, in the order of their roles and indexes."""
        self.mode = mode_of(job, self.tracking, self.members)
        self.ledger = self.mode.ledger
        self.state = StateMachine(job, self.status, self.ledger, self.events, self.stamp)
        self.read_pods()

    def read_pods(self, with_reported_exits: bool = True) -> None:
        """Fill `pods` and `members`. Call it again after a change to `tracking.in_place`."""
        tracking = self.tracking
        shows_exits = with_reported_exits and (
            self.job.restarts_together or tracking.stops_in_place
        )
        supervised = SupervisedPods(tracking.attempt, tracking.in_place, shows_exits)
        self.pods.clear()
        self.members.clear()
        self._add_pods(self.observed.pods, supervised)
        self._add_pods(self.mode.finalized_pods_to_read(self.observed.finalized), supervised)

    def _add_pods(self, pods: Iterable[Pod], supervised: SupervisedPods) -> None:
        own, reports = [pod for pod in pods if self.owns(pod)], self.observed.supervisors.reports
        self.pods += own
        members = filter(None, (identify(self.job, pod) for pod in own))
        self.members += (supervised.show(m, reports.get(m.pod.metadata.uid)) for m in members)
        self.members.sort(key=lambda member: (member.role, member.index))

    # Questions. None of them changes the draft.

    @property
    def phase(self) -> Phase:
        return phase_of(self.status)

    @property
    def finished(self) -> bool:
        return self.status.ending is not None

    @property
    def awaits_dependencies(self) -> bool:
        begun = has_begun(self.job.status) or self.tracking.dependencies_met
        return bool(self.job.policy.run_after) and not begun

    @property
    def awaits_turn(self) -> bool:
        return self.tracking.turn == "Waiting"

    @property
    def is_suspended_by_user(self) -> bool:
        """Kueue's own integration uses `suspend` itself, so there users deactivate the Workload."""
        workload = self.workload
        if workload and workload.is_deactivated:
            return True
        is_kueues = self.tracking.queued_by == "Kueue" or (workload and not workload.is_ours)
        return bool(self.job.policy.suspend) and not is_kueues

    @property
    def is_under_way(self) -> bool:
        """True from when the job may create pods, until it ends, is suspended or is evicted."""
        is_idle = self.finished or self.phase is Phase.SUSPENDED
        return self.status.start_time is not None and not is_idle

    @property
    def is_queued(self) -> bool:
        return self.tracking.is_queued

    @cached_property
    def workload(self) -> Workload | None:
        """The job's Workload in Kueue. If it has two for a moment, Kueue's own is the one."""
        own = (
            o for o in self.observed.objects.values() if isinstance(o, Workload) and self.owns(o)
        )
        return min(own, key=lambda each: (each.is_ours, each.holds("Finished")), default=None)

    @property
    def has_run(self) -> bool:
        """True if the user's program has ever started, so that the job may have work to lose."""
        status = self.status
        idle = {role.name for role in self.job.roles.values() if role.idle}
        return bool(
            self.tracking.attempt
            or self.mode.has_recorded_work()
            or status.condition("Running")
            or any(failure.started for failure in status.failures)
            or any(member.pod.started and member.role not in idle for member in self.members)
        )

    def owns(self, found: Object) -> bool:
        owner = found.metadata.controller
        return owner is not None and owner.uid == self.job.metadata.uid

    def current_members(self) -> list[Member]:
        return self.mode.current_members()

    def outstanding(self) -> Roster:
        return self.mode.outstanding()

    def live_pods(self) -> list[Pod]:
        return [pod for pod in self.pods if pod.alive]

    def pods_being_stopped(self) -> list[Pod]:
        """The live pods that have been told to end, or that this plan tells to."""
        told = {each.target.uid for each in self.actions if isinstance(each, Stop | Delete)}
        live = self.live_pods()
        return [p for p in live if p.stopping or p.metadata.deleting or p.metadata.uid in told]

    # Changes

    def wake_at(self, time: datetime | None) -> None:
        """Reconcile again at this time, unless it has passed."""
        if time and time > self.now:
            self._wake_time = min(time, self._wake_time or time)

    def record_event(self, reason: str, message: str, warning: bool = False) -> None:
        self.events.append(Event(reason, message, warning))

    def record_extra_event(self, change: str, message: str, warning: bool = False) -> None:
        """Record an event only if it is one of the runtime's `extra_events`."""
        if change in self.job.runtime.extra_events:
            self.record_event(self.job.kind.name + change, message, warning)

    def delete(self, kind: str, found: Object) -> None:
        if not found.metadata.deleting:
            self.actions.append(Delete(kind, found.metadata))
            self._confirm_unless_finished()

    def remove(self, pod: Pod) -> None:
        """Delete a pod that has no more part in the job, unless it is kept for its logs."""
        if not self.mode.keeps(pod):
            self.delete("Pod", pod)

    def stop(self, pod: Pod) -> None:
        """End a pod but keep its logs.

        A pod that never started is deleted instead: it has no logs, and may have no kubelet.
        """
        if pod.ended or pod.stopping or pod.metadata.deleting:
            return
        if pod.started or any(container.has_run for container in pod.all_containers):
            self.actions.append(Stop(pod.metadata))
            self._confirm_unless_finished()
        else:
            self.delete("Pod", pod)

    def _confirm_unless_finished(self) -> None:
        """The object may have been created for a newer version of the job than the cache has."""
        self.confirm = self.confirm or not self.finished

    # The result

    def to_plan(self) -> Plan[Status]:
        self.ledger.write()
        return Plan(
            status=self.status if self.is_worth_writing() else None,
            actions=tuple(self.actions),
            events=tuple(self.events),
            orders=self.orders,
            progress_from=self.progress_from,
            wake_time=self._wake_time,
            confirm=self.confirm,
            awaits_quota=self.awaits_quota,
            used_logs=() if self.finished else self.used_logs,
            needs_every_pod=self.needs_every_pod or self._begins_later_attempt(),
        )

    def _begins_later_attempt(self) -> bool:
        now, before = self.tracking, self.job.status.tracking
        had_begun = before.attempt == now.attempt and before.attempt_time is not None
        begins = now.attempt > 0 and now.attempt_time is not None and not had_begun
        # A replica has one pod at a time, so if each has kept its own, there can be no old one.
        return begins and sum(each.is_kept for each in self.current_members()) < self.job.size

    def is_worth_writing(self) -> bool:
        """Skip the status write if only `whole` or `placed` changed, which saves writes.

        Our finalizer keeps every pod visible, so a later reconcile works them out again.
        """
        stored = self.job.status.tracking
        tracking = structs.replace(self.tracking, whole=stored.whole, placed=stored.placed)
        return structs.replace(self.status, tracking=tracking) != self.job.status
