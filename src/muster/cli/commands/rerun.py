"""`muster rerun`."""

from muster.cli.arguments.connection import DEFAULT, Connection
from muster.cli.arguments.jobs import Name, Selector, chosen


def rerun(*names: Name, selector: Selector = "", connection: Connection = DEFAULT) -> int:
    """Run a copy of a finished job. A failed one brings its chain, from the step that failed.

    muster rerun evaluate
    """
    with connection.connect() as cluster:
        for copy in cluster.rerun(*chosen(cluster, names, selector, schedules=False)):
            print(f"{copy} submitted")
    return 0
