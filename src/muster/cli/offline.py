"""The commands that need no cluster. Each imports what it needs, so that `--help` stays fast."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from io import TextIOWrapper
from itertools import chain, islice
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Parameter
from cyclopts.validators import Number

from muster.cli.parameters import NamespaceFlag
from muster.cli.terminal import UsageError, printable, warn

if TYPE_CHECKING:
    from muster.client.manifests import Manifest


def _not_an_option(_: object, given: str | Sequence[str]) -> None:
    for each in [given] if isinstance(given, str) else given:
        if each == "-f":
            raise UsageError("name the files without -f")
        if each.startswith("-") and each != "-":
            raise UsageError(f"{each} is not an option of this command; see --help")


# Without the first, `-` would be an unknown option.
File = Annotated[str, Parameter(allow_leading_hyphen=True, validator=_not_an_option)]
Output = Annotated[Literal["yaml", "json"], Parameter(name=["--output", "-o"])]


def validate(*files: File) -> None:
    """Check manifests without a cluster.

    Parameters
    ----------
    files
        YAML or JSON files, folders of them, or - for standard input.
    """
    from muster.client.manifests import read_manifests

    found = read_manifests(files)
    _warn(found)
    for manifest in found:
        foreign = "is not a job that Muster runs, and was not checked in full"
        verdict = "is valid" if manifest.kind or manifest.is_schedule else foreign
        print(printable(f"{manifest.where()}: {manifest.title} {verdict}"))


def render(
    *files: File,
    output: Output = "yaml",
    namespace: NamespaceFlag = "",
) -> None:
    """Print the pods, services and other objects that jobs would create.

    Parameters
    ----------
    files
        YAML or JSON files, folders of them, or - for standard input.
    output
        The format to print.
    namespace
        For jobs that name none.
    """
    from muster.client.manifests import read_manifests
    from muster.client.manifests.rendering import owned_objects

    found = read_manifests(files)
    _warn(found)
    objects = owned_objects(found, namespace)
    if not objects:
        warn("Muster would create nothing for these files")
    print_objects(objects, output)


def convert(file: File, /, *, output: Output = "yaml") -> None:
    """Print an old manifest as today's kubeflow.org/v1, or a Job or CronJob as Muster's own.

    Parameters
    ----------
    file
        A YAML or JSON file, or - for standard input. It is not changed.
    output
        The format to print.
    """
    from muster.client.manifests import read_manifests
    from muster.client.manifests.conversion import move_policy_fields

    found = read_manifests([file], converting=True)
    for manifest in found:
        move_policy_fields(manifest)
    _warn(found)
    print_objects([manifest.body for manifest in found], output)


def schedule(
    expression: str,
    /,
    *,
    time_zone: str = "UTC",
    start: Annotated[str, Parameter(name="--from")] = "",
    count: Annotated[int, Parameter(validator=Number(gte=0))] = 5,
) -> None:
    """Print the coming run times of a schedule.

    Parameters
    ----------
    expression
        Five cron fields in quotes, or a name such as @daily.
    time_zone
        Such as Europe/Berlin.
    start
        Print the times after this one, such as 2030-03-30T12:00. Default: now.
    count
        How many.
    """
    from muster.kinds.scheduled import cron

    with _blaming(f"--time-zone: {time_zone}"):
        zone = cron.time_zone(time_zone)
    with _blaming(f"the schedule {expression!r}"):
        parsed = cron.Cron.parse(expression, zone)
    try:
        since = datetime.fromisoformat(start) if start else datetime.now(zone)
        for time in islice(parsed.after(since.replace(tzinfo=since.tzinfo or zone)), count):
            print(time.astimezone(zone).isoformat().replace("+00:00", "Z"))
    except (ValueError, OverflowError):
        raise UsageError(f"--from: {start} is not a time such as 2030-03-30T12:00") from None


@contextmanager
def _blaming(subject: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise UsageError(f"{subject} {error}") from None


def _warn(found: Sequence["Manifest"]) -> None:
    from muster.client.manifests.graph import near_misses

    for manifest in found:
        if kind := manifest.successor:
            manifest.warn(("kind",), f"is Kubernetes' own; `muster convert` makes it a {kind.name}")
    for warning in chain(*(manifest.warnings for manifest in found), near_misses(found)):
        warn(warning)


def print_objects(objects: Sequence[dict[str, Any]], output: Output) -> None:
    from muster.client.manifests.printing import as_text

    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # What kubectl reads, whatever the locale.
    sys.stdout.write(as_text(objects, output))
