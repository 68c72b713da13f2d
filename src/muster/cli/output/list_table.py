"""The table of `muster list`."""

from collections.abc import Sequence
from datetime import UTC, datetime

from muster.cli.output.terminal import printable, span
from muster.client.jobs.lookup import Found
from muster.kinds.scheduled.schedule import Schedule

_HEADINGS = ("NAMESPACE", "NAME", "KIND", "STATE", "REASON", "READY", "RETRIES", "AGE", "MESSAGE")


class Table:
    """It prints its rows when it is made, and another for each change that it is told of."""

    def __init__(self, found: Sequence[Found], with_namespace: bool, wide: bool) -> None:
        self._columns = slice(0 if with_namespace else 1, None if wide else -1)
        self._shown = {each.metadata.uid: _cells(each) for each in found}
        rows = [_HEADINGS, *self._shown.values()]
        self._widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            self._print(row)

    def update(self, found: Found, gone: bool) -> None:
        before, row = self._shown.pop(found.metadata.uid, None), _cells(found)
        if gone:
            row = (*row[:3], "Deleted", *row[4:])
        else:
            self._shown[found.metadata.uid] = row
        if not before or _ageless(before)[self._columns] != _ageless(row)[self._columns]:
            self._widths = list(map(max, self._widths, map(len, row)))
            self._print(row)

    def _print(self, row: Sequence[str]) -> None:
        cells = [cell.ljust(width) for cell, width in zip(row, self._widths, strict=True)]
        print("   ".join(cells[self._columns]).rstrip(), flush=True)


def _ageless(row: Sequence[str]) -> Sequence[str]:
    return (*row[:-2], "", row[-1])


def _cells(found: Found) -> tuple[str, ...]:
    subject, metadata, now = found.subject, found.metadata, datetime.now(UTC)
    if isinstance(subject, Schedule):
        state, ready, retries = "Suspended" if subject.spec.suspend else "Scheduled", "-", "-"
    else:
        status = subject.status
        state = status.conditions[-1].type if status.conditions else "New"
        running = sum(counts.active for counts in status.replica_statuses.values())
        ready, retries = "-" if status.ending else f"{running}/{subject.width}", str(status.retries)
    age = span((now - (metadata.creation_timestamp or now)).total_seconds())
    names = metadata.namespace, metadata.name, found.resource.kind
    cells = *names, state, subject.status.reason or "-", ready, retries, age, subject.status.message
    return tuple(printable(" ".join(cell.split())) for cell in cells)
