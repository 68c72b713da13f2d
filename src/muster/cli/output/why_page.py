"""The words and pictures of `muster why`: the answer first, and what to try last."""

import math
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from muster.cli.output.terminal import last_lines, plainly, span
from muster.client.views.advice import LONG_SILENCE_SECONDS, next_steps
from muster.client.views.diagnosis import STATES, Diagnosis
from muster.kinds.scheduled.schedule import Schedule
from muster.model.job import Job
from muster.plan.messages import describe

_MARKS = dict(zip(STATES, ".+#ox", strict=True))
COLUMNS, MOST_ROWS = 50, 5
MOST_LISTED = 12
_UNSEEN = "has not been seen by an operator"


def of_job(found: Diagnosis) -> str:
    sections = {
        "Kueue": [found.kueue] if found.kueue else [],
        "First failure": list(_first_failure(found.job)),
        "Replicas": list(_picture(found.replicas)),
        "Silent for": list(_silence(found.silence)),
        "Time line": list(_time_line(found.job)),
        "Chain": list(_chain(found)),
        "Next": next_steps(found),
    }
    return _laid_out(_answer(found), sections)


def of_schedule(found: Schedule) -> str:
    status, name = found.status, found.metadata.name
    times = {
        "last tick": status.last_schedule_time,
        "last success": status.last_successful_time,
        "next tick": status.next_schedule_time,
    }
    sections = {
        "Time line": [f"{_when(time)}  {what}" for what, time in times.items() if time],
        "Active": _some([f"{each.kind.lower()}/{each.name}" for each in status.active]),
        "Next": [f"muster list -l muster.dev/scheduled-job={name}", f"muster trigger {name}"],
    }
    said = _state(status.reason, status.message) if status.reason else _UNSEEN
    return _laid_out(f"ScheduledJob {name} {said}.", sections)


def _laid_out(answer: str, sections: dict[str, list[str]]) -> str:
    parts = ("\n  ".join([heading, *lines]) for heading, lines in sections.items() if lines)
    return "\n\n".join([answer, *parts])


def _answer(found: Diagnosis) -> str:
    subject, status = f"{found.job.kind.name} {found.job.name}", found.job.status
    if not status.conditions:
        return f"{subject} {_UNSEEN}."
    if status.reason == "Skipped":
        return f"{subject} was skipped: {status.message}."
    if status.ending:
        message = status.message or status.conditions[-1].message
        return f"{subject} {status.ending.lower()}: {message}."
    if found.kueue and status.reason == "Suspended":
        return f"{subject} is held by Kueue: {found.kueue}."
    state = _state(status.reason, status.message)
    if found.all_silent_for >= LONG_SILENCE_SECONDS:
        return f"{subject} {state}, but none has printed a line for {span(found.all_silent_for)}."
    return f"{subject} {state}."


def _state(reason: str, message: str) -> str:
    ordinary = reason in ("Running", "Starting", "Restarting", "Suspended", "Waiting")
    state = f"is {reason.lower()}" if ordinary else f"is held up ({reason})"
    detail = plainly(message).removeprefix("the job is suspended").strip("; .")
    if detail.startswith(f"{reason.lower()} "):
        return f"is {detail}"
    return f"{state}: {detail}" if detail else state


def _first_failure(job: Job[Any]) -> Iterator[str]:
    for failure in job.status.failures[:1]:
        yield f"{_when(failure.time)}  {describe(failure, job)}"
        yield from last_lines(failure.log_tail)


def _picture(replicas: dict[str, list[str]]) -> Iterator[str]:
    width = max(map(len, replicas), default=0)
    for role, states in replicas.items():
        each = max(math.ceil(len(states) / (COLUMNS * MOST_ROWS)), 1)
        groups = (states[start : start + each] for start in range(0, len(states), each))
        marks = "".join(_MARKS[max(group, key=STATES.index)] for group in groups)
        for start in range(0, len(marks), COLUMNS):
            number = f"{start * each:>{len(str(len(states)))}} " if len(marks) > COLUMNS else ""
            yield f"{'' if start else role:<{width}}  {number}{marks[start : start + COLUMNS]}"
        if each > 1:
            yield f"{'':<{width}}  (a mark shows the worst of {each})"
    if counts := Counter(state for states in replicas.values() for state in states):
        yield "   ".join(
            f"{_MARKS[state]} {counts[state]} {state}" for state in STATES if counts[state]
        )


def _silence(silence: dict[str, float | None]) -> Iterator[str]:
    heard = sorted(((s, name) for name, s in silence.items() if s is not None), reverse=True)
    shown = heard if len(heard) <= MOST_LISTED else heard[: MOST_LISTED - 1]
    yield from (f"{span(seconds):>6}  {name}" for seconds, name in shown)
    if rest := heard[len(shown) :]:
        yield f"{span(rest[0][0]):>6}  or less, down to {span(rest[-1][0])}: {len(rest)} more"
    if unread := len(silence) - len(heard):
        yield f"the logs of {unread} could not be read"


def _time_line(job: Job[Any]) -> Iterator[str]:
    status, tracking = job.status, job.status.tracking
    first_start = status.start_time if not tracking.attempt else None
    entries = [(job.metadata.creation_timestamp, "created"), (first_start, "started")]
    for each in status.failures:
        attempt = f"attempt {each.attempt}: " if job.restarts_together or tracking.attempt else ""
        entries.append((each.time, attempt + describe(each, job)))
    if tracking.attempt:
        entries.append((tracking.attempt_time, f"attempt {tracking.attempt} began"))
    if suspension := status.condition("Suspended"):
        change = "suspended" if suspension.status == "True" else "resumed"
        entries.append((suspension.last_transition_time, change))
    entries.append((status.completion_time, (status.ending or "").lower()))
    dated = sorted(((time, what) for time, what in entries if time), key=lambda each: each[0])
    yield from (f"{_when(time)}  {what}" for time, what in dated)
    if status.retries or status.disruptions:
        limit = "" if job.policy.backoff_limit is None else f" of {job.policy.backoff_limit}"
        yield f"retries: {status.retries}{limit} charged, {status.disruptions} free"


def _chain(found: Diagnosis) -> Iterator[str]:
    condition = {"Succeeded": "", "Failed": ", if it fails", "Finished": ", however it ends"}
    yield from _some(
        [f"after   {each}{condition[each.when]}: {state}" for each, state in found.before]
    )
    yield from _some(
        [f"before  {each}: {each.subject.status.reason or 'new'}" for each in found.after]
    )


def _some(lines: list[str]) -> list[str]:
    more = len(lines) - MOST_LISTED
    return [*lines[:MOST_LISTED], f"and {more} more"] if more > 0 else lines


def _when(time: datetime) -> str:
    return f"{time.astimezone():%b %d %H:%M:%S}"
