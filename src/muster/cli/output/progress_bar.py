"""The bar that shows how far the followed jobs have got, on a terminal's last line."""

from muster.api.progress import Progress
from muster.api.status import Status
from muster.cli.output.terminal import Labelled
from muster.client.jobs.lookup import Identity
from muster.client.views import progress as words

WIDTH = 20


class ProgressBar:
    def __init__(self, lines: Labelled) -> None:
        self._lines = lines
        self._jobs: dict[Identity, Progress] = {}

    def update(self, identity: Identity, status: Status) -> None:
        if status.progress and not status.ending:
            self._jobs[identity] = status.progress
        else:
            self._jobs.pop(identity, None)
        self._lines.set_footer(self._text())

    def _text(self) -> str:
        if len(self._jobs) != 1:
            jobs = self._jobs.items()
            return "   ".join(f"{job.name}: {words.position(each)}" for job, each in jobs)
        [(job, progress)] = self._jobs.items()
        return f"{job.name} {_bar(progress.percent)}{words.in_brief(progress)}"


def _bar(percent: int | None) -> str:
    if percent is None:
        return ""
    return f"[{'#' * (WIDTH * min(percent, 100) // 100):-<{WIDTH}}] "
