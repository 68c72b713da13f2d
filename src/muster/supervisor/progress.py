"""Following the command's progress, from the first source that it offers.

The sources are `progressPattern`, Kubeflow's progress protocol, and a tqdm bar.
"""

from __future__ import annotations

import os
import threading
import time
from itertools import islice
from typing import Any, Callable, Iterator

from .options import Options
from .progress_bar import Bars
from .progress_lines import REDRAW, LineSampler
from .progress_pattern import Pattern, PatternError
from .progress_run import Reading, Run
from .progress_server import Server

_SECONDS_BETWEEN_LOOKS = 0.5
_LONGEST_PAUSE = 10
_MOST_CORE_SHARE = 0.002
_MOST_BAR_LINES = 64


class Progress:
    """Only the main thread may call `begin` and `look`, because they run the pattern."""

    def __init__(self, options: Options, wake: Callable[[], None]) -> None:
        self.on_news: Callable[[], None] = lambda: None
        """This is called for news that should not wait for the operator's next poll."""
        self.lines = LineSampler(wake)
        self._pattern = Pattern(options.progress_pattern) if options.progress_pattern else None
        self._problem = ""
        self._bars = Bars()
        folder = os.path.dirname(options.token_file)
        self._server = None if self._pattern else Server(self._posted, folder)
        self._has_posts = False
        self._run = Run(0)
        self._changing = threading.Lock()
        self._next_look = 0.0
        self._last_step_time = time.monotonic()
        self._reading_since: float | None = None
        self.may_have_matched = False
        """False while the pattern is known to have matched no line of this run."""

    def begin(self, attempt: int, variables: dict[bytes, bytes]) -> None:
        """Call this before the command starts. It adds the server's variables."""
        with self._changing:
            self._run, self._bars, self._has_posts = Run(attempt), Bars(), False
        self._next_look, self._last_step_time = 0, time.monotonic()
        self.may_have_matched = False
        if self._server:
            self._server.announce(variables)
        try:
            self.lines.begin(self._pattern.compile() if self._pattern else REDRAW)
        except PatternError as error:
            self._give_up(error)

    @property
    def last_step_time(self) -> float | None:
        """The monotonic time of the last new step, or else of the command's start.

        It is None unless a pattern is in use. Any output is then a sign of life.
        """
        if not self._pattern or self._problem:
            return None
        # A step may be among the lines that wait for the next look, so their wait does not count.
        waiting, reading = self.lines.waiting_since, self._reading_since
        now = time.monotonic()
        return min(self._last_step_time + now - (reading or waiting or now), now)

    def fields(self) -> dict[str, Any]:
        """What to add to a report."""
        with self._changing:
            sample = self._run.as_json(self._problem)
        return {"progress": sample} if sample else {}

    def seconds_to_wait(self, at_most: float | None) -> float | None:
        """How long `look` need not be called for, unless the sampler wakes the main thread."""
        if not self.lines.has_lines:
            return at_most
        seconds = self._next_look - time.monotonic()
        return seconds if at_most is None else min(seconds, at_most)

    def look(self, is_last: bool = False) -> None:
        """Read the latest lines. The more that costs, the longer it is until the next look."""
        if not self.lines.has_lines or (time.monotonic() < self._next_look and not is_last):
            return
        began = time.thread_time()
        self._reading_since = self.lines.waiting_since
        lines, has_skipped = self.lines.take()
        if self._pattern:
            self._match(self._pattern, lines, has_skipped)
        else:
            latest = list(islice(lines, _MOST_BAR_LINES))[::-1]
            self._add([(at, found) for at, line in latest if (found := self._bars.read(line))])
        self._reading_since = None
        pause = (time.thread_time() - began) / _MOST_CORE_SHARE
        self._next_look = time.monotonic() + min(max(pause, _SECONDS_BETWEEN_LOOKS), _LONGEST_PAUSE)

    def _match(
        self, pattern: Pattern, lines: Iterator[tuple[float, str]], has_skipped: bool
    ) -> None:
        try:
            readings, has_read_all = pattern.read(lines)
        except PatternError as error:
            self._give_up(error)
            return
        self._add(readings)
        has_unread = has_skipped or not has_read_all
        self.may_have_matched |= has_unread or bool(readings)
        if has_unread:
            self._last_step_time = time.monotonic()  # A step may be among the unread lines.

    def _give_up(self, error: PatternError) -> None:
        self._problem = str(error)
        self.lines.stop()
        self.on_news()

    def _posted(self, reading: Reading) -> None:
        """A program that posts its progress often draws a bar too."""
        with self._changing:
            if not self._has_posts:
                self._has_posts = True
                self._run.forget_source()
        self.lines.stop()
        self._add([(time.monotonic(), reading)], is_post=True)

    def _add(self, readings: list[tuple[float, Reading]], is_post: bool = False) -> None:
        with self._changing:
            run = self._run
            before = run.has_begun, run.has_diverged
            for at, reading in readings if is_post or not self._has_posts else ():
                if run.add(reading, at):
                    self._last_step_time = max(at, self._last_step_time)
            is_urgent = before != (run.has_begun, run.has_diverged)
        if is_urgent:
            self.on_news()
