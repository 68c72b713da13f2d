"""`status.timeSpent`, and the record from which a reader brings it up to the present."""

from datetime import datetime
from typing import Annotated, Literal

from muster.api.fields import Fields, doc

Activity = Literal["Waiting", "Starting", "Running", "Recovering"]


class TimeSpent(Fields, omit_defaults=False):
    waiting_seconds: Annotated[
        float, doc("Time suspended, or waiting for a queue, other jobs, quota or nodes.")
    ] = 0.0
    starting_seconds: Annotated[float, doc("Time in which pods were created and started.")] = 0.0
    running_seconds: Annotated[float, doc("Time in which the job's program ran.")] = 0.0
    recovering_seconds: Annotated[
        float, doc("Time from a failure or a restart until the program ran again.")
    ] = 0.0
    redone_seconds: Annotated[
        float, doc("The part of runningSeconds that repeated steps after a restart.")
    ] = 0.0


class Timing(Fields):
    activity: Annotated[
        Activity | None, doc("Which kind of time is passing. Unset once the job has ended.")
    ] = None
    since: Annotated[
        datetime | None, doc("Since when it has been. status.timeSpent counts up to this time.")
    ] = None
    initial_wait_seconds: Annotated[
        float | None, doc("How long the job had waited when it first ran. Unset until then.")
    ] = None
