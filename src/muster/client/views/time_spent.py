"""Where a job's time went, in the words that `muster why` and the summary of a run use."""

from muster.client.views.text import short_duration
from muster.model.time_spent import TimeBreakdown

SHORTEST_SHOWN = 0.05


def in_words(spent: TimeBreakdown | None) -> list[str]:
    """The parts of the job's time, and then its goodput if it has run."""
    return list(filter(None, [_parts(spent), _goodput(spent)])) if spent else []


def _parts(spent: TimeBreakdown) -> str:
    """`waiting 5m, starting 42s, running 2h0m (2m of it redone), recovering 0.4s`"""
    redone = spent.redone_seconds
    of_which = f" ({_duration(redone)} of it redone)" if redone >= SHORTEST_SHOWN else ""
    shown = (
        ("waiting", spent.waiting_seconds, ""),
        ("starting", spent.starting_seconds, ""),
        ("running", spent.running_seconds, of_which),
        ("recovering", spent.recovering_seconds, ""),
    )
    words = (f"{name} {_duration(n)}{more}" for name, n, more in shown if n >= SHORTEST_SHOWN)
    return ", ".join(words)


def _goodput(spent: TimeBreakdown) -> str:
    if spent.goodput is None:
        return ""
    # A job that has lost any time worth showing is not rounded up to 100%.
    lost = spent.seconds_since_first_start - spent.productive_seconds
    return f"goodput {min(spent.goodput, 0.999 if lost >= SHORTEST_SHOWN else 1):.1%}"


def _duration(seconds: float) -> str:
    return f"{seconds:.1f}s" if seconds < 10 else short_duration(seconds)
