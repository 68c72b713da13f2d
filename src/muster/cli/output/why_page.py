"""Rendering the page of `muster why`, with the answer first and the advice last."""

import math
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from muster.api.progress import Progress
from muster.cli.output.terminal import last_lines
from muster.client.jobs.operator_trouble import local_time
from muster.client.views import progress as progress_words
from muster.client.views import time_spent
from muster.client.views.diagnosis import STATES, ReplicaState
from muster.client.views.explanation import (
    FirstFailure,
    JobExplanation,
    Retries,
    ScheduleExplanation,
    TimelineEntry,
)
from muster.client.views.pod_events import PodEvents
from muster.client.views.queueing import Queueing
from muster.client.views.text import short_duration
from muster.client.views.turns import Turns
from muster.plan.messages import some_of

_MARKS = dict(zip(STATES, ".+#ox", strict=True))
COLUMNS, MOST_ROWS = 50, 5
MOST_LISTED = 12
METRICS_WIDTH = 96


def render(view: JobExplanation | ScheduleExplanation, flags: str = "") -> str:
    """Without the `flags` that found the job, a command of the advice could reach another job."""
    sections: dict[str, Sequence[str]]
    if isinstance(view, ScheduleExplanation):
        sections = {"Time line": _timeline(view.timeline), "Active": _shortened(view.active_jobs)}
    else:
        sections = {
            "Progress": _progress(view.progress) if view.progress else [],
            "Kueue": list(_queueing(view.queueing, view.answer)) if view.queueing else [],
            "Turns": _turns(view.turns) if view.turns else [],
            "Pod events": _pod_events(view.pod_events),
            "First failure": _first_failure(view.first_failure),
            "Replicas": list(_picture(view.replicas)),
            "Silent for": list(_silence(view.silence)),
            "Time line": _timeline(view.timeline) + _retries(view.retries),
            "Time spent": time_spent.in_words(view.time_spent),
            "Chain": _chain(view),
        }
    sections["Next"] = view.next_steps
    if flags and any("muster " in step or "kubectl " in step for step in view.next_steps):
        sections["Next"] = [*view.next_steps, f"(add {flags} to these commands)"]
    parts = ("\n  ".join([heading, *lines]) for heading, lines in sections.items() if lines)
    return "\n\n".join([view.answer, *parts])


def _progress(progress: Progress) -> list[str]:
    when = f"reported at {local_time(progress.time)}" if progress.time else ""
    position = "; ".join(filter(None, [progress_words.position(progress), when]))
    return [position, *textwrap.wrap("  ".join(progress_words.metrics(progress)), METRICS_WIDTH)]


def _queueing(queueing: Queueing, answer: str) -> Iterator[str]:
    served_by = f", of the ClusterQueue {name}" if (name := queueing.cluster_queue) else ""
    yield f"queue     {queueing.queue}{served_by}"
    if queueing.error:
        yield f"Workload  cannot be read: {queueing.error}"
    if not (workload := queueing.workload):
        return
    maintainer = "Muster" if workload.is_ours else "Kueue's own integration"
    yield f"Workload  {workload.metadata.name}, maintained by {maintainer}"
    if queueing.why_waiting:
        if queueing.why_waiting.rstrip(".") not in answer:
            yield f"waiting   {queueing.why_waiting}"
        if queueing.quota_holders:
            yield f"in use by {some_of(queueing.quota_holders)}, in this namespace"
    elif workload.flavors:
        yield f"flavors   {', '.join(sorted(workload.flavors))}"


def _turns(turns: Turns) -> list[str]:
    holders = [f"has a turn  {each}: {each.job.status.reason}" for each in turns.holders]
    ahead = [f"ahead       {some_of(list(map(str, turns.ahead)))}"] if turns.ahead else []
    return [*_shortened(holders), *ahead]


def _pod_events(events: PodEvents) -> Sequence[str]:
    if events.error:
        return [f"they could not be read: {events.error}"]
    lines = []
    for event in events.latest_first:
        age = "" if event.seconds_ago is None else f", {short_duration(event.seconds_ago)} ago"
        lines.append(f"{event.reason} for {some_of(event.replicas)}{age}: {event.message}")
    return _shortened(lines)


def _first_failure(failure: FirstFailure | None) -> list[str]:
    if failure is None:
        return []
    return [f"{local_time(failure.time)}  {failure.description}", *last_lines(failure.log_tail)]


def _picture(replicas: Mapping[str, Sequence[ReplicaState]]) -> Iterator[str]:
    """Draw one mark for each replica, or for each group of replicas in a large role."""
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


def _silence(silence: Mapping[str, float | None]) -> Iterator[str]:
    known = sorted(((s, name) for name, s in silence.items() if s is not None), reverse=True)
    shown = known if len(known) <= MOST_LISTED else known[: MOST_LISTED - 1]
    yield from (f"{short_duration(seconds):>6}  {name}" for seconds, name in shown)
    if rest := known[len(shown) :]:
        longest, shortest = short_duration(rest[0][0]), short_duration(rest[-1][0])
        yield f"{longest:>6}  or less, down to {shortest}: {len(rest)} more"
    if unread := len(silence) - len(known):
        yield f"the logs of {unread} could not be read"


def _timeline(entries: Sequence[TimelineEntry]) -> list[str]:
    return [f"{local_time(entry.time)}  {entry.description}" for entry in entries]


def _retries(retries: Retries | None) -> list[str]:
    if retries is None:
        return []
    limit = "" if retries.limit is None else f" of {retries.limit}"
    return [f"retries: {retries.charged}{limit} charged, {retries.free} free"]


def _chain(view: JobExplanation) -> list[str]:
    condition = {"Succeeded": "", "Failed": ", if it fails", "Finished": ", however it ends"}
    after = [f"after   {job.title}{condition[job.when]}: {job.state}" for job in view.upstream]
    before = [f"before  {job.title}: {job.reason or 'new'}" for job in view.downstream]
    return [*_shortened(after), *_shortened(before)]


def _shortened(lines: Sequence[str]) -> Sequence[str]:
    more = len(lines) - MOST_LISTED
    return [*lines[:MOST_LISTED], f"and {more} more"] if more > 0 else lines
