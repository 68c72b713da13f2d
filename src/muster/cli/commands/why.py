"""`muster why`."""

from typing import TYPE_CHECKING

from muster.cli.arguments.connection import DEFAULT, Connection
from muster.cli.arguments.jobs import Name
from muster.cli.output.terminal import printable

if TYPE_CHECKING:
    pass


def why(name: Name, /, *, connection: Connection = DEFAULT) -> None:
    """Say why a job is where it is, and what to try next.

    muster why bert
    muster why pytorchjob/bert -n research
    """
    from muster.cli.output import why_page
    from muster.client.jobs import lookup
    from muster.client.views import diagnosis
    from muster.kinds.scheduled.schedule import Schedule

    with connection.connect() as cluster:
        found = cluster.call(lookup.find, name)
        if isinstance(found.subject, Schedule):
            print(printable(why_page.of_schedule(found.subject)))
        else:
            print(printable(why_page.of_job(cluster.call(diagnosis.diagnose, found))))
