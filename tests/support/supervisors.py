"""A supervisor that runs no process. Whoever plays it carries its reports and orders."""

from typing import NamedTuple

import msgspec

from muster.api import labels
from muster.api.supervision import Exit, Farewell, Report

PATIENCE_SECONDS = 60


class Ending(NamedTuple):
    """How the supervisor's container ends."""

    code: int
    message: str


def is_supervised(pod):
    return labels.SUPERVISED in pod["metadata"].get("annotations", {})


def farewell(rest="", **fields):
    """Return a termination message that begins with the supervisor's own line."""
    return f"muster-supervisor: {msgspec.json.encode(Farewell(**fields)).decode()}\n{rest}"


class PlayedSupervisor:
    """Times are Unix times. After each call, `report` and `ending` show what has changed."""

    def __init__(self, attempt, in_group, now):
        self.report = Report(attempt, "running", now)
        self.order = None
        self.ending = None
        """This is set once the container has ended."""
        self.attempts_run = [attempt]
        self.is_signalled = False
        """The pod has had SIGTERM."""
        self._own_attempt, self._in_group = attempt, in_group
        self._last_exit = None
        self._was_told_to_stop = False

    @classmethod
    def of(cls, pod, now):
        commands = (each.get("command", ()) for each in pod["spec"]["containers"])
        attempt = int(pod["metadata"]["annotations"].get(labels.ATTEMPT, 0))
        return cls(attempt, any("--scope=Group" in each for each in commands), now)

    @property
    def is_running(self):
        """True while the command runs, even if it has been told to stop."""
        return self.ending is None and self.report.state != "stopped"

    @property
    def is_stopping(self):
        """True if the command has had SIGTERM. The player says when it exits, and how."""
        return self.is_running and (self.report.state == "stopping" or self.is_signalled)

    @property
    def gives_up_at(self):
        """When the container ends, if the command has failed and no order to stop comes."""
        waits = not (self.ending or self.is_running or self._was_told_to_stop)
        return self._last_exit.time + PATIENCE_SECONDS if waits else None

    def hear(self, order, now):
        if self.ending or self.is_signalled:
            return
        self.order, attempt = order, self.report.attempt
        if order.verb == "exit" and not self.is_running:
            self._end(now)
        elif order.verb == "run" and order.attempt > attempt and not self.is_running:
            self.report, self._was_told_to_stop = Report(order.attempt, "running", now), False
            self.attempts_run.append(order.attempt)
        elif order.verb == "stop" and order.attempt >= attempt:
            self._was_told_to_stop = True
            if self.is_running:
                self.report = msgspec.structs.replace(self.report, state="stopping")
            elif order.attempt > attempt:
                self.report = Report(order.attempt, "stopped")

    def command_exits(self, code, now, reason=None, log=""):
        assert self.is_running
        ordered, report = self.report.state == "stopping", self.report
        reason, signalled = reason or ("Error" if code else "Completed"), self.is_signalled
        self._last_exit = Exit(code, now, reason, ordered, log, signalled and not ordered)
        final = Report(report.attempt, "stopped", report.started_at, self._last_exit)
        told_to_exit = self.order is not None and self.order.verb == "exit"
        if self.is_signalled or told_to_exit or not (ordered or (code and self._in_group)):
            self._end(now, final)
        else:
            self.report = final
            if self.order:
                self.hear(self.order, now)

    def signal(self, now):
        """The kubelet sends SIGTERM."""
        self.is_signalled = True
        if not (self.is_running or self.ending):
            self._end(now)

    def pass_time(self, now):
        if self.gives_up_at is not None and self.gives_up_at <= now:
            self._end(now)

    def _end(self, now, report=None):
        report, last = report or self.report, self._last_exit
        is_plain = last.reason in ("Completed", "Error") and not last.ordered
        message = last.message
        needs_exact_time = self._in_group and not (last.code or message)
        if needs_exact_time or not (
            is_plain and last.time == now and report.attempt == self._own_attempt
        ):
            brief = report.exit and msgspec.structs.replace(report.exit, message="")
            message = farewell(message, report=msgspec.structs.replace(report, exit=brief))
        self.ending = Ending(last.code or (143 if last.ordered else 0), message)
