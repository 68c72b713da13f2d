"""The whole life of a job, in the order in which one pass looks at it."""

from datetime import datetime
from typing import Any

from muster.model.job import Job
from muster.plan import converge
from muster.plan.actions import Plan
from muster.plan.draft import Draft
from muster.plan.failures import (
    deadlines,
    group_restart,
    history,
    lost_nodes,
    manual_restart,
    results,
    stalls,
)
from muster.plan.gates import run_after, suspension
from muster.plan.objects import cleanup, ownership
from muster.plan.observed import Observed
from muster.plan.state import transitions
from muster.plan.status import counts, explanation


def plan(job: Job[Any] | None, observed: Observed, now: datetime) -> Plan:
    if job is None or job.metadata.deleting or not job.managed_here:
        return ownership.let_go(observed)
    draft = Draft(job, observed, now)
    if observed.killing_events is None and results.depend_on_killing_events(draft):
        return Plan(needs_killing_events=True)

    # What has happened. The first verdict stands.
    for judge in (
        transitions.acknowledge,
        run_after.judge,
        suspension.resume_if_asked,
        converge.dismiss_surplus,
        converge.note_progress,
        results.record,
        stalls.detect,
        group_restart.judge_ending_attempt,
        manual_restart.restart_if_asked,
        deadlines.enforce,
        transitions.refuse_if_invalid,
    ):
        if not draft.finished:
            judge(draft)

    # What should exist now.
    if not draft.finished:
        if job.policy.suspend:
            suspension.suspend(draft)
        elif draft.tracking.ended_by:
            group_restart.end_pods(draft)
        elif not draft.waiting:
            converge.converge(draft)
    if draft.finished:
        cleanup.clean_up(draft)
    lost_nodes.write_off_pods(draft)
    ownership.keep_hold(draft)
    history.save_logs(draft)

    # What to say about it.
    counts.count_replicas(draft)
    if not draft.finished:
        explanation.explain(draft)
    return draft.to_plan()
