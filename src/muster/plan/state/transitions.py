"""Every change of a job's phase. No other module changes the phase, or starts or ends an attempt.

`TRANSITIONS` says where each transition leads from each phase. One that is missing from a row
cannot happen in that phase, and is a bug in the caller.
"""

from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import Enum, auto
from typing import Any, assert_never

from muster.api.reasons import Reason
from muster.api.status import Eviction, Failure, InPlace, Status
from muster.model.job import Job
from muster.plan.actions import Event
from muster.plan.messages import clip
from muster.plan.state.conditions import Conditions
from muster.plan.state.ledger import Ledger
from muster.plan.state.members import Member
from muster.plan.state.phase import Phase, phase_of
from muster.plan.state.supervised_pods import kept_record


class Transition(Enum):
    RUN = auto()
    """A pod of the leading role is running, and no replica is waiting to be restarted."""
    WAIT_FOR_NODES = auto()
    """A pod that the job cannot do without finds no node, or the job yields its nodes."""
    RETRY = auto()
    """A failed replica gets a new pod."""
    RESTART_ALL = auto()
    """All replicas get new pods at no charge: a user asked for it, or a rank was disrupted."""
    STOP_GROUP = auto()
    """A failure in Group scope, a stall, or a request to restart in place ends the attempt."""
    GROUP_STOPPED = auto()
    """Every pod of the attempt has reported how it ended, and the job may be retried."""
    REQUEUE = auto()
    """The job has lost its admission in Kueue. All replicas get new pods, at no charge."""
    SUSPEND = auto()
    RESUME = auto()
    SUCCEED = auto()
    FAIL = auto()


_UNFINISHED = {
    Transition.SUSPEND: Phase.SUSPENDED,
    Transition.SUCCEED: Phase.SUCCEEDED,
    Transition.FAIL: Phase.FAILED,
}
_ACTIVE = _UNFINISHED | {
    Transition.RUN: Phase.RUNNING,
    Transition.WAIT_FOR_NODES: Phase.PENDING,
    Transition.RETRY: Phase.RESTARTING,
    Transition.RESTART_ALL: Phase.RESTARTING,
    Transition.STOP_GROUP: Phase.STOPPING,
    Transition.REQUEUE: Phase.PENDING,
}
TRANSITIONS: dict[Phase, dict[Transition, Phase]] = {
    Phase.PENDING: _ACTIVE,
    Phase.RUNNING: _ACTIVE,
    Phase.RESTARTING: _ACTIVE,
    # Muster is ending these pods itself, so their exits start nothing new.
    Phase.STOPPING: _UNFINISHED | {Transition.GROUP_STOPPED: Phase.RESTARTING},
    # A job that is suspended while it is stopping is still charged for that failure.
    Phase.SUSPENDED: _UNFINISHED
    | {Transition.RESUME: Phase.PENDING, Transition.GROUP_STOPPED: Phase.SUSPENDED},
    Phase.SUCCEEDED: {},
    Phase.FAILED: {},
}

_SUSPENDED = "the job is suspended"
_RESUMED = "the job is resumed"


