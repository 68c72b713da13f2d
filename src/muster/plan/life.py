"""The whole life of a job, in the order in which one pass looks at it."""

from datetime import datetime
from typing import Any

from muster.kinds.job import Job
from muster.plan import (
    cleanup,
    conditions,
    deadlines,
    evidence,
    explanation,
    group,
    nodes,
    ownership,
    restarts,
    results,
    run_after,
    staffing,
    stalls,
    suspension,
    tally,
)
from muster.plan.actions import Plan
from muster.plan.draft import Draft
from muster.plan.seen import Seen


def plan(job: Job[Any] | None, seen: Seen, now: datetime) -> Plan:
    if job is None or job.metadata.deleting or not job.managed_here:
        return ownership.let_go(seen)
    draft = Draft(job, seen, now)
    if seen.killing_events is None and results.depend_on_killing_events(draft):
        return Plan(needs_killing_events=True)

    # What has happened. The first verdict stands.
    for judge in (
        conditions.acknowledge,
        run_after.judge,
        suspension.resume_if_asked,
        staffing.dismiss_surplus,
        staffing.note_progress,
        results.record,
        stalls.detect,
        group.judge_ending_attempt,
        restarts.restart_if_asked,
        deadlines.enforce,
        conditions.refuse_if_invalid,
    ):
        if not draft.finished:
            judge(draft)

    # What should exist now.
    if not draft.finished:
        if job.policy.suspend:
            suspension.suspend(draft)
        elif draft.tracking.ended_by:
            group.end_pods(draft)
        elif not draft.waiting:
            staffing.converge(draft)
    if draft.finished:
        cleanup.clean_up(draft)
    nodes.write_off_pods(draft)
    ownership.keep_hold(draft)
    evidence.save_logs(draft)

    # What to say about it.
    tally.count_replicas(draft)
    if not draft.finished:
        explanation.explain(draft)
    return draft.to_plan()
