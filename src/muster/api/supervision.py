"""What supervisors and the operator say to each other.

A running supervisor must keep working with every later operator. So a field may be added here, but
none may be removed or change its meaning. `muster.supervisor` writes the same JSON by hand.
"""

from datetime import UTC, datetime
from typing import Annotated, Literal

import msgspec

from muster.api.objects import View
from muster.api.progress_sample import Sample
from muster.api.stacks import StackReply

AUDIENCE = "muster.dev/supervisor"
"""The audience of the token with which a supervisor proves which pod it is in."""
KEYS_PATH = "/openid/v1/jwks"
"""Where the API server publishes the keys that such a token is checked with."""
UNHEARD = "has not reached the operator"
"""A job's message has these words while a supervisor's reports do not arrive."""
REPORT_PATH = "/v1/report"
LONGEST_REPORT = 64 * 1024
SHELL = "/bin/sh"
"""A script finds the image's Python, and starts the supervisor with it."""

_HEADER = "muster-supervisor: "

State = Literal["running", "stopping", "stopped"]
"""`stopped` means that no process of the attempt is alive, and that none will ever be started."""
Verb = Literal["run", "stop", "exit"]
"""`exit` means that the container should end as soon as no command is running."""

Attempt = Annotated[int, msgspec.Meta(ge=0, lt=10**9)]
UnixTime = Annotated[float, msgspec.Meta(ge=0, lt=2 * 10**11)]
ReportedLog = tuple[tuple[UnixTime, str], ...]
"""Runs of whole lines, each with the time at which it was written."""


class Exit(View, frozen=True):
    """How the command ended, in the terms in which a container runtime would say it."""

    code: Annotated[int, msgspec.Meta(ge=0, le=255)]
    time: UnixTime
    reason: Literal["Completed", "Error", "OOMKilled", "StartError"] = "Error"
    ordered: bool = False
    """True if the command was still running when the supervisor began to stop it."""
    message: str = ""
    """What the container's termination message would have been."""
    signalled: bool = False
    """True if the command had got the pod's own stop signal. Only a `Farewell` has such an exit."""
    log: ReportedLog | None = None
    """The end of this attempt's output. After an ordered exit, only if that has a traceback."""


class Quiet(View, frozen=True):
    """How long ago the last sign of life was. As a duration, it needs no common clock."""

    seconds: Annotated[float, msgspec.Meta(ge=0, lt=10**9)]
    counts_steps: bool = False
    """True if only a new step is a sign of life. Otherwise every byte of output is one."""
    never_matched: bool = False
    """True if `progressPattern` has matched no line since the command started."""


class Report(View, frozen=True):
    """A supervisor's whole state. Any report makes the earlier ones superfluous."""

    attempt: Attempt
    state: State
    started_at: UnixTime | None = None
    """This is None if the supervisor was told to stop an attempt that it had not started."""
    exit: Exit | None = None
    progress: Sample | None = None
    """This changes within a state, so the latest is kept apart from the report."""
    quiet: Quiet | None = None
    stacks: StackReply | None = None
    """These two answer the operator's questions, and are not kept with the report."""
    last: bool = False
    """The container is about to end, so the answer must come at once."""

    @property
    def position(self) -> tuple[int, int, bool]:
        """A supervisor's reports sort in the order in which it made them."""
        return self.attempt, ("running", "stopping", "stopped").index(self.state), bool(self.exit)


class Order(View, frozen=True, omit_defaults=True):
    """A supervisor never starts an attempt twice, nor one that it has been told to stop.

    So an order that is late or repeated does no harm.
    """

    attempt: Attempt
    verb: Verb
    peers: dict[str, str] = {}
    """Before it runs the command, the supervisor waits for these names to have these addresses."""
    after_failure: bool = False
    """The attempt has ended because a rank failed, so the others cannot save together."""
    stacks: str = ""
    """The id of a request for stacks. It may come with an order that the supervisor has already."""


class Farewell(View, frozen=True):
    """The first line of a termination message, where the container's own status would mislead."""

    report: Report | None = None
    unsupported: str = ""
    """Why the supervisor could not start. The command has then not been run."""


def read_termination_message(message: str) -> tuple[Farewell | None, str]:
    """Split a supervised container's termination message into our line and the rest."""
    line, _, rest = message.partition("\n")
    if not line.startswith(_HEADER):
        return None, message
    try:
        return msgspec.json.decode(line.removeprefix(_HEADER), type=Farewell), rest
    except (msgspec.MsgspecError, RecursionError):
        return None, message


def to_the_second(time: float) -> datetime:
    """Kubernetes has only whole seconds, and a supervised job's results must not differ."""
    return datetime.fromtimestamp(int(time), UTC)


def attempt_marker(attempt: int) -> bytes:
    """The line that a supervisor writes to the log before it starts the command again."""
    return f"muster: attempt {attempt} starts\n".encode()


def log_of_attempt(log: bytes, attempt: int) -> bytes:
    """Cut the end of a supervised container's log down to what one attempt wrote."""
    return log.rpartition(attempt_marker(attempt))[2].partition(attempt_marker(attempt + 1))[0]
