"""Collecting a job's stacks from its supervisors, in the background."""

import uuid
from collections.abc import Callable

from muster.api.stacks import Stacks
from muster.api.supervision import Report
from muster.controller.apply.background_reads import BackgroundReads
from muster.controller.cache.store import Cache
from muster.controller.clock import Clock
from muster.controller.reconciler import ObjectKey
from muster.controller.supervisors.questions import Questions
from muster.model.stacks.grouping import Grouping
from muster.plan.actions import ReadStacks

ANSWER_SECONDS = 8
"""A supervisor waits 2 s for a launcher, and as long again for its ranks."""


class StackReads(BackgroundReads[ReadStacks]):
    def __init__(
        self, questions: Questions, cache: Cache, now: Clock, enqueue: Callable[[ObjectKey], None]
    ) -> None:
        super().__init__(enqueue)
        self._questions = questions
        self._cache = cache
        self._now = now

    async def _read_into_cache(self, key: ObjectKey, action: ReadStacks) -> None:
        stacks = await self.read(action)
        self._cache.job_cache(key).stacks = stacks

    async def read(self, action: ReadStacks) -> Stacks:
        grouping, began = Grouping(), self._now().replace(microsecond=0)

        def add(uid: str, report: Report) -> None:
            processes = report.stacks.processes if report.stacks else None
            grouping.add(action.supervised[uid], processes or ())

        request = uuid.uuid4().hex
        for uid in await self._questions.ask(action.supervised, add, ANSWER_SECONDS, request):
            grouping.add_without_stack(action.supervised[uid], "Unreachable")
        for replica in action.unsupervised:
            grouping.add_without_stack(replica, "Unsupervised")
        groups, summary = grouping.finish(action.bystanders)
        return Stacks(action.request, began, action.attempt, summary, groups)
