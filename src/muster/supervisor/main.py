"""The supervisor's main loop, which feeds signals and orders to the rules in `attempts.py`."""

from __future__ import annotations

import os
import signal
import sys
import time
import traceback
from collections import deque
from contextlib import suppress

from .attempts import Attempts
from .channel import Channel
from .command import Command, exit_code
from .jax_preemption import JaxPreemption
from .options import Options, parse
from .progress import Progress
from .signs_of_life import SignsOfLife
from .stack_requests import StackRequests
from .uncaught_exceptions import UncaughtExceptions
from .wakeup import Wakeup

# An image's STOPSIGNAL is nearly always one of these.
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT)
_OTHER_SIGNALS = (signal.SIGHUP, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGWINCH)
_LAST_KILL_SECONDS = 1
_LAST_REPORT_SECONDS = 1


def prepare(arguments: list[str]) -> Supervisor:
    """If this fails, the command has not been run."""
    return Supervisor(parse(arguments, os.path.dirname(sys.argv[0])))


class Supervisor:
    def __init__(self, options: Options) -> None:
        self._wakeup = Wakeup()
        self._progress = Progress(options, self._wakeup.set)
        self._command = Command(options, self._progress)
        self._attempts = Attempts(options, self._command, self._wakeup.set)
        self._channel = Channel(options.url, options.token_file, self._wakeup.set)
        self._channel.sources.append(self._progress.fields)
        self._progress.on_news = self._channel.send_now
        self._watch_for_hangs(options)
        self._signals: deque[int] = deque()
        signal.set_wakeup_fd(self._wakeup.sink, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # The command takes over the terminal.
        for number in (*_STOP_SIGNALS, *_OTHER_SIGNALS):
            signal.signal(number, lambda received, _: self._signals.append(received))

    def _watch_for_hangs(self, options: Options) -> None:
        command, channel = self._command, self._channel
        signs_of_life = SignsOfLife(self._progress)
        stack_requests = StackRequests(command.pythons, channel.send_now)
        self._uncaught_exceptions = UncaughtExceptions(options, command.pythons, command.output.say)
        self._jax = JaxPreemption(lambda: command.has_grace, self._wakeup.set)
        command.output.observers += [signs_of_life.observe, self._jax.observe]
        channel.sources += [signs_of_life.fields, stack_requests.fields]
        channel.on_stack_request = stack_requests.begin

    def run(self) -> int:
        """Return the container's exit code."""
        try:
            self._supervise()
            self._clear_up()
            code = self._attempts.end()
            if self._progress.fields() and not self._attempts.has_left_progress:
                self._channel.send_last(_LAST_REPORT_SECONDS)
            return code
        except Exception:
            with suppress(Exception):
                print("muster: the supervisor failed, and takes no more orders", file=sys.stderr)
                traceback.print_exc()
            return self._see_command_out()

    def _supervise(self) -> None:
        self._attempts.begin()
        self._channel.start(self._attempts.report)
        self._uncaught_exceptions.start()
        while self._attempts.step(self._channel.order):
            if self._attempts.may_report:
                self._channel.publish(self._attempts.report)
            self._jax.advance(bool(self._channel.order and self._channel.order.after_failure))
            self._progress.look()
            seconds = self._progress.seconds_to_wait(at_most=self._attempts.seconds_to_wait())
            self._wakeup.wait(0 if self._signals else seconds)
            while self._signals:
                if (number := self._signals.popleft()) in _STOP_SIGNALS:
                    self._attempts.terminate(number)
                else:
                    self._command.processes.signal_command(number)

    def _clear_up(self) -> None:
        """Kill what the command left behind, and relay the last of the output."""
        deadline = time.monotonic() + _LAST_KILL_SECONDS
        while not self._command.processes.kill_all() and time.monotonic() < deadline:
            self._wakeup.wait(0.01)
        self._command.output.drain()
        self._command.pythons.remove_hook()

    def _see_command_out(self) -> int:
        """After a fault of our own, the command still runs to its end and gives the result."""
        processes = self._command.processes
        while processes.reap() and processes.command_runs:
            while self._signals:
                processes.signal_command(self._signals.popleft())
            self._wakeup.wait(1)
        with suppress(Exception):
            self._clear_up()
        code = 128 if processes.status is None else exit_code(processes.status)
        return code or (128 + signal.SIGTERM if self._command.is_ordered_to_stop else 0)
