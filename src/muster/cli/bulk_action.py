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
    """Have the API server check `action` on every job, then `act` on each and print the outcome.

    A job that has finished keeps no other from its turn, and a selector passes over it.
    """
    from muster.client.errors import NotLiveError, with_remedy
    from muster.client.jobs.actions import check_all
    from muster.kube.errors import KubeError

    status, passed_over = 0, 0
    with connection.connect() as cluster:
        jobs = chosen(cluster, names, selector, schedules=schedules)
        if len(jobs) > 1:
            cluster.call(check_all, action, [job.identity for job in jobs])
        for job in jobs:
            try:
                print(f"{job} {act(job)}")
            except KubeError as error:
                if selector and isinstance(error, NotLiveError):
                    passed_over += 1
                else:
                    complain(with_remedy(error))
                    status = 1
    if passed_over == len(jobs):
        complain(f"no live job matches {selector}")
    return status
