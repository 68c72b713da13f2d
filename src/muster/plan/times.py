"""Adding a user's time limit to a time."""

from datetime import datetime, timedelta

# A limit may be any 64-bit number of seconds, but dates end in the year 9999.
FOREVER_SECONDS = 100 * 365 * 24 * 3600


def after(start: datetime, seconds: float) -> datetime:
    return start + timedelta(seconds=min(seconds, FOREVER_SECONDS))
