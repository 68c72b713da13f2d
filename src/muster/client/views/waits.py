"""Deciding when a command that waits for a job should say what that job is waiting for."""

import re
from collections.abc import Callable

from muster.api.reasons import Reason
from muster.api.status import Status
from muster.client.jobs.lookup import Identity
from muster.client.views.text import without_preemption_detail

SHARING = (Reason.QUEUED, Reason.WAITING_FOR_TURN, Reason.WAITING_FOR_CAPACITY)
"""A job with one of these reasons is in order, and waits because others use the cluster."""


def gist(status: Status) -> tuple[str, str]:
    """A job's reason is worth repeating when this changes.

    Kueue gives the cause of a wait only after the wait has begun. The amounts in its message change
    whenever another job starts or ends, so they are left out.
    """
    is_queued = status.reason == Reason.QUEUED
    return status.reason, re.sub(r"\b\d[\w.]*", "", status.message) if is_queued else ""


class WaitNotices:
    """Gives a notice each time that a job begins to wait for quota, a turn or nodes."""

    def __init__(self, on_notice: Callable[[str], None]) -> None:
        self._on_notice = on_notice
        self._said: dict[Identity, tuple[str, str]] = {}

    def update(self, job: Identity, status: Status) -> None:
        before, self._said[job] = self._said.get(job), gist(status)
        if status.reason in SHARING and before != self._said[job]:
            self._on_notice(f"{job} {status.reason}: {without_preemption_detail(status.message)}")
