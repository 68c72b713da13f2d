"""Asking supervisors something, although only they can begin a request.

The operator ends a supervisor's long poll, and the supervisor reports again at once. Every report
says how long the command has been quiet. A request for stacks goes out with the poll's answer.
"""

import asyncio
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, field

from muster.api.supervision import Report

SECONDS_FOR_EACH_POD = 0.002


@dataclass(eq=False)
class _Question:
    stacks: str
    on_answer: Callable[[str, Report], None]
    unanswered: set[str]
    answered: asyncio.Event = field(default_factory=asyncio.Event)

    def is_answered_by(self, report: Report) -> bool:
        """Once its command has exited, a supervisor sends no stacks, however often it is asked."""
        reply = report.stacks
        has_stacks = reply and reply.request == self.stacks and reply.processes is not None
        return bool(has_stacks or report.exit or not self.stacks)


class Questions:
    def __init__(self, end_poll: Callable[[str], None]) -> None:
        self.end_poll = end_poll
        self._open: dict[str, list[_Question]] = {}

    async def ask(
        self,
        uids: Collection[str],
        on_answer: Callable[[str, Report], None],
        seconds: float,
        stacks: str = "",
    ) -> set[str]:
        """Pass on each pod's answer as it arrives, and return the pods that gave none in time.

        `stacks` is the id of a request for stacks. Without it, any new report is an answer.
        """
        question = _Question(stacks, on_answer, set(uids))
        for uid in set(uids):
            self._open.setdefault(uid, []).append(question)
            self.end_poll(uid)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds + SECONDS_FOR_EACH_POD * len(uids)):
                    if question.unanswered:
                        await question.answered.wait()
        finally:
            for uid in question.unanswered:
                self._close(uid, question)
        return question.unanswered

    def hear(self, uid: str, report: Report) -> None:
        for question in [each for each in self._open.get(uid, ()) if each.is_answered_by(report)]:
            self._close(uid, question)
            question.unanswered.remove(uid)
            if not question.unanswered:
                question.answered.set()
            question.on_answer(uid, report)

    def stacks_to_request(self, uid: str, report: Report) -> str:
        """The id of a request that this pod should be sent now, if there is one."""
        if report.stacks and report.stacks.processes is None:
            return ""  # It collects for one request at a time.
        return next((each.stacks for each in self._open.get(uid, ()) if each.stacks), "")

    def _close(self, uid: str, question: _Question) -> None:
        self._open[uid].remove(question)
        if not self._open[uid]:
            del self._open[uid]
