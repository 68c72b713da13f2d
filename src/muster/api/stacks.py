"""Where a job's ranks stand: what each supervisor sends, and the groups that are made of that."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta

from muster.api.fields import MOST_REPLICAS, Fields
from muster.api.objects import View

LONGEST_REQUEST = 64
ASKED_KEY, STALL_KEY = "asked.json", "stall.json"
"""The job's ConfigMap has the answer to the latest request, and the stacks of the latest stall."""

ProcessState = Literal["Answered", "Stopped", "InKernel", "Silent"]
GroupState = Literal[ProcessState, "NoPython", "Unreachable", "Unsupervised", "Elsewhere"]
"""`Elsewhere` is for the ranks whose stacks were left out, because there were too many."""

_PRINTABLE = r"\A[ -~]*\Z"  # Python escapes any other character when it writes a stack.


class Frame(View, frozen=True):
    file: Annotated[str, Meta(max_length=200, pattern=_PRINTABLE)]
    line: Annotated[int, Meta(ge=0, lt=10**9)]
    function: Annotated[str, Meta(max_length=80, pattern=_PRINTABLE)]


class ProcessStack(View, frozen=True):
    """Those of a pod's ranks whose main threads have the same stack."""

    state: ProcessState = "Answered"
    count: Annotated[int, Meta(ge=1, le=MOST_REPLICAS)] = 1
    ranks: Annotated[
        tuple[Annotated[int, Meta(ge=0, lt=MOST_REPLICAS)], ...], Meta(max_length=256)
    ] = ()
    frames: Annotated[tuple[Frame, ...], Meta(max_length=100)] = ()
    """The innermost comes first."""


class StackReply(View, frozen=True):
    request: Annotated[str, Meta(max_length=LONGEST_REQUEST)]
    processes: Annotated[tuple[ProcessStack, ...], Meta(max_length=32)] | None = None
    """This is None while the supervisor is still collecting them."""


class StackGroup(Fields, omit_defaults=False):
    state: GroupState
    count: int
    """How many processes the group has. A pod that gave no stack counts as one."""
    replicas: dict[str, str]
    """Their pods' indexes by role, such as `0-3,7`."""
    ranks: str = ""
    """Their ranks in the same form, as far as their variables say."""
    location: Frame | None = None
    """The innermost frame of the program's own code, or else the innermost of all."""
    frames: tuple[Frame, ...] = ()
    """The innermost comes first."""
    waits: bool = False
    """True if they stand where a framework waits for other ranks."""
    stands_out: bool = False


class Stacks(Fields, omit_defaults=False):
    request: str
    """The value of the annotation that asked for them. It is empty for a stall."""
    time: datetime
    attempt: int
    summary: str
    groups: list[StackGroup]
    """A group that stands out comes first, and then the smallest."""
