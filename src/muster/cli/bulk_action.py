"""Applying one action to every job that a command names or selects."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from muster.cli.arguments.connection import Connection
from muster.cli.arguments.jobs import chosen
from muster.cli.output.terminal import complain

if TYPE_CHECKING:
    from muster.client.api import Job
    from muster.client.jobs.actions import Action


def act_on_each(
    connection: Connection,
    names: Sequence[str],
    selector: str,
    action: "Action",
    act: Callable[["Job"], str],
    *,
    schedules: bool = True,
) -> int:
    """Check `action` on every job in a dry run, then `act` on each one and print the outcome.

    An error on one job does not stop the rest. With a selector, finished jobs are skipped silently.
    """
    from muster.client.errors import NotLiveError, with_remedy
    from muster.client.jobs.actions import check_all
    from muster.kube.errors import KubeError

    status, skipped = 0, 0
    with connection.connect() as cluster:
        jobs = chosen(cluster, names, selector, schedules=schedules)
        if len(jobs) > 1:
            cluster.call(check_all, action, [job.identity for job in jobs])
        for job in jobs:
            try:
                print(f"{job} {act(job)}")
            except KubeError as error:
                if selector and isinstance(error, NotLiveError):
                    skipped += 1
                else:
                    complain(with_remedy(error))
                    status = 1
    if skipped == len(jobs):
        complain(f"no live job matches {selector}")
    return status
