"""`muster suspend` and `muster resume`."""

from functools import partial
from typing import TYPE_CHECKING

from muster.cli.arguments.connection import DEFAULT, Connection
from muster.cli.arguments.jobs import Name, Selector
from muster.cli.bulk_action import act_on_each

if TYPE_CHECKING:
    from muster.client.api import Job


def suspend(*names: Name, selector: Selector = "", connection: Connection = DEFAULT) -> int:
    """End a job's pods at no charge, or hold a schedule's ticks, until it is resumed.

    muster suspend -l team=vision
    """
    from muster.client.jobs import actions

    def act(job: "Job") -> str:
        return "suspended" if job.suspend() else "is suspended already"

    return act_on_each(
        connection, names, selector, partial(actions.set_suspended, suspend=True), act
    )


def resume(*names: Name, selector: Selector = "", connection: Connection = DEFAULT) -> int:
    """Let a suspended job or schedule go on."""
    from muster.client.jobs import actions

    def act(job: "Job") -> str:
        return "resumed" if job.resume() else "was not suspended"

    return act_on_each(
        connection, names, selector, partial(actions.set_suspended, suspend=False), act
    )
