"""The view model of `muster why`: a one-sentence answer, the evidence, and what to try next."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from msgspec import structs

from muster.api.labels import SCHEDULED_JOB
from muster.api.progress import Progress
from muster.api.reasons import Reason
from muster.client.jobs.lookup import ClusterObject
from muster.client.jobs.operator_trouble import operator_trouble
from muster.client.views.advice import LONG_SILENCE_SECONDS, next_steps
from muster.client.views.diagnosis import DependencyState, Diagnosis, ReplicaState, diagnose
from muster.client.views.log_evidence import first_cause
from muster.client.views.pod_events import PodEvents
from muster.client.views.queueing import Queueing
from muster.client.views.text import short_duration, without_preemption_detail
from muster.client.views.turns import Turns
from muster.client.views.waits import SHARING
from muster.kinds.scheduled.schedule import Schedule
from muster.kube.client import Client
from muster.model.job import Job
from muster.model.time_spent import TimeBreakdown, time_spent
from muster.plan.messages import clip, describe, describe_cause, some_of

_UNSEEN = "has not been seen by an operator"
# Any other reason of an unfinished job means that something holds it up.
_ORDINARY = (Reason.RUNNING, Reason.STARTING, Reason.RESTARTING, Reason.SUSPENDED, Reason.WAITING)


@dataclass(frozen=True)
class TimelineEntry:
    time: datetime
    description: str


@dataclass(frozen=True)
class FirstFailure:
    time: datetime
    description: str
    log_tail: str


@dataclass(frozen=True)
class Retries:
    charged: int
    """The retries that counted against `backoffLimit`."""
    limit: int | None
    free: int
    """The restarts after disruptions, which did not count."""


@dataclass(frozen=True)
class Upstream:
    """A job that the explained job waits for."""

    title: str
    when: str
    """How it must end: Succeeded, Failed or Finished."""
    state: DependencyState


@dataclass(frozen=True)
class Downstream:
    """A job that waits for the explained job."""

    title: str
    reason: str


@dataclass(frozen=True)
class JobExplanation:
    answer: str
    progress: Progress | None
    queueing: Queueing | None
    """None for a job that has ended or is in no queue."""
    turns: Turns | None
    """None unless the job waits for a turn."""
    pod_events: PodEvents
    first_failure: FirstFailure | None
    replicas: Mapping[str, Sequence[ReplicaState]]
    """The state of each replica, by role and index."""
    silence: Mapping[str, float | None]
    """Seconds since each running replica's last line, or None if its log could not be read."""
    timeline: tuple[TimelineEntry, ...]
    retries: Retries | None
    time_spent: TimeBreakdown | None
    upstream: tuple[Upstream, ...]
    downstream: tuple[Downstream, ...]
    next_steps: tuple[str, ...]


@dataclass(frozen=True)
class ScheduleExplanation:
    answer: str
    timeline: tuple[TimelineEntry, ...]
    active_jobs: tuple[str, ...]
    next_steps: tuple[str, ...]


async def explain(client: Client, found: ClusterObject) -> JobExplanation | ScheduleExplanation:
    view: JobExplanation | ScheduleExplanation
    if isinstance(found.parsed, Schedule):
        view = explain_schedule(found.parsed)
    else:
        view = explain_job(await diagnose(client, found))
    if not (trouble := await operator_trouble(client, found)):
        return view
    # The status may be out of date, so this comes before all that is taken from it.
    last_known = f"By its last status, {view.answer}" if found.body.get("status") else view.answer
    answer = f"{trouble[0].upper()}{trouble[1:]}.\n{last_known}"
    doctor = f"muster doctor -n {found.metadata.namespace}"
    return replace(view, answer=answer, next_steps=(doctor, *view.next_steps))


def explain_job(diagnosis: Diagnosis) -> JobExplanation:
    return JobExplanation(
        answer=_answer(diagnosis),
        progress=diagnosis.job.status.progress,
        queueing=diagnosis.queueing,
        turns=diagnosis.turns,
        pod_events=diagnosis.pod_events,
        first_failure=_first_failure(diagnosis.job, diagnosis.last_words),
        replicas=diagnosis.replicas,
        silence=diagnosis.silence.seconds,
        timeline=tuple(sorted(_timeline(diagnosis.job), key=lambda entry: entry.time)),
        retries=_retries(diagnosis.job),
        time_spent=time_spent(diagnosis.job.status, diagnosis.now),
        upstream=tuple(
            Upstream(str(each), each.when, state) for each, state in diagnosis.dependencies
        ),
        downstream=tuple(
            Downstream(str(each), each.parsed.status.reason) for each in diagnosis.dependents
        ),
        next_steps=tuple(next_steps(diagnosis)),
    )


