"""When a job's program began to run and when it stopped, according to its pods."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from muster.api.status import Failure
from muster.plan.draft import Draft
from muster.plan.modes.roster import Roster
from muster.plan.state.members import Member


class Run(NamedTuple):
    began: datetime
    ended: datetime | None = None
    failed: bool = False


def at_the_latest(time: datetime | None, now: datetime) -> datetime:
    """Kubernetes cuts its times down to whole seconds.

    If we see an event within its second, our own clock is nearer to the truth. So a restart that
    takes a fraction of a second is neither lost nor rounded up.
    """
    return min(time + timedelta(seconds=1), now) if time else now


def latest_run(
    draft: Draft, expected: Roster, failures: Sequence[Failure] = (), unconfirmed: bool = False
) -> Run | None:
    """The time for which enough of these replicas have run together, or None if they have not.

    `unconfirmed` says that kept pods have been told to start, and may not have done so yet.
    """
    job = draft.job
    working = {role.name for role in job.populated_roles if not role.traits.only_observes}
    needed = expected.only(working or job.roles)
    failure_of = {each.pod: each for each in failures}
    runs = {
        member: run
        for member in needed.members
        if not (unconfirmed and member.is_kept and not _reported_start(member))
        if (run := _run_of(member, failure_of.get(member.pod.metadata.name), draft.now))
    }
    busy = [run for member, run in runs.items() if not job.roles[member.role].idle]
    policy = job.policy.scheduling_policy
    enough = min(len(needed), (policy and policy.min_available) or len(needed))
    if not busy or (job.needs_everyone and len(runs) < enough):
        return None

    began = min(run.began for run in busy)
    if job.needs_everyone:
        began = max(began, sorted(run.began for run in runs.values())[enough - 1])
    ends = [(run.ended, run.failed) for run in busy if run.ended]
    if draft.status.ending == "Succeeded" and (successes := [e for e in ends if not e[1]]):
        return Run(began, *max(successes))  # Any replica that still runs has nothing left to do.
    crashes = [run.ended for run in runs.values() if run.ended and run.failed]
    if job.needs_everyone and len(runs) - len(crashes) < enough:
        return Run(began, min(crashes), failed=True)
    return Run(began, *max(ends)) if len(ends) == len(busy) else Run(began)


def _run_of(member: Member, failure: Failure | None, now: datetime) -> Run | None:
    """The latest run of a pod's main container, or under a supervisor, of its command."""
    if not member.pod.started:
        return None
    main, end = member.main, member.exit
    restart_is_due = main is not None and main.state.waiting is not None
    if main and restart_is_due:
        end = main.last_state.terminated
    state = end or (main.state.running if main else None)
    if (main and not state) or (end and end.could_not_start):
        return None

    start, exact = state.started_at if state else None, _reported_start(member)
    # A report from before the kubelet restarted the container says nothing about this run.
    is_of_this_run = exact is not None and not (member.restarts and start and exact < start)
    began = min(exact, now) if exact and is_of_this_run else at_the_latest(start, now)

    ends = [at_the_latest(failure.time, now)] if failure else []
    if end or member.pod.ended:
        ends.append(at_the_latest(end.finished_at if end else None, now))
        if is_of_this_run and (reported := member.reported_exit):
            ends.append(datetime.fromtimestamp(reported.time, UTC))
    failed = bool(failure or restart_is_due or (end and end.exit_code))
    return Run(began, min(ends, default=None), failed)


def _reported_start(member: Member) -> datetime | None:
    report = member.report
    if report is None or report.attempt != member.attempt or report.started_at is None:
        return None
    return datetime.fromtimestamp(report.started_at, UTC)
