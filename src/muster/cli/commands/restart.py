"""`muster restart`."""

from typing import TYPE_CHECKING

from muster.cli.arguments.connection import DEFAULT, Connection
from muster.cli.arguments.jobs import Name, Selector
from muster.cli.bulk_action import act_on_each

if TYPE_CHECKING:
    from muster.client.api import Job


def restart(
    *names: Name, selector: Selector = "", pods: bool = False, connection: Connection = DEFAULT
) -> int:
    """Restart a live job's replicas together, at no charge.

    Parameters
    ----------
    pods
        Give a supervised job new pods, instead of restarting its commands in place.
    """
    from muster.client.jobs import actions

    def act(job: "Job") -> str:
        job.restart(pods=pods)
        return "restarting"

    return act_on_each(connection, names, selector, actions.restart, act, schedules=False)