class StateMachine:
    """Applies transitions to a draft's status, and appends their events to the draft's list."""

    def __init__(
        self, job: Job[Any], status: Status, ledger: Ledger, events: list[Event], time: datetime
    ) -> None:
        self.fatal_failure: Failure | None = None
        """The failure for which this reconcile has failed the job, if there is one."""
        self._job = job
        self._status = status
        self._ledger = ledger
        self._events = events
        self._time = time
        self._conditions = Conditions(status, job.kind.name, time)

    def create(self) -> None:
        status, job = self._status, self._job
        if status.condition("Created") is None:
            self._conditions.set_true("Created", f"{job.kind.name} {job.name} is created")
            status.conditions.insert(0, status.conditions.pop())

    def run(self) -> None:
        message = f"{self._job.kind.name} {self._job.name} is running"
        if not self._status.holds("Running") and "Running" in self._job.runtime.extra_events:
            self._record_event("Running", message)
        self._apply(Transition.RUN, message)
        self._status.tracking.restart_cause = ""

    def wait_for_nodes(self) -> None:
        self._apply(Transition.WAIT_FOR_NODES, "the job is waiting for nodes")

    def retry(self, message: str) -> None:
        self._apply(Transition.RETRY, message)
        self._record_event("Restarting", message, warning=True)

    def restart_all(self, members: Iterable[Member], message: str) -> None:
        self._apply(Transition.RESTART_ALL, message)
        self._status.tracking.restart_cause = message
        self._interrupt_attempt(members)
        self._events.append(Event("GroupRestarted", message))

    def requeue(self, members: Iterable[Member], message: str) -> None:
        """As after a suspension, the deadlines start again when the job does."""
        self._apply(Transition.REQUEUE, message)
        self._interrupt_attempt(members)
        self._reset_clocks()
        self._status.tracking.last_eviction = Eviction(self._time, message)
        self._events.append(Event("Requeued", message))

    def stop_group(self, cause: Failure, message: str) -> None:
        self._apply(Transition.STOP_GROUP, message)
        self._status.tracking.ended_by = cause
        self._record_event("Restarting", message, warning=True)

    def stop_group_on_request(self, message: str) -> None:
        self._apply(Transition.STOP_GROUP, message)
        self._status.tracking.restart_cause = message
        self.stop_in_place(counts=False)

    def stop_in_place(self, counts: bool = True, after_healthy_run: bool = False) -> None:
        """End the attempt by stopping its commands, and not its pods."""
        tracking = self._status.tracking
        in_place = tracking.in_place = tracking.in_place or InPlace()
        in_place.stop_time = self._time
        in_place.restarts = counts + (0 if after_healthy_run else in_place.restarts)

    def stop_pods_after_all(self) -> None:
        """Give up on stopping in place. A failure that has ended the attempt still stands."""
        if in_place := self._status.tracking.in_place:
            in_place.stop_time = None

    def group_stopped(
        self, members: Iterable[Member], message: str, kept: Sequence[Member] = ()
    ) -> None:
        tracking = self._status.tracking
        before, has_failed = tracking.in_place, tracking.ended_by is not None
        self._apply(Transition.GROUP_STOPPED, message)
        self._start_next_attempt(members)
        if before and kept:
            pods = kept_record(kept)
            tracking.in_place = InPlace(restarts=before.restarts, kept=pods, streak=tracking.streak)
        message = f"attempt {tracking.attempt}{', in place' if kept else ''}: {message}"
        self._events.append(Event("GroupRestarted", message, warning=has_failed))

    def suspend(self) -> None:
        if phase_of(self._status) is not Phase.SUSPENDED:
            self._record_event("Suspended", _SUSPENDED)
        self._apply(Transition.SUSPEND, _SUSPENDED)
        self.stop_pods_after_all()

    def resume(self, members: Iterable[Member]) -> None:
        self._apply(Transition.RESUME, _RESUMED)
        self._record_event("Resumed", _RESUMED)
        if self._status.start_time:
            self._start_next_attempt(members)
        self._reset_clocks()

    def succeed(self, reason: Reason, message: str) -> None:
        self._status.last_failure = ""
        if warnings := [each.message for each in self._status.tracking.progress_warnings.values()]:
            message = clip("; ".join([message, *warnings]))
        self._finish(Transition.SUCCEED, reason, message, warning=False)

    def fail(
        self, reason: Reason, message: str, warning: bool = False, cause: Failure | None = None
    ) -> None:
        self.fatal_failure = cause
        self._finish(Transition.FAIL, reason, message, warning)

    def _finish(self, transition: Transition, reason: Reason, message: str, warning: bool) -> None:
        status, tracking = self._status, self._status.tracking
        if self._job.policy.suspend:
            self._conditions.set_true("Suspended", "the job ended while it was suspended")
        elif reason in (Reason.COMPLETED, Reason.REPLICA_FAILED):
            # A short job can end between two reconciles, without ever being seen to run.
            self._conditions.set_true("Running", "the job has run")
        phase = self._apply(transition, message)
        status.completion_time = self._time
        status.reason, status.message = reason, message
        tracking.ended_by = tracking.lost_rank = tracking.retry_time = tracking.capacity_wait = None
        tracking.first_failure_time = None
        self.stop_pods_after_all()
        self._record_event(phase, message, warning)

    def _apply(self, transition: Transition, message: str) -> Phase:
        """Write the conditions of the phase that the transition leads to, and return that phase."""
        conditions, phase = self._conditions, TRANSITIONS[phase_of(self._status)][transition]
        match phase:
            case Phase.PENDING:
                conditions.remove("Restarting")
                conditions.set_false("Suspended", "Resumed", message)
                change = "Queued" if transition is Transition.REQUEUE else "WaitingForNodes"
                conditions.set_false("Running", change, message)
            case Phase.RUNNING:
                conditions.set_true("Running", message)
            case Phase.STOPPING | Phase.RESTARTING:
                conditions.set_true("Restarting", message)
                conditions.update("Restarting", message)
            case Phase.SUSPENDED:
                conditions.remove("Restarting")
                conditions.set_true("Suspended", _SUSPENDED)
                conditions.set_false("Running", "Suspended", _SUSPENDED)
            case Phase.SUCCEEDED | Phase.FAILED:
                if running := self._status.condition("Running"):
                    running.status = "False"
                conditions.remove("Restarting")
                conditions.set_true("Failed" if phase is Phase.FAILED else "Succeeded", message)
            case _:
                assert_never(phase)
        return phase

    def _reset_clocks(self) -> None:
        self._status.start_time = self._status.tracking.retry_time = None

    def _interrupt_attempt(self, members: Iterable[Member]) -> None:
        members = list(members)
        for member in list(filter(self._ledger.is_current, members)):
            self._ledger.interrupt(member)
        self._start_next_attempt(members)

    def _start_next_attempt(self, members: Iterable[Member]) -> None:
        tracking = self._status.tracking
        tracking.attempt_time = tracking.ended_by = tracking.lost_rank = tracking.in_place = None
        tracking.first_failure_time = None
        tracking.whole = tracking.started = tracking.scaled_down = False
        if self._job.restarts_together:  # Any other job may yield only until it first runs whole.
            tracking.placed = None
        self._ledger.start_next_attempt(members)

    def _record_event(self, change: str, message: str, warning: bool = False) -> None:
        self._events.append(Event(self._job.kind.name + change, message, warning))
