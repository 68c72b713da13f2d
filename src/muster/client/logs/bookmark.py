"""Finding the place where we stopped reading a log, when we have to request it again.

The log API has no offsets. `sinceTime` is rounded down to a second, and several lines can have the
same timestamp. So a place is a timestamp, and the number of lines that were read with it.
"""

from muster.kube.logs import timestamp_of

# Standard output and standard error are stamped separately, so neighbours can be out of order.
NEIGHBOURS = 64


class Bookmark:
    def __init__(self) -> None:
        self.timestamp = ""
        """The timestamp of the last line that was read."""
        self.count = 0
        """How many lines were read with that timestamp, including later lines that have none."""
        self.newest = ""
        """The latest timestamp among the lines that were read last."""

    def advance(self, lines: list[bytes]) -> None:
        """Move past lines that have now been read."""
        last = next(filter(None, map(timestamp_of, reversed(lines))), self.timestamp)
        earlier = (
            n for n, line in enumerate(reversed(lines)) if timestamp_of(line) not in ("", last)
        )
        count = next(earlier, len(lines))
        self.count = count + (self.count if count == len(lines) and last == self.timestamp else 0)
        self.timestamp = last
        self.newest = max(self.newest, *map(timestamp_of, lines[-NEIGHBOURS:]))

    def start_at(self, timestamp: str) -> None:
        """Treat every line before this time as read."""
        self.timestamp, self.count, self.newest = timestamp, 0, timestamp


class Search:
    """Skips the lines at the start of one response that were read before."""

    def __init__(self, bookmark: Bookmark) -> None:
        self._timestamp, self._newest = bookmark.timestamp, bookmark.newest
        self._to_skip = bookmark.count
        self._over = False
        self.found = not bookmark.timestamp
        """True once the response has shown the bookmarked line, so nothing after it is missing."""

    def unread(self, lines: list[bytes]) -> list[bytes]:
        if self._over:
            return lines
        for position, line in enumerate(lines):
            if self._is_unread(timestamp_of(line)):
                self._over = True
                return lines[position:]
        return []

    def _is_unread(self, timestamp: str) -> bool:
        self.found = self.found or timestamp == self._timestamp
        if not self.found:
            return timestamp > self._newest
        if self._to_skip and timestamp in ("", self._timestamp):
            self._to_skip -= 1
            return False
        return True
