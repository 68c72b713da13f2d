"""The commands that look at a cluster's jobs."""

import sys
from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter
from cyclopts.validators import Number

from muster.cli.choosing import Labels, Name, Selector, chosen
from muster.cli.connection import DEFAULT, Connection
from muster.cli.offline import print_objects
from muster.cli.parameters import Duration, Switch
from muster.cli.terminal import Labelled, UsageError, complain, printable

if TYPE_CHECKING:
    from muster.client.api import Job
    from muster.client.logs import Line

Count = Annotated[int | None, Parameter(validator=Number(gte=0))]


def list_jobs(
    *,
    all_namespaces: Annotated[Switch, Parameter(alias="-A")] = False,
    selector: Labels = "",
    watch: Annotated[Switch, Parameter(alias="-w")] = False,
    output: Annotated[Literal["wide", "name", "json", "yaml"] | None, Parameter(alias="-o")] = None,
    connection: Connection = DEFAULT,
) -> None:
    """Show the jobs and schedules of every kind in one table.

    muster list -A -l team=vision -o wide

    Parameters
    ----------
    all_namespaces
        Of every namespace.
    selector
        Only those with these labels.
    watch
        Then print a line for each change.
    output
        wide adds each one's message.
    """
    from muster.cli.table import Table
    from muster.client import finding, watching
    from muster.client.manifests.printing import as_list

    if watch and output in ("json", "yaml", "name"):
        raise UsageError(f"--watch prints a table, so it cannot have -o {output}")
    with connection.connect() as cluster:
        namespace = None if all_namespaces else cluster.namespace
        found = cluster.call(finding.select, namespace, selector)
        if output == "json" or output == "yaml":
            print_objects([as_list([each.body for each in found])], output)
        elif output == "name":
            sys.stdout.writelines(f"{each}\n" for each in found)
        elif not found and not watch:
            print(f"There are no jobs{f' in {namespace}' if namespace else ''}.", file=sys.stderr)
        else:
            table = Table(found, all_namespaces, wide=output == "wide")
            if watch:
                cluster.call(watching.changes, namespace, selector, table.update, complain)


def why(name: Name, /, *, connection: Connection = DEFAULT) -> None:
    """Say why a job is where it is, and what to try next.

    muster why bert
    muster why pytorchjob/bert -n research
    """
    from muster.cli import explaining
    from muster.client import diagnosis, finding
    from muster.kinds.scheduled.schedule import Schedule

    with connection.connect() as cluster:
        found = cluster.call(finding.find, name)
        if isinstance(found.subject, Schedule):
            print(printable(explaining.of_schedule(found.subject)))
        else:
            print(printable(explaining.of_job(cluster.call(diagnosis.diagnose, found))))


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
        What was saved of the failure that ended this attempt, from 0.
    """
    if attempt is not None and (follow or role or rank is not None):
        raise UsageError("--attempt reads one saved log, so it takes no -f, --role or --rank")
    with connection.connect() as cluster:
        job = cluster.job(name)
        if follow:
            _follow(job, role, rank, tail)
            return
        if attempt is None:
            printed = _print_so_far(job, role, rank, tail)
        else:
            lines = job.logs(tail=tail, attempt=attempt)
            printed = _print(lines, {line.source for line in lines})
        if not printed and job.status().ending:
            complain("there is no output: its pods printed nothing, or have been removed")
        elif not printed:
            complain(f"there is no output yet; `muster why {job.name}` may say why")


def _print_so_far(job: "Job", role: str | None, rank: int | None, tail: int | None) -> bool:
    from muster.client.logs import Choice, download, merged_logs

    with merged_logs() as merged:
        job.cluster.call(download, job.read().job, Choice(role, rank), tail, merged)
        return _print(merged, merged.sources)


def _print(lines: Iterable["Line"], sources: Collection[str]) -> bool:
    """Return whether there was anything to print."""
    show = Labelled(max(map(len, sources), default=0)).output
    for line in lines:
        show(*line)
    return bool(sources)


def _follow(job: "Job", role: str | None, rank: int | None, tail: int | None) -> None:
    from muster.client.following import Changed, Contact, Printed, Reading, Update, follow
    from muster.client.logs import Choice

    lines, at_first = Labelled(), job.read().job
    attempt = at_first.status.tracking.attempt

    def show(update: Update) -> None:
        nonlocal attempt
        match update:
            case Printed(_, line):
                lines.output(*line)
            case Contact(news):
                complain(news)
            case Changed(_, now) if now.status.tracking.attempt != attempt:
                attempt = now.status.tracking.attempt
                complain(f"attempt {attempt} begins")

    reading = Reading(Choice(role, rank).of(at_first), tail)
    [result] = job.cluster.call(follow, [job.identity], show, reading)
    if result.deleted and not result.status.ending:
        complain(f"{job} was deleted before it finished")
    if result.still_running:
        complain(f"still running, and no longer followed: {', '.join(result.still_running)}")


def wait(
    *names: Name,
    selector: Selector = "",
    timeout: Duration | None = None,
    connection: Connection = DEFAULT,
) -> int:
    """Wait for jobs to end. Exits 0 if all succeed, and otherwise 1.

    muster wait train evaluate --timeout 2h

    Parameters
    ----------
    timeout
        Give up after this long, such as 90s or 2h.
    """
    from muster.client import watching

    with connection.connect() as cluster:
        jobs = chosen(cluster, names, selector, schedules=False)
        outcomes = cluster.call(watching.endings, [job.identity for job in jobs], timeout, complain)
    for job, outcome in zip(jobs, outcomes, strict=True):
        if isinstance(outcome, Exception):
            complain(outcome)
        else:
            print(f"{job} {str(outcome.ending).lower()}: {printable(outcome.message)}")
    return 0 if all(getattr(each, "ending", None) == "Succeeded" for each in outcomes) else 1
