"""Carrying out a plan's actions, stage by stage, after its status has been written."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import assert_never

from muster.api.objects import StoredJob
from muster.api.operator_events import REQUEST_REFUSED
from muster.controller.apply.handlers import Handlers
from muster.controller.apply.log_checks import LogChecks
from muster.controller.apply.saved_logs import MOST_LOGS
from muster.controller.apply.stack_reads import StackReads
from muster.controller.apply.stages import Stage, stage_of
from muster.controller.apply.turns import MOST_AT_ONCE, Turns, making_way
from muster.controller.cache.store import Cache
from muster.controller.clock import Clock
from muster.controller.reconciler import ObjectKey
from muster.controller.telemetry.metrics import Metrics
from muster.kube.client import Client
from muster.kube.errors import ApiError, KubeError
from muster.kube.events import Recorder
from muster.plan.actions import Action, AnyStatus, Create, Delete, Plan


@dataclass(frozen=True)
class Applier:
    client: Client
    cache: Cache
    recorder: Recorder
    metrics: Metrics
    now: Clock
    log_checks: LogChecks
    stack_reads: StackReads
    turns: Turns = field(default_factory=Turns)

    async def apply(self, key: ObjectKey, owner: StoredJob | None, plan: Plan[AnyStatus]) -> bool:
        """Record the plan's events and carry out its actions. `owner` is the job or schedule.

        Returns True if a create was refused, or has stopped being refused. That is new input for
        `plan`, so the caller should reconcile again at once. If several actions fail, the first
        error is raised.
        """
        shared = self.client, self.cache, self.recorder, self.metrics, self.now, self.log_checks
        handlers = Handlers(*shared, self.stack_reads, key, owner)
        for event in plan.events:
            handlers.record_event(event.reason, event.message, event.warning)
        before = self.cache.create_error(key)

        stages = defaultdict[Stage, list[Action]](list)
        for action in plan.actions:
            stages[stage_of(action)].append(action)
        errors = []
        for stage in sorted(stages):
            errors += await _run_stage(handlers, self.turns, stage, stages[stage])
        if refusal := next(filter(_is_refused_by_admission, errors), None):
            handlers.record_event(REQUEST_REFUSED, str(refusal), warning=True)
        if errors:
            raise errors[0]
        return before != self.cache.create_error(key)


def _is_refused_by_admission(error: KubeError) -> bool:
    """True for a refusal that will last until someone acts. One by RBAC has its own event."""
    if not isinstance(error, ApiError) or error.denied or error.is_outage:
        return False
    return error.code in (400, 403, 422, 500)  # A webhook that is down causes a 500.


async def _run_stage(
    handlers: Handlers, turns: Turns, stage: Stage, actions: list[Action]
) -> list[KubeError]:
    """Return the errors that let the later stages run, and raise any error that does not."""
    match stage:
        case Stage.CHANGE_OBJECTS:
            failures = await _in_parallel(handlers, turns, actions, stop_on_error=False)
            failures += await _delete_instead_of_stopping(handlers, turns)
            return [error for _, error in failures]
        case Stage.REMOVE_FINALIZERS | Stage.FOLLOW_UP:
            failures = await _in_parallel(handlers, turns, actions, stop_on_error=False)
            return [error for _, error in failures]
        case Stage.CREATE_OBJECTS:
            return await _with_slow_start(handlers, turns, actions)
        case Stage.SAVE_LOGS:  # A job's logs share one ConfigMap.
            await _in_order(handlers, actions)
            return []
        # A run's jobs depend on each other.
        case Stage.REMOVE_RUN_JOB_FINALIZERS | Stage.DELETE_RUN_JOBS:
            async with making_way(len(actions)):
                await _in_order(handlers, actions)
            return []
        case Stage.CREATE_RUN_JOBS:
            async with making_way(len(actions)):
                await _until_refused(handlers, actions)
            return []
        case _:
            assert_never(stage)


async def _delete_instead_of_stopping(
    handlers: Handlers, turns: Turns
) -> list[tuple[Action, KubeError]]:
    if not (stops := handlers.refused_stops):
        return []
    saves: list[Action] = [stop.before_deleting for stop in stops if stop.before_deleting]
    await _in_order(handlers, saves[:MOST_LOGS])
    deletes: list[Action] = [Delete("Pod", stop.target) for stop in stops]
    return await _in_parallel(handlers, turns, deletes, stop_on_error=False)


async def _with_slow_start(
    handlers: Handlers, turns: Turns, creates: list[Action]
) -> list[KubeError]:
    """Create a few objects first, so that a bad template costs a few requests, not a thousand."""
    for batch in filter(None, (creates[:1], creates[1:3], creates[3:])):
        if failures := await _in_parallel(handlers, turns, batch, stop_on_error=True):
            action, error = failures[0]
            if isinstance(error, ApiError):
                if not error.conflict:
                    handlers.record_create_error(action, error)
                    return []
                # A cache that lacks one of the job's objects probably lacks the others too. The
                # next reconcile reads them all, so that it does not judge a rank without its peers.
                handlers.mark_unverified(each.ref for each in creates if isinstance(each, Create))
            return [error for _, error in failures]
    return []


async def _in_order(handlers: Handlers, actions: list[Action]) -> None:
    for action in actions:
        await handlers.handle(action)


async def _until_refused(handlers: Handlers, creates: list[Action]) -> None:
    for action in creates:
        try:
            await handlers.handle(action)
        except ApiError as error:
            handlers.record_create_error(action, error)
            return


async def _in_parallel(
    handlers: Handlers, turns: Turns, actions: Sequence[Action], stop_on_error: bool
) -> list[tuple[Action, KubeError]]:
    """Start the actions in order, several at a time, and wait for every one that was started."""
    waiting, failures = iter(enumerate(actions)), dict[int, KubeError]()

    async def work() -> None:
        for position, action in waiting:
            async with turns.take(len(actions)):
                if failures and stop_on_error:
                    return
                try:
                    await handlers.handle(action)
                except KubeError as error:
                    # The traceback would keep the request's body alive.
                    failures[position] = error.with_traceback(None)

    async with making_way(len(actions)):
        senders = (work() for _ in actions[:MOST_AT_ONCE])
        for bug in filter(None, await asyncio.gather(*senders, return_exceptions=True)):
            raise bug
    return [(actions[position], failures[position]) for position in sorted(failures)]
