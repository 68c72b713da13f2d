"""What a supervisor reports of its command's progress. Every part of it is bounded."""

from typing import Annotated, Literal

from msgspec import Meta

from muster.api.objects import View
from muster.api.progress import MOST_METRICS

Step = Annotated[int, Meta(ge=0, le=10**15)]
Time = Annotated[float, Meta(ge=0, lt=2 * 10**11)]
Name = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9_./-]{1,40}\Z")]
Value = Annotated[str, Meta(pattern=r"\A[ -~]{0,24}\Z")]


class Divergence(View, frozen=True, omit_defaults=True):
    """The first of the reports in a row in which the loss was NaN or infinite."""

    time: Time
    loss: Value
    step: Step | None = None


class Sample(View, frozen=True, omit_defaults=True):
    attempt: Annotated[int, Meta(ge=0, lt=10**9)]
    run: Time
    """When the command started, which tells its runs apart."""
    count: Step = 0
    """How many reports of that run the supervisor has read."""
    time: Time = 0
    step: Step | None = None
    total: Step | None = None
    percent: Annotated[int, Meta(ge=0, le=100)] | None = None
    """This is set only for a program that reports no steps."""
    metrics: Annotated[dict[Name, Value], Meta(max_length=MOST_METRICS)] = {}
    pace: Annotated[float, Meta(ge=0, le=10**9)] | None = None
    """The seconds that each recent step took, or each recent percent."""
    origin: Step | None = None
    """The step from which this run began: its first, less the steps between two reports."""
    divergence: Divergence | None = None
    problem: Literal["TooSlow", "Invalid"] | None = None
    """Why the supervisor has given `progressPattern` up."""

    @property
    def shows_progress(self) -> bool:
        return self.step is not None or self.percent is not None or bool(self.metrics)

    @property
    def run_name(self) -> str:
        return f"{self.attempt}/{self.run:.3f}"

    @property
    def warnings(self) -> tuple[object, ...] | None:
        """This differs between two samples if one has a warning that the other lacks."""
        return (
            (self.run, self.divergence, self.problem) if self.divergence or self.problem else None
        )

    def follows(self, other: "Sample | None") -> bool:
        """Reports may arrive twice, or out of order."""
        return other is None or self._order > other._order

    @property
    def _order(self) -> tuple[int, float, int, bool]:
        return self.attempt, self.run, self.count, self.problem is not None
