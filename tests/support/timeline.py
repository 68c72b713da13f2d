"""An event loop with no sockets, on which waiting takes no time."""

import asyncio
import zlib
from datetime import UTC, datetime, timedelta

# A schedule's first tick is five seconds away.
EPOCH = datetime(2030, 1, 1, 0, 0, 55, tzinfo=UTC)


class Timeline(asyncio.BaseEventLoop):
    def __init__(self, seed=0):
        super().__init__()
        self.seed = seed
        self.jumped = 0
        """Seconds that the time of day has gained, and that no timer has felt."""
        self._seconds = 0.0
        self._selector = self

    def time(self):
        return self._seconds

    def now(self):
        return EPOCH + timedelta(seconds=self._seconds + self.jumped)

    def timestamp(self, ahead=0):
        return f"{self.now() + timedelta(seconds=ahead):%Y-%m-%dT%H:%M:%SZ}"

    async def run_what_is_ready(self):
        """Let the other tasks run until each one waits for a timer or for an event."""
        while self._ready:  # noqa: ASYNC110, because asyncio has no event for being idle.
            await asyncio.sleep(0)

    def about(self, seconds, *what):
        """Between that long and twice that.

        It depends on what is waited for, and not on who asked first, so that the order in which
        Python goes through a set has no say in what happens next.
        """
        return seconds * (1 + zlib.crc32(repr((self.seed, self._seconds, what)).encode()) / 2**32)

    # What asyncio asks of an operating system.

    def select(self, timeout):
        assert timeout is not None, "everything waits for something else"
        self._seconds += timeout
        return []

    def _process_events(self, events):
        pass

    def _write_to_self(self):
        pass
