"""`muster stacks`."""

from typing import Annotated, Literal

from cyclopts import Parameter

from muster.cli.arguments.connection import DEFAULT, Connection
from muster.cli.arguments.jobs import Name
from muster.cli.arguments.parameters import Switch
from muster.cli.output.terminal import printable


def stacks(
    name: Name,
    /,
    *,
    stall: Switch = False,
    output: Annotated[Literal["json", "yaml"] | None, Parameter(alias="-o")] = None,
    connection: Connection = DEFAULT,
) -> None:
    """Show where a supervised job's ranks stand, grouped by their Python stacks.

    muster stacks bert
    muster stacks bert --stall -o json

    Parameters
    ----------
    stall
        Show the stacks that were saved at the latest stall, as for a job that has ended.
    output
        Print the groups as data.
    """
    import msgspec

    from muster.cli.output.manifests import print_objects
    from muster.cli.output.stacks_page import render

    with connection.connect() as cluster:
        found = cluster.job(name).stacks(stall=stall)
    if output:
        print_objects([msgspec.json.decode(msgspec.json.encode(found))], output)
    else:
        print(printable(render(found)))
