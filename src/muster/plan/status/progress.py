"""`status.progress`: which replica speaks for the job, its ETA, and the work that was redone."""

from datetime import datetime
from typing import Any, NamedTuple

from muster.api.progress import Progress, ProgressRecord
from muster.api.progress_sample import Sample
from muster.api.supervision import to_the_second
from muster.model import progress_history
from muster.model.job import Job
from muster.plan.draft import Draft
from muster.plan.state.members import Member
from muster.plan.state.phase import Phase
from muster.plan.state.progress_samples import samples_of

LONGEST_ETA_SECONDS = 10**9


class Source(NamedTuple):
    member: Member
    sample: Sample


def choose_source(draft: Draft) -> Source | None:
    """The leading replica speaks for the job, or else the lowest-numbered one that reports."""
    job = draft.job
    if draft.finished or not _can_have_progress(job):
        return None
    sources = (
        Source(member, sample)
        for member, sample in samples_of(draft.observed, draft.members)
        if member.wanted and sample.shows_progress
        if not job.roles[member.role].traits.only_observes
    )

    def precedence(source: Source) -> tuple[object, ...]:
        member, has_no_position = source.member, _position(source.sample) is None
        return -member.attempt, has_no_position, member.role != job.lead, member.index

    return min(sources, key=precedence, default=None)


def _can_have_progress(job: Job[Any]) -> bool:
    """A pool's pods each do work of their own, so the steps of one say nothing of the job."""
    return bool(job.policy.supervise) and not (job.pool and job.size > 1)


def record(draft: Draft, source: Source | None) -> None:
    """Call this last. Unless it is the job's turn, progress only goes along with another change."""
    if not draft.finished and _can_have_progress(draft.job):
        draft.progress_from = source.member.pod.metadata.uid if source else ""
    if source and (draft.observed.progress.is_due or draft.is_worth_writing()):
        _update(draft, source.sample)
    progress = draft.status.progress
    if progress and (draft.finished or draft.phase is Phase.SUSPENDED):
        progress.eta_seconds = None


def _update(draft: Draft, sample: Sample) -> None:
    before, past = draft.status.progress or Progress(), draft.tracking.progress or ProgressRecord()
    time, position = to_the_second(sample.time), _position(sample)
    if position is None and before.percent is not None:
        return  # A program that resumes may report metrics before its first step.
    if sample.run_name != past.run and before.time:
        is_older = sample.attempt == past.attempt and time < before.time
        if is_older or sample.attempt < past.attempt:
            return
        has_restarted = sample.attempt > past.attempt or sample.run >= before.time.timestamp()
        if has_restarted and past.interrupted_step is None:
            past.interrupted_step, past.interrupted_pace = before.step, past.pace
            past.interrupted_total = before.total
    past.attempt, past.run, past.pace = sample.attempt, sample.run_name, sample.pace or past.pace
    _count_redone_work(draft, past, sample)

    progress = Progress(sample.step, sample.total, metrics=dict(sample.metrics), time=time)
    if position is not None and (end := 100 if sample.step is None else sample.total):
        progress.percent = min(100 * position // end, 100)
        if past.pace and past.pace > 0:
            seconds = max(end - position, 0) * past.pace
            progress.eta_seconds = round(min(seconds, LONGEST_ETA_SECONDS))
    is_new = (time, sample.step) != (before.time, before.step)
    progress.history = _extended(draft, before.history, sample, time) if is_new else before.history
    draft.status.progress, draft.tracking.progress = progress, past


def _position(sample: Sample) -> int | None:
    return sample.percent if sample.step is None else sample.step


def _count_redone_work(draft: Draft, past: ProgressRecord, sample: Sample) -> None:
    """The steps between the checkpoint and the interruption took this long the first time."""
    if past.interrupted_step is None or sample.origin is None:
        return
    steps, pace = past.interrupted_step - sample.origin, past.interrupted_pace or sample.pace or 0
    if past.interrupted_total and sample.total:
        # A program that loops over `range(checkpoint, end)` counts from 0 over a smaller total.
        steps -= max(past.interrupted_total - sample.total, 0)
    past.interrupted_step = past.interrupted_total = past.interrupted_pace = None
    if (spent := draft.status.time_spent) and steps > 0 and pace > 0:
        age = _seconds_since_creation(draft, draft.now)
        spent.redone_seconds = round(min(spent.redone_seconds + steps * pace, age), 1)


def _extended(draft: Draft, history: str, sample: Sample, time: datetime) -> str:
    if sample.step is None:
        return history
    seconds = _seconds_since_creation(draft, time)
    return progress_history.extended(history, seconds, sample.step, sample.metrics.get("loss", ""))


def _seconds_since_creation(draft: Draft, time: datetime) -> int:
    return max(int((time - (draft.job.metadata.creation_timestamp or time)).total_seconds()), 0)
