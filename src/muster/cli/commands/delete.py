"""`muster delete`."""

from typing import TYPE_CHECKING

from muster.cli.arguments.connection import DEFAULT, Connection
from muster.cli.arguments.jobs import Name, Selector
from muster.cli.bulk_action import act_on_each

if TYPE_CHECKING:
    from muster.client.api import Job


def delete(*names: Name, selector: Selector = "", connection: Connection = DEFAULT) -> int:
    """Delete jobs or schedules, with all that they own."""
    from muster.client.jobs import actions

    def act(job: "Job") -> str:
        job.delete()
        return "deleted"

    return act_on_each(connection, names, selector, actions.delete, act)
