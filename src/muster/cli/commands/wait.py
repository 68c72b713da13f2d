"""`muster wait`."""

from muster.cli.arguments.connection import DEFAULT, Connection
from muster.cli.arguments.jobs import Name, Selector, chosen
from muster.cli.arguments.parameters import Duration
from muster.cli.output.terminal import complain, printable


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
    from muster.client.jobs import watches
    from muster.client.views.waits import WaitNotices

    with connection.connect() as cluster:
        jobs = chosen(cluster, names, selector, schedules=False)
        identities, on_status = [job.identity for job in jobs], WaitNotices(complain).update
        outcomes = cluster.call(watches.wait_for_all, identities, timeout, complain, on_status)
    for job, outcome in zip(jobs, outcomes, strict=True):
        if isinstance(outcome, Exception):
            complain(outcome)
        else:
            print(f"{job} {str(outcome.ending).lower()}: {printable(outcome.message)}")
    return 0 if all(getattr(each, "ending", None) == "Succeeded" for each in outcomes) else 1
