"""The output of `run` and `submit --follow`: pods' lines, changes of state, and a summary."""

import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from muster.api.reasons import Reason
from muster.api.settings import Settings
from muster.api.status import Status
from muster.cli.output.local_shutdown import say
from muster.cli.output.progress_bar import ProgressBar
from muster.cli.output.terminal import (
    BAD,
    DIM,
    GOOD,
    Labelled,
    last_lines,
    painted,
    printable,
    warn,
)
from muster.client.jobs.lookup import Identity
from muster.client.logs.follower import ConnectionNotice, Printed, Result, StatusChanged, Update
from muster.client.manifests import Manifest
from muster.client.views.diagnosis import root_cause
from muster.client.views.progress import in_brief
from muster.client.views.text import without_preemption_detail
from muster.client.views.time_spent import in_words
from muster.client.views.waits import gist
from muster.model.job import Job
from muster.model.reading import read_manifest
from muster.model.time_spent import time_spent
from muster.plan.messages import describe

_ADVICE = {
    "Unschedulable": "this machine cannot hold all its pods at once: try --fit",
    "CreateContainerConfigError": "put what it needs in the same file, or name that file too",
    Reason.FAILED_CREATE: "put what it needs in the same file, or name that file too",
}
_CROWDED = "it does not fit beside the other jobs' pods: run it alone, or lower their requests"


class Report:
    def __init__(self, manifests: Sequence[Manifest], *, throwaway: bool) -> None:
        """`throwaway` is True if the cluster and its jobs end with the command."""
        self._throwaway = throwaway
        jobs = [read_manifest(each.kind, each.body, Settings()) for each in manifests if each.kind]
        self._several = len(jobs) > 1
        self._reasons: dict[Identity, tuple[str, str]] = {}
        self._retries: dict[Identity, int] = {}
        labels = (self._label(job.name, source) for job in jobs for source in _last_sources(job))
        self._lines = Labelled(max(map(len, labels), default=0))
        self._bar = ProgressBar(self._lines)
        for manifest in manifests:
            for warning in manifest.warnings:
                warn(warning)

    def note(self, text: str) -> None:
        self._lines.show("muster", printable(text), DIM)

    def notice(self, text: str) -> None:
        """Print a note that reaches the user even if standard output is closed."""
        try:
            self.note(text)
        except OSError:
            say(text)

    def aside(self, text: str) -> None:
        """Print a dimmed note, which most users can skip."""
        self._lines.show("muster", painted(printable(text), DIM), DIM)

    def update(self, update: Update) -> None:
        match update:
            case Printed(identity, (source, text)):
                self._lines.output(self._label(identity.name, source), text)
            case ConnectionNotice(message):
                self.note(message)
            case StatusChanged(identity, job):
                self._bar.update(identity, job.status)
                if not job.status.ending:
                    self._report_change(identity, job)

    def summary(self, results: Sequence[Result]) -> int:
        """Print each job's result, and return the command's exit status."""
        self._lines.set_footer("")
        print()
        for result in results:
            status, job = result.status, result.identity
            colour = GOOD if status.ending == "Succeeded" else BAD
            headline = painted(f"{job.resource.kind} {job.name} {_outcome(result)}", colour)
            message = printable(without_preemption_detail(status.message))
            print(f"{headline}{_duration(status)}: {message}")
            for line in self._details(result, results):
                print(f"  {line}")
        return 0 if all(result.status.ending == "Succeeded" for result in results) else 1

    def _report_change(self, identity: Identity, job: Job[Any]) -> None:
        title, status = f"{job.kind.name} {job.name}", job.status
        # A crash loop is reported through its retries instead.
        if status.reason != "CrashLoopBackOff" and gist(status) != self._reasons.get(identity):
            self._reasons[identity] = gist(status)
            self.note(f"{title} {status.reason}: {without_preemption_detail(status.message)}")
        if status.retries > self._retries.get(identity, 0):
            self.note(f"{title} {_retry(job)}")
            endless = job.policy.backoff_limit is None and not job.pool
            if endless and identity not in self._retries:
                end = "Ctrl-C" if self._throwaway else "it is deleted"
                self.note(f"{title} has no runPolicy.backoffLimit: it retries until {end}")
            self._retries[identity] = status.retries

    def _details(self, result: Result, results: Sequence[Result]) -> Iterator[str]:
        status = result.status
        if status.ending:
            cause = root_cause(status)
            if cause and cause.log_tail != cause.detail:  # The headline has the detail.
                yield from last_lines(cause.traceback or cause.log_tail)
            if status.progress:
                yield f"progress: {printable(in_brief(status.progress))}"
            if status.retries or status.disruptions:
                yield f"retries: {status.retries} charged, {status.disruptions} free"
            if spent := in_words(time_spent(status, datetime.now(UTC))):
                yield f"time: {'; '.join(spent)}"
            if result.still_running:
                outcome = ", and stopped with the cluster" if self._throwaway else ""
                yield f"still running{outcome}: {', '.join(result.still_running)}"
        elif status.reason in _ADVICE and not result.deleted:
            yield _CROWDED if _is_crowded_out(result, results) else _ADVICE[status.reason]

    def _label(self, job: str, source: str) -> str:
        return f"{job}-{source}" if self._several else source


def _last_sources(job: Job[Any]) -> Iterator[str]:
    """Yield the longest label of each role, which sets the width of the labels' column."""
    for role in job.populated_roles:
        count = job.width if job.goal.drains else role.count
        yield f"{role.name}-{count - 1}"


def _retry(job: Job[Any]) -> str:
    status, limit = job.status, job.policy.backoff_limit
    text = f"retry {status.retries}" + ("" if limit is None else f" of {limit}")
    # A restarting job's own message names the cause.
    if status.failures and status.reason != Reason.RESTARTING:
        text += f": {describe(status.failures[-1], job)}"
    return text


def _outcome(result: Result) -> str:
    if ending := result.status.ending:
        return "skipped" if result.status.reason == Reason.SKIPPED else ending.lower()
    return "was deleted" if result.deleted else "stuck"


def _is_crowded_out(result: Result, results: Sequence[Result]) -> bool:
    status = result.status
    short = re.search("Insufficient (cpu|memory)|Too many pods", status.message)
    others_running = any(other.still_running for other in results if other is not result)
    return status.reason == "Unschedulable" and bool(short) and others_running


def _duration(status: Status) -> str:
    if not (status.start_time and status.completion_time):
        return ""
    minutes, seconds = divmod(int((status.completion_time - status.start_time).total_seconds()), 60)
    return f" after {minutes} min {seconds} s" if minutes else f" after {seconds} s"
