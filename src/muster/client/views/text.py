"""Short forms of durations and status messages, for people to read."""

import re

_PREEMPTION_DETAIL = re.compile(r"\. (no new claims to deallocate, )?preemption: .*")


def without_preemption_detail(message: str) -> str:
    """A status's message, less what the scheduler adds about all else that it tried."""
    return _PREEMPTION_DETAIL.sub("", message)


def short_duration(seconds: float) -> str:
    """`45s`, `12m`, `3h5m`, `9d`"""
    minutes, hours = int(seconds // 60), int(seconds // 3600)
    if seconds < 120:
        return f"{max(int(seconds), 0)}s"
    if hours < 48:
        return f"{hours}h{minutes % 60}m" if hours else f"{minutes}m"
    return f"{hours // 24}d"
