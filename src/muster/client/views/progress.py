"""`status.progress` in words."""

from muster.api.progress import Progress
from muster.client.views.text import short_duration


def steps(progress: Progress) -> str:
    """`4200/10000`"""
    if progress.step is None:
        return ""
    return f"{progress.step}/{progress.total}" if progress.total else str(progress.step)


def percent(progress: Progress) -> str:
    return "" if progress.percent is None else f"{progress.percent}%"


def eta(progress: Progress) -> str:
    return "" if progress.eta_seconds is None else short_duration(progress.eta_seconds)


def metrics(progress: Progress) -> list[str]:
    """The loss comes first, so that it is kept wherever the list is cut."""
    in_order = sorted(progress.metrics.items(), key=lambda each: (each[0] != "loss", each[0]))
    return [f"{name}={value}" for name, value in in_order]


def position(progress: Progress) -> str:
    """`step 4200/10000, 42%, 1h25m left`"""
    step, left = steps(progress), eta(progress)
    parts = step and f"step {step}", percent(progress), left and f"{left} left"
    return ", ".join(filter(None, parts))


def in_brief(progress: Progress) -> str:
    """`step 4200/10000, 42%, 1h25m left, loss=0.31`"""
    return ", ".join(filter(None, [position(progress), *metrics(progress)[:3]]))
