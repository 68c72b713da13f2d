"""The times of a schedule: a CronJob's expressions, with Debian cron's daylight saving."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from typing import Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from cronsim import CronSim, CronSimError

from muster.api.problems import did_you_mean

NAMED = {
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@hourly": "0 * * * *",
}
# These two zones exist, but would mean whatever the operator's machine is set to.
_THIS_MACHINES = ("localtime", "posixrules")
_ANY_TIME = datetime(2000, 1, 1, tzinfo=UTC)


def time_zone(name: str) -> tzinfo:
    """Raises `ValueError` with the rest of a sentence about the name."""
    if name in ("", "UTC"):
        return UTC
    if name.lower() not in _THIS_MACHINES:
        with suppress(ZoneInfoNotFoundError, ValueError, OSError):
            return ZoneInfo(name)
    hint = did_you_mean(name, _zone_names()) or ", such as Europe/Berlin"
    raise ValueError(f"is not a time zone{hint}")


@cache
def _zone_names() -> set[str]:
    return available_timezones() - set(_THIS_MACHINES)


@dataclass(frozen=True)
class Cron:
    fields: str
    zone: tzinfo

    @classmethod
    def parse(cls, expression: str, zone: tzinfo = UTC) -> Self:
        """Raises `ValueError` with the rest of a sentence about the expression."""
        if "TZ=" in expression:
            raise ValueError("cannot name a time zone; set timeZone")
        fields = NAMED.get(expression.strip(), expression).replace("?", "*").split()
        if len(fields) != 5:
            raise ValueError(
                "must be five fields (minute, hour, day of month, month, day of week), "
                f"or one of {', '.join(NAMED)}"
            )
        if re.search(r"#|(?<![a-z])l", " ".join(fields), re.IGNORECASE):
            raise ValueError("has L or #, which a CronJob's schedule cannot")
        # To a CronJob, a star with a step restricts the day, and then either day field may match.
        for position, every in ((2, "1-31"), (4, "0-6")):
            fields[position] = re.sub(r"^\*(?=/(?!1$))", every, fields[position])
        # A CronJob's week ends on Saturday, whereas cronsim's has a second Sunday.
        fields[4] = re.sub(r"(^|,)([0-6]|[A-Za-z]{3})/", r"\1\2-6/", fields[4])
        cron = cls(" ".join(fields), zone)
        try:
            first = next(cron.after(_ANY_TIME), None)
        except CronSimError as error:
            raise ValueError(f"has a {str(error).lower()} field") from None
        if first is None:
            raise ValueError("never comes")
        return cron

    def after(self, start: datetime) -> Iterator[datetime]:
        """The later ticks, in UTC. Two times that daylight saving skips can make a single tick."""
        for local in CronSim(self.fields, start.astimezone(self.zone)):
            if (time := local.astimezone(UTC)) > start:
                yield (start := time)

    def between(self, start: datetime, end: datetime) -> Iterator[datetime]:
        """The ticks after `start`, up to and including `end`."""
        for time in self.after(start):
            if time > end:
                return
            yield time

    def latest(self, start: datetime, end: datetime) -> datetime | None:
        """The last tick in that range. This looks back in steps, as `start` may be years ago."""
        span, since = timedelta(minutes=1), end
        while since > start:
            since = end - min(span, end - start)
            if found := max(self.between(since, end), default=None):
                return found
            span *= 4
        return None
