"""The arguments that choose a command's jobs: names, or a label selector."""

import os
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from muster.cli.arguments.connection import Connection
from muster.cli.arguments.parameters import NOT_BLANK
from muster.cli.errors import UsageError

if TYPE_CHECKING:
    from cyclopts.completion import CompletionContext

    from muster.client.api import Cluster, Job

COMPLETION_SECONDS = 2


def _complete(typed: "CompletionContext", kind: str = "") -> list[str]:
    """List the names to offer when the user presses Tab. Cyclopts hides any error."""
    import asyncio

    from muster.client.jobs import lookup

    connection = Connection(
        kubeconfig=os.path.expanduser(typed["--kubeconfig"].raw or ""),  # noqa: PTH111
        context=typed["--context"].raw,
        namespace=typed["--namespace"].raw or "",
    )
    with connection.connect() as cluster:
        return cluster.call(
            lambda client: asyncio.wait_for(lookup.names(client, kind), COMPLETION_SECONDS)
        )


Name = Annotated[
    str, Parameter(help="Write kind/NAME where two kinds have the name.", completer=_complete)
]
ScheduleName = Annotated[
    str, Parameter(help="The ScheduledJob.", completer=partial(_complete, kind="ScheduledJob"))
]
Labels = Annotated[str, Parameter(name=["--selector", "-l"], metavar="LABELS", show_default=False)]
Selector = Annotated[
    Labels, NOT_BLANK, Parameter(help="In place of names, all that have these labels.")
]


def chosen(
    cluster: "Cluster", names: Sequence[str], selector: str, *, schedules: bool
) -> list["Job"]:
    """Look up all the chosen jobs. `schedules` says whether a selector also matches schedules."""
    from muster.client.errors import NotFoundError

    if bool(names) == bool(selector):
        raise UsageError("give either names or -l SELECTOR")
    if names:
        return list(dict.fromkeys(map(cluster.job, names)))
    jobs = [each for each in cluster.jobs(selector) if schedules or each.identity.is_job]
    if not jobs:
        raise NotFoundError(f"no job in the namespace {cluster.namespace} matches {selector}")
    return jobs
