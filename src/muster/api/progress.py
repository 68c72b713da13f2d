"""`status.progress`: how far a job's program has got, as its supervisor has reported it."""

from datetime import datetime
from typing import Annotated

from muster.api.fields import Fields, doc

LONGEST_PATTERN = 1024
MOST_METRICS = 16
MOST_POINTS = 200


class Progress(Fields):
    step: Annotated[int | None, doc("The latest step. A restart can take it back.")] = None
    total: Annotated[int | None, doc("How many steps there will be, if the program says.")] = None
    percent: Annotated[int | None, doc("How much of the work is done, rounded down.")] = None
    eta_seconds: Annotated[
        int | None, doc("How long the rest will take from `time`, at the recent rate.")
    ] = None
    metrics: Annotated[
        dict[str, str], doc(f"The latest value of each of at most {MOST_METRICS} metrics.")
    ] = {}
    time: Annotated[datetime | None, doc("When the program reported that step.")] = None
    history: Annotated[
        str,
        doc(
            f"At most {MOST_POINTS} points for charts, with spaces between them. Each has the "
            "seconds since the job was created, the step and the loss, with commas between them."
        ),
    ] = ""


class ProgressWarning(Fields):
    replica: Annotated[str, doc("The replica that reported it.")] = ""
    run: Annotated[str, doc("Which run of its command did. A later run ends the warning.")] = ""
    message: Annotated[str, doc("What the job's message says of it.")] = ""


class ProgressRecord(Fields):
    attempt: Annotated[int, doc("The attempt that status.progress comes from.")] = 0
    run: Annotated[str, doc("Which run of a command it comes from.")] = ""
    pace: Annotated[float | None, doc("The seconds that each recent step took.")] = None
    interrupted_step: Annotated[
        int | None, doc("The step before a restart, until it is known where the program resumed.")
    ] = None
    interrupted_total: Annotated[int | None, doc("The total before that restart.")] = None
    interrupted_pace: Annotated[float | None, doc("The pace before that restart.")] = None
