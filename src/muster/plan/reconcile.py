"""The whole life of a job, in the order in which one reconcile looks at it."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from muster.api.status import Status
from muster.model.job import Job
from muster.model.notices import notices
from muster.plan import restores, supervisors
from muster.plan.actions import Plan
from muster.plan.converge import converge
from muster.plan.draft import Draft
from muster.plan.failures import (
    avoided_nodes,
    deadlines,
    group_restart,
    in_place,
    lost_nodes,
    manual_restart,
    results,
    stalls,
    unsupervised,
)
from muster.plan.gates import concurrency, invalid_spec, run_after, suspension
from muster.plan.gates.capacity import line, placement, yielding
from muster.plan.kueue import eviction, integration, leftovers, queued_by, upkeep
from muster.plan.kueue_answers import UnansweredError
from muster.plan.log_questions import UnreadLogsError
from muster.plan.messages import clip
from muster.plan.objects import (
    cleanup,
    deletion,
    extra_objects,
    ownership,
    restored_jobs,
    saved_logs,
    saved_stacks,
    scaling,
)
from muster.plan.observed import Observed
from muster.plan.state.phase import Phase
from muster.plan.status import counts, explanation, progress, progress_warnings, startup, time_spent


def plan(job: Job[Any] | None, observed: Observed, now: datetime) -> Plan[Status]:
    decided = _plan(job, observed, now)
    if removals := leftovers.finalizer_removals(job, observed):
        return replace(decided, actions=(*decided.actions, *removals))
    return decided


def _plan(job: Job[Any] | None, observed: Observed, now: datetime) -> Plan[Status]:
    if job is None or not job.managed_here:
        return ownership.remove_all_finalizers(observed)
    if job.metadata.deleting:
        return deletion.let_pods_go(job, observed, now)
    if not job.status.conditions and (due := restores.status_is_due_by(job.metadata, now)):
        return Plan(wake_time=due)
    try:
        return _reconcile(Draft(job, observed, now))
    except UnansweredError as unanswered:
        return Plan(needs_kueue=unanswered.question)
    except UnreadLogsError as unread:
        return Plan(needs_logs=unread.questions)


def _reconcile(draft: Draft) -> Plan[Status]:
    if not draft.finished:
        _acknowledge(draft)
    if takeover := restored_jobs.take_over(draft):
        return takeover
    if draft.observed.killing_events is None and results.need_killing_events(draft):
        return Plan(needs_killing_events=True)
    queued_by.decide(draft)
    expected_at_first = None if draft.finished else draft.mode.expected()
    progress_source = progress.choose_source(draft)  # A restart would hide the last step.

    # 1. Record what has happened. The first step that ends the job decides how it ends.
    for step in (
        run_after.record_dependencies,
        # A resume starts a new attempt, so it comes before anything looks at the pods.
        suspension.resume_if_asked,
        concurrency.take_turn,
        # This comes before the results, because a smaller job has an easier goal.
        scaling.restart_if_resized,
        # A pod that the job was scaled down from must not be taken for a failure.
        scaling.mark_surplus_pods,
        # Nor must one that the job has given back.
        yielding.mark_withdrawn_pods,
        # Nor one in which the command has not run, because the supervisor did not start it.
        unsupervised.replace_pods_it_cannot_start_in,
        supervisors.drop_unfit_pods,
        in_place.ignore_reports_unless_possible,
        startup.record_started_pods,
        placement.record,
        # This comes before the results, so that a job that succeeds now has the warnings too.
        progress_warnings.record,
        # Results come before every time limit, so that a job that finished in time succeeds.
        results.record,
        stalls.detect,
        # This comes after the two steps that can end an attempt, so that a group whose pods have
        # all ended already can restart in this same reconcile.
        group_restart.restart_once_stopped,
        manual_restart.restart_once_stopped,
        manual_restart.restart_if_asked,
        # This comes again, for the pods that a restart in this reconcile has kept.
        supervisors.drop_unfit_pods,
        supervisors.confirm_start,
        # This comes after the restarts, which can make a job need quota that it has given back.
        eviction.stop_unless_admitted,
        avoided_nodes.allow_again,
        deadlines.enforce,
        # These come after every step that can end an attempt, and with it the wait for nodes.
        line.join_or_leave,
        yielding.yield_or_come_back,
        line.give_way_if_stuck,
        # This comes last, so that a bad edit never hides the result that a job has earned.
        invalid_spec.fail_if_never_run,
    ):
        if not draft.finished:
            step(draft)

    # 2. Stop the pods that should not run, and create whatever the gates let through.
    if not draft.finished:
        integration.hold_while_waiting(draft)
        if draft.job.policy.suspend and not draft.result_is_pending:
            suspension.suspend(draft)
        elif draft.phase is Phase.STOPPING:
            group_restart.stop_pods(draft)
        converge(draft)
    if draft.finished:
        cleanup.clean_up(draft)
    concurrency.give_turn_back(draft)
    upkeep.update_workload(draft)
    lost_nodes.force_delete_pods(draft)
    ownership.update_metadata(draft)
    draft.actions += extra_objects.disownments(draft)
    supervisors.give_orders(draft)
    saved_stacks.save(draft)
    saved_logs.save(draft)  # This comes after every step that deletes a pod or its finalizer.

    # 3. Describe the result in the status.
    counts.count_replicas(draft)
    if not draft.finished:
        startup.record_running(draft)
        explanation.explain(draft)
    progress.record(draft, progress_source)
    decided = draft.to_plan()
    if decided.status and expected_at_first is not None:  # This is never a reason for a write.
        time_spent.record(draft, expected_at_first)
    return decided


def _acknowledge(draft: Draft) -> None:
    if not draft.status.conditions:
        draft.tracking.default_policy = draft.job.settings.default_policy
        for notice in [] if draft.problems else notices(draft.job):
            draft.record_event(notice.reason, clip(notice.message), warning=True)
        if draft.job.policy.supervise and not draft.job.settings.supervisor_url:
            message = "the job runs unsupervised, because the operator has no --supervisor-url"
            draft.record_event("Unsupervised", message, warning=True)
    draft.state.create()
