"""The supervisor's rules: when it starts and stops the command, and when the container ends.

running  -> stopping   the command has exited, or a `stop` order has come
stopping -> stopped    no process of the attempt is left
stopped  -> running    a `run` order has come for a later attempt, and its peers resolve
"""

from __future__ import annotations

import time
from typing import Callable

from .command import Command
from .options import Options
from .peers import PeerWait
from .protocol import (
    EXIT,
    FAREWELL_HEADER,
    RUN,
    RUNNING,
    STOP,
    STOPPED,
    STOPPING,
    Order,
    Report,
    farewell,
)
from .saved_state import SavedState

_TERMINATED = 143
# No signal tells us when a process that is not our child has died.
_CHECK_SECONDS = 0.02


class Attempts:
    def __init__(self, options: Options, command: Command, wake: Callable[[], None]) -> None:
        self._options = options
        self._command = command
        self._wake = wake
        self._saved = SavedState(options.state_folder, options.token_file)
        self._order: Order | None = None
        self._told_to_stop = -1
        """The highest attempt that a `stop` order has named."""
        self._peer_wait: PeerWait | None = None
        self._give_up_at: float | None = None
        self._is_terminating = False
        self._is_late = False
        self.report = Report(options.attempt, RUNNING)
        self.has_left_progress = False
        """True if the termination message has the last progress."""

    def begin(self) -> None:
        saved = None if self._options.in_group else self._saved.load()
        if saved and saved.state != RUNNING:
            self.report, self._told_to_stop = saved._replace(state=STOPPED), saved.attempt
        else:
            self._start(saved.attempt if saved else self._options.attempt)

    @property
    def may_report(self) -> bool:
        """An exit after the pod's own SIGTERM is not reported: only the kubelet knows its cause."""
        return not self._is_terminating

    def terminate(self, number: int) -> None:
        """The kubelet is stopping the container. From now on, orders do not matter."""
        self._is_terminating = True
        self._command.pass_on_stop_signal(number)

    def step(self, order: Order | None) -> bool:
        """Do all that is due. Return False when the container should end."""
        # This comes first, so that an exit just before a `stop` order does not count as ordered.
        is_clear = self.report.state == STOPPED or self._command.advance()
        if order and order is not self._order and not self._is_terminating:
            self._accept(order)
        if self.report.state != STOPPED and self._command.exit:
            self.report = self.report._replace(state=STOPPING, exit=self._command.exit)
        if self._should_end(is_clear):
            return False
        if self.report.exit and not self._is_terminating:
            self._is_late = True
            self._give_up_at = self._give_up_at or time.monotonic() + self._options.patience_seconds
        if is_clear:
            self._confirm_stop()
            self._start_if_ordered()
        return True

    def seconds_to_wait(self) -> float | None:
        """How long `step` need not be called for, unless a signal or an order comes."""
        if self.report.state == RUNNING:
            return 0 if self._command.exit else None
        if self.report.state == STOPPING or (self._is_told_to_run and not self._peer_wait):
            return _CHECK_SECONDS
        times = [self._peer_wait.deadline] if self._peer_wait else []
        if self._give_up_at and not self._is_answered:
            times.append(self._give_up_at)
        return min(times) - time.monotonic() if times else None

    def end(self) -> int:
        """Write the termination message if it needs our line, and return the container's code."""
        report, own = self.report, self._options.attempt
        end = report.exit or self._command.exit
        code = end.code if end and (end.code or not end.ordered) else _TERMINATED
        if self._command.may_lack_memory:
            report = report._replace(exit=None)  # The runtime's own reason must count.
        is_plain = report.exit is None or report.exit.reason in ("Completed", "Error")
        message = self.report.exit.message if self.report.exit else ""
        would_mislead = not is_plain or self._is_late or message.startswith(FAREWELL_HEADER)
        # The status has only whole seconds, and a peer may have failed just before this success.
        needs_exact_time = code == 0 and self._options.in_group and not message
        progress = self._command.progress.fields() if code == 0 and not message else {}
        self.has_left_progress = bool(progress)
        has_news = would_mislead or needs_exact_time or self.has_left_progress
        if has_news or report.attempt != own or self._told_to_stop >= own:
            self._command.termination_log.write(farewell(report, progress), message)
        if code == 0:
            self._saved.remove()
        return code

    @property
    def _is_answered(self) -> bool:
        """True once the operator has told us to stop this attempt, or to run a later one."""
        return self._told_to_stop >= self.report.attempt or self._is_told_to_run

    @property
    def _is_told_to_run(self) -> bool:
        order = self._order
        return order is not None and order.verb == RUN and order.attempt > self.report.attempt

    def _accept(self, order: Order) -> None:
        if order.verb != EXIT and order.attempt < self.report.attempt:
            return
        self._order = order
        if self._peer_wait:
            self._peer_wait.cancel()
            self._peer_wait = None
        if order.verb == STOP and not self._has_ended_by_itself:
            self._told_to_stop = max(self._told_to_stop, order.attempt)
            if self.report.state == RUNNING:
                self.report = self.report._replace(state=STOPPING)
                self._command.stop()
            self._save(Report(self._told_to_stop, STOPPED))

    @property
    def _has_ended_by_itself(self) -> bool:
        """True after an exit that ends the container, as it would without a supervisor."""
        end = self._command.exit
        if end is None or end.ordered:
            return False
        return end.code == 0 or not self._options.in_group or self._command.may_lack_memory

    def _should_end(self, is_clear: bool) -> bool:
        if self._command.processes.command_runs:
            return False
        if self._is_terminating:
            return is_clear
        if self._has_ended_by_itself:
            return True
        if self._order and self._order.verb == EXIT:
            return is_clear or not self._command.has_grace
        is_overdue = self._give_up_at is not None and time.monotonic() >= self._give_up_at
        return is_overdue and not self._is_answered

    def _confirm_stop(self) -> None:
        before = self.report
        if self._told_to_stop > before.attempt:
            self.report = Report(self._told_to_stop, STOPPED)
        else:
            self.report = before._replace(state=STOPPED)
        if self.report != before:
            self._save(self.report)

    def _start_if_ordered(self) -> None:
        order = self._order
        if order and self._is_told_to_run:
            # An MPI launcher that was slower to stop may have started a process here since then.
            if not (self._peer_wait or self._command.processes.kill_all()):
                return
            seconds = self._options.patience_seconds
            self._peer_wait = self._peer_wait or PeerWait(order.peers, seconds, self._wake)
            if self._peer_wait.is_over:
                self._save(Report(order.attempt, RUNNING))
                self._start(order.attempt)

    def _start(self, attempt: int) -> None:
        self._peer_wait, self._give_up_at, self._is_late = None, None, False
        self.report = Report(attempt, RUNNING, time.time())
        self._command.start(attempt)

    def _save(self, report: Report) -> None:
        if not self._options.in_group:  # In Group scope, the kubelet restarts no container.
            self._saved.save(report)
