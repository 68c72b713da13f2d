"""`muster nodes`."""

from datetime import UTC, datetime
from typing import Annotated, Literal

from cyclopts import Parameter

from muster.cli.arguments.connection import DEFAULT, Connection
from muster.cli.arguments.parameters import Switch
from muster.cli.output.manifests import print_objects
from muster.cli.output.terminal import printable, warn


def nodes(
    *,
    all_namespaces: Annotated[Switch, Parameter(alias="-A")] = False,
    output: Annotated[Literal["json"] | None, Parameter(alias="-o")] = None,
    connection: Connection = DEFAULT,
) -> None:
    """Rank nodes by the failures and disruptions that began on them.

    It reads only jobs, and changes nothing. A job's status keeps its first failure and its latest
    four, and a deleted job is not counted.

    muster nodes -A

    Parameters
    ----------
    all_namespaces
        From the jobs of every namespace that you may read.
    output
        Print the ranking with all its evidence.
    """
    from muster.cli.output.nodes_page import as_json, render

    with connection.connect() as cluster:
        ranking = cluster.nodes(all_namespaces=all_namespaces)
    for jobs in ranking.left_out:
        warn(f"left out, because you may not list them: {jobs}")
    if output:
        print_objects([as_json(ranking)], output)
    elif ranking.nodes:
        given = {"--kubeconfig": connection.kubeconfig, "--context": connection.context}
        flags = [f"{flag}={value}" for flag, value in given.items() if value]
        print(printable(render(ranking, datetime.now(UTC), flags)))
    else:
        print(f"No failure or disruption points to a node. Jobs read: {ranking.jobs_read}.")
