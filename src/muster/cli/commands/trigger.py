"""`muster trigger`."""

from muster.cli.arguments.connection import DEFAULT, Connection
from muster.cli.arguments.jobs import ScheduleName


def trigger(name: ScheduleName, /, *, connection: Connection = DEFAULT) -> None:
    """Run a ScheduledJob now, even if it is suspended, and print the run's name."""
    with connection.connect() as cluster:
        print(cluster.job(name if "/" in name else f"scheduledjob/{name}").trigger())
