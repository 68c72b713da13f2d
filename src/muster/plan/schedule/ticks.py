"""When a run starts. A tick is spent by the same write that records its run."""

from datetime import datetime, timedelta
from itertools import islice

from muster.api.pods import Pod
from muster.kinds.scheduled.cron import Cron
from muster.kinds.scheduled.schedule import triggered_run
from muster.kinds.scheduled.spec import Run
from muster.plan.messages import clip, some_of
from muster.plan.schedule import runs
from muster.plan.schedule.draft import Draft
from muster.plan.times import FOREVER_SECONDS

MOST_ACTIVE_RUNS = 256
MOST_COUNTED = 1000
TIME_TO_CREATE = timedelta(seconds=10)
SECOND = timedelta(seconds=1)


def answer_trigger(draft: Draft) -> None:
    asked, tracking = draft.schedule.trigger, draft.tracking
    if not asked or asked == tracking.trigger:
        return
    name = triggered_run(draft.schedule.metadata.name, asked)
    if not draft.schedule.status.reason:
        refusal = "it came with the manifest"  # Such as a copy of one that was triggered once.
    elif draft.jobs_of(name):
        refusal = f"the run {name} exists already"
    elif not (refusal := _objection(draft)) and not _start(draft, name, draft.stamp):
        return
    tracking.trigger, tracking.trigger_refusal = asked, clip(refusal)


def follow_clock(draft: Draft) -> None:
    status, tracking, cron = draft.status, draft.tracking, draft.schedule.cron
    written = f"{draft.spec.schedule} {draft.spec.time_zone}".strip()
    if tracking.schedule not in ("", written):
        _note_change(draft)
    tracking.schedule = written

    status.next_schedule_time = None
    if cron is None or draft.spec.suspend:
        return
    since = _spent_until(draft)
    status.next_schedule_time = next(cron.after(max(since, draft.now)), None)
    if status.next_schedule_time:
        draft.wake_at(status.next_schedule_time)
    if tick := cron.latest(since, draft.now):
        _take(draft, cron, since, tick)


def _spent_until(draft: Draft) -> datetime:
    began = draft.status.last_schedule_time or draft.schedule.metadata.creation_timestamp
    return max(filter(None, [began, draft.tracking.passed_over]), default=draft.stamp)


def _note_change(draft: Draft) -> None:
    """We cannot tell when it was made, and a time that was never scheduled must not run."""
    cron = draft.schedule.cron
    if cron and (past := cron.latest(_spent_until(draft), draft.now)):
        draft.tell("ScheduleChanged", f"the new schedule counts from now, so not {_shown(past)}")
    draft.tracking.passed_over = draft.stamp


def _take(draft: Draft, cron: Cron, since: datetime, tick: datetime) -> None:
    """Only the latest tick can run, however many have gone by."""
    tracking, deadline = draft.tracking, draft.spec.starting_deadline_seconds
    too_late = deadline is not None and (draft.stamp - tick).total_seconds() > deadline
    too_late = too_late and tracking.accepted != tick
    _pass_over(draft, cron, since, tick if too_late else tick - SECOND)
    if too_late:
        return
    runs.give_up_unmade(draft, before=tick)
    if objection := _objection(draft):
        if tracking.skipped != tick:
            tracking.skipped = tick
            draft.tell("TickSkipped", f"no run at {_shown(tick)}: {objection}", warning=True)
    elif _start(draft, draft.schedule.run_at(tick), tick):
        draft.status.last_schedule_time = tick
    elif draft.spec.concurrency_policy == "Replace":
        tracking.accepted = tick  # A run has died for it, however long that one's pods take.


def _pass_over(draft: Draft, cron: Cron, since: datetime, until: datetime) -> None:
    if cron.latest(since, until) is None:
        return
    draft.tracking.passed_over = until
    unreported = max(since, draft.tracking.skipped or since)
    if missed := list(islice(cron.between(unreported, until), MOST_COUNTED + 1)):
        count = len(missed) if len(missed) <= MOST_COUNTED else f"more than {MOST_COUNTED}"
        which = "the tick at" if count == 1 else f"{count} ticks from"
        draft.tell("TickMissed", f"missed {which} {_shown(missed[0])}", warning=True)


def _objection(draft: Draft) -> str:
    active = draft.active_runs()
    if draft.spec.concurrency_policy == "Forbid" and active:
        return f"{some_of(active)} is still active, and concurrencyPolicy is Forbid"
    if len(active) >= MOST_ACTIVE_RUNS:
        return f"{len(active)} runs are active, which is the limit"
    return draft.fault


def _start(draft: Draft, name: str, time: datetime) -> bool:
    draft.plan.confirm = True
    if draft.spec.concurrency_policy != "Allow" and (last := _make_way(draft, name)):
        draft.held_up("WaitingForPreviousRun", f"{name} starts when {some_of(last)} has gone")
        draft.wake_at(draft.now + SECOND)  # Nothing tells a schedule when a pod ends.
        return False
    deadline = None
    if (seconds := draft.spec.starting_deadline_seconds) is not None:
        last_moment = time + timedelta(seconds=min(seconds, FOREVER_SECONDS))
        deadline = max(last_moment, draft.stamp + TIME_TO_CREATE)
    draft.tracking.runs.append(Run(name, time, draft.schedule.layout(name), deadline))
    return True


def _make_way(draft: Draft, name: str) -> list[str]:
    """Cancel every active run. Returns what is still there of earlier ones."""
    if active := draft.active_runs():
        for run in draft.tracking.runs:
            runs.cancel(run, f"it was replaced by {name}")
        return active
    finished = {job.metadata.uid for job in draft.jobs if job.result != "Deleted"}

    def is_in_the_way(pod: Pod) -> bool:
        # A finished job may leave pods that will never end, such as parameter servers. Whether
        # it does shows once it has let them go.
        left = (owner := pod.metadata.controller) is not None and owner.uid in finished
        left = left and not pod.tracked
        alive = not pod.ended and not pod.force_deleted
        return alive and (pod.metadata.deleting or pod.stopping or not left)

    return [f"pod {pod.metadata.name}" for pod in draft.seen.pods if is_in_the_way(pod)]


def _shown(time: datetime) -> str:
    return f"{time:%Y-%m-%dT%H:%M:%SZ}"
