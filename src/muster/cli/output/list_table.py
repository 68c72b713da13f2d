"""Rendering the table of `muster list`."""

import sys
from collections import defaultdict
from collections.abc import Mapping, Sequence

from muster.api.progress import Progress
from muster.api.reasons import Reason
from muster.cli.output.terminal import printable
from muster.client.views import progress as words
from muster.client.views.rows import Row
from muster.client.views.text import short_duration
from muster.plan.messages import some_of

_ALWAYS = ("NAME", "KIND", "STATE", "REASON", "READY", "RETRIES", "AGE")
_PROGRESS = ("STEP", "DONE", "ETA", "METRICS")
MOST_WAITS = 5
MOST_METRICS = 2


class Table:
    """A table that prints its rows when it is created, and one more for each later change."""

    def __init__(
        self, rows: Sequence[Row], *, with_namespace: bool, with_queue: bool, wide: bool
    ) -> None:
        # These come after the columns that are always there, so that those keep their positions.
        self._headings = [
            *["NAMESPACE"] * with_namespace,
            *_ALWAYS,
            *["QUEUE"] * with_queue,
            *_PROGRESS * any(row.progress for row in rows),
            *["MESSAGE"] * wide,
        ]
        self._wide = wide
        self._shown = {row.uid: self._cells(row) for row in rows}
        lines = [{each: each for each in self._headings}, *self._shown.values()]
        self._widths = {each: max(len(line[each]) for line in lines) for each in self._headings}
        for cells in lines:
            self._print(cells)

    def update(self, row: Row, deleted: bool) -> None:
        """Print the row again if a visible column other than its age has changed."""
        if row.progress and "STEP" not in self._headings:
            self._add_progress_columns()
        before, cells = self._shown.pop(row.uid, None), self._cells(row)
        if not deleted:
            self._shown[row.uid] = cells
        if not before or before | {"AGE": cells["AGE"]} != cells:
            self._widths = {each: max(self._widths[each], len(cells[each])) for each in cells}
            self._print(cells)

    def _add_progress_columns(self) -> None:
        place = len(self._headings) - self._wide
        self._headings[place:place] = _PROGRESS
        self._widths |= {each: len(each) for each in _PROGRESS}
        empty = dict.fromkeys(_PROGRESS, "-")
        self._shown = {uid: cells | empty for uid, cells in self._shown.items()}
        self._print({each: each for each in self._headings})

    def _print(self, cells: Mapping[str, str]) -> None:
        padded = (cell.ljust(self._widths[heading]) for heading, cell in cells.items())
        print("   ".join(padded).rstrip(), flush=True)

    def _cells(self, row: Row) -> dict[str, str]:
        progress = row.progress or Progress()
        metrics = words.metrics(progress)[: None if self._wide else MOST_METRICS]
        cells = {
            "NAMESPACE": row.namespace,
            "NAME": row.name,
            "KIND": row.kind,
            "STATE": row.state,
            "REASON": row.reason or "-",
            "READY": f"{row.ready.ready}/{row.ready.wanted}" if row.ready else "-",
            "RETRIES": "-" if row.retries is None else str(row.retries),
            "AGE": short_duration(row.age_seconds),
            "QUEUE": row.queue or "-",
            "STEP": words.steps(progress) or "-",
            "DONE": words.percent(progress) or "-",
            "ETA": words.eta(progress) or "-",
            "METRICS": ",".join(metrics) or "-",
            "MESSAGE": row.message,
        }
        return {each: _one_line(cells[each]) for each in self._headings}


def print_queue_waits(rows: Sequence[Row]) -> None:
    """Give Kueue's reasons on standard error, for a table that has no MESSAGE column."""
    names = defaultdict(list)
    for row in rows:
        if row.reason == Reason.QUEUED:
            names[row.message].append(row.name)
    for message, jobs in list(names.items())[:MOST_WAITS]:
        print(_one_line(f"{some_of(jobs)}: {message}"), file=sys.stderr)
    if len(names) > MOST_WAITS:
        print("`muster list -o wide` says why the other queued jobs wait.", file=sys.stderr)


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))