def explain_schedule(schedule: Schedule) -> ScheduleExplanation:
    status, name = schedule.status, schedule.metadata.name
    times = {
        "last tick": status.last_schedule_time,
        "last success": status.last_successful_time,
        "next tick": status.next_schedule_time,
    }
    state = _state(status.reason, status.message) if status.reason else _UNSEEN
    if status.reason == Reason.RUNNING:
        state = f"is {status.message}"  # A running schedule's message is "running" and its runs.
    return ScheduleExplanation(
        answer=f"ScheduledJob {name} {state}.",
        timeline=tuple(TimelineEntry(time, what) for what, time in times.items() if time),
        active_jobs=tuple(f"{each.kind.lower()}/{each.name}" for each in status.active),
        next_steps=(f"muster list -l {SCHEDULED_JOB}={name}", f"muster trigger {name}"),
    )


def _answer(diagnosis: Diagnosis) -> str:
    title, status = f"{diagnosis.job.kind.name} {diagnosis.job.name}", diagnosis.job.status
    if not status.conditions:
        return f"{title} {_UNSEEN}."
    if status.reason == Reason.SKIPPED:
        return f"{title} was skipped: {status.message}."
    if status.ending:
        message = status.message or status.conditions[-1].message
        left = f" Still running: {some_of(names)}." if (names := diagnosis.left_running) else ""
        return f"{title} {status.ending.lower()}: {message}.{left}"
    state = _state(status.reason, status.message)
    if status.reason == Reason.SUSPENDED:
        stopping = any(role.active for role in status.replica_statuses.values())
        state = _state(status.reason, "waiting for its pods to stop" if stopping else "")
    if diagnosis.all_silent_for >= LONG_SILENCE_SECONDS:
        silence = short_duration(diagnosis.all_silent_for)
        if diagnosis.silence.empty:
            doubt = "an empty log may just have been rotated"
            return f"{title} {state}, but no log has a line from the last {silence} ({doubt})."
        return f"{title} {state}, but none has printed a line for {silence}."
    # Any other reason comes with a message that says what is wrong.
    if (events := diagnosis.pod_events.latest_first) and status.reason in _ORDINARY:
        quote = clip(events[0].message).rstrip(".")
        return f"{title} {state}; {events[0].replicas[0]} reports {events[0].reason}: {quote}."
    return f"{title} {state}."


def _state(reason: str, message: str) -> str:
    """Join a reason and its message into a predicate."""
    state = f"is {reason.lower()}"
    if reason not in _ORDINARY:
        state = f"is {'waiting' if reason in SHARING else 'held up'} ({reason})"
    detail = without_preemption_detail(message).rstrip(" .")
    return f"{state}: {detail}" if detail else state


def _first_failure(job: Job[Any], last_words: str) -> FirstFailure | None:
    if (failure := first_cause(job.status)) is None:
        return None
    lines = failure.traceback or last_words or failure.log_tail
    return FirstFailure(failure.time, describe_cause(failure, job), lines)


def _timeline(job: Job[Any]) -> Iterator[TimelineEntry]:
    status, tracking = job.status, job.status.tracking
    first_start = status.start_time if not tracking.attempt else None
    entries = [(job.metadata.creation_timestamp, "created"), (first_start, "started")]
    # Entries of the same second keep the order that they have here.
    numbered = [(tracking.attempt, tracking.attempt_time, f"attempt {tracking.attempt} began")]
    numbered = numbered if tracking.attempt else []
    for each in status.failures:
        attempt = f"attempt {each.attempt}: " if job.restarts_together or tracking.attempt else ""
        shown = structs.replace(each, error="") if each.error_kind == "LostPeer" else each
        numbered.append((each.attempt, each.time, attempt + describe(shown, job)))
    entries += ((time, what) for _, time, what in sorted(numbered, key=lambda each: each[0]))
    if eviction := tracking.last_eviction:
        entries.append((eviction.time, eviction.message))
    if suspension := status.condition("Suspended"):
        change = "suspended" if suspension.status == "True" else "resumed"
        entries.append((suspension.last_transition_time, change))
    entries.append((status.completion_time, (status.ending or "").lower()))
    return (TimelineEntry(time, what) for time, what in entries if time)


def _retries(job: Job[Any]) -> Retries | None:
    status = job.status
    if not (status.retries or status.disruptions):
        return None
    return Retries(status.retries, job.policy.backoff_limit, status.disruptions)
