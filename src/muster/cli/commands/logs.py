"""`muster logs`."""

import sys
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from muster.cli.arguments.connection import DEFAULT, Connection
from muster.cli.arguments.jobs import Name
from muster.cli.arguments.parameters import Switch
from muster.cli.errors import UsageError
from muster.cli.output.terminal import Labelled, complain

if TYPE_CHECKING:
    from muster.client.api import Job

Count = Annotated[int | None, Parameter(validator=Number(gte=0))]


def logs(
    name: Name,
    /,
    *,
    follow: Annotated[Switch, Parameter(alias="-f")] = False,
    role: str | None = None,
    rank: Count = None,
    tail: Count = None,
    attempt: Count = None,
    connection: Connection = DEFAULT,
) -> None:
    """Print the output of a job's replicas, merged and labelled.

    muster logs bert -f --rank 0
    muster logs bert --attempt 0
    muster logs bert --attempt 0 --rank 2

    Parameters
    ----------
    follow
        Carry on, across restarts, until the job ends.
    role
        Only this role's.
    rank
        Only this replica's: its index in --role, or else counted from the leading role.
    tail
        Only so many of each container's last lines.
    attempt
        What was saved of the failure that ended this attempt, from 0. With --role or --rank, what
        has been kept of those replicas in it.
    """
    if attempt is not None and follow:
        raise UsageError("--attempt reads what has been kept, so it takes no -f")
    with connection.connect() as cluster:
        job = cluster.job(name)
        if follow:
            _follow(job, role, rank, tail)
            return
        if attempt is None:
            printed = _print_so_far(job, role, rank, tail)
        else:
            lines = job.logs(role=role, rank=rank, tail=tail, attempt=attempt)
            outputs = ((source, f"{text}\n") for source, text in lines)
            printed = _print(outputs, {line.source for line in lines})
        if not printed and job.status().ending:
            complain("there is no output: its pods printed nothing, or have been removed")
        elif not printed:
            complain(f"there is no output yet; `muster why {job.name}` may say why")


def _print_so_far(job: "Job", role: str | None, rank: int | None, tail: int | None) -> bool:
    from muster.client.logs.snapshot import download, merged_logs
    from muster.client.logs.sources import ReplicaFilter

    with merged_logs() as merged:
        job.cluster.call(download, job.read().job, ReplicaFilter(role, rank), tail, merged)
        return _print(merged, merged.sources)


def _print(outputs: Iterable[tuple[str, str]], sources: Collection[str]) -> bool:
    """Return whether there was anything to print."""
    render = Labelled(max(map(len, sources), default=0)).render
    sys.stdout.writelines(render(source, text) for source, text in outputs)
    sys.stdout.flush()
    return bool(sources)


def _follow(job: "Job", role: str | None, rank: int | None, tail: int | None) -> None:
    from muster.cli.output.progress_bar import ProgressBar
    from muster.client.logs.follower import (
        ConnectionNotice,
        LogOptions,
        Printed,
        StatusChanged,
        Update,
        follow,
    )
    from muster.client.logs.sources import ReplicaFilter
    from muster.client.views.waits import WaitNotices

    lines, waits, at_first = Labelled(), WaitNotices(complain), job.read().job
    attempt, bar = at_first.status.tracking.attempt, ProgressBar(lines)

    def show(update: Update) -> None:
        nonlocal attempt
        match update:
            case Printed(_, output):
                lines.output(*output)
            case ConnectionNotice(message):
                complain(message)
            case StatusChanged(identity, now):
                waits.update(identity, now.status)
                if now.status.tracking.attempt != attempt:
                    attempt = now.status.tracking.attempt
                    complain(f"attempt {attempt} begins")
                bar.update(identity, now.status)

    options = LogOptions(ReplicaFilter(role, rank).of(at_first), tail)
    [result] = job.cluster.call(follow, [job.identity], show, options)
    if result.deleted and not result.status.ending:
        complain(f"{job} was deleted before it finished")
    if result.still_running:
        complain(f"still running, and no longer followed: {', '.join(result.still_running)}")
