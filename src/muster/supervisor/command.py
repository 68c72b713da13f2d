"""One run of the user's command, from its start until its last process has gone."""

from __future__ import annotations

import os
import signal
import time

from . import inheritance
from .log_end import LogEnd
from .memory import MemoryKills
from .options import Options
from .output import Output
from .processes import Processes
from .progress import Progress
from .protocol import Exit, attempt_marker
from .pythons import Pythons
from .termination_log import TerminationLog

_KILLED = 128 + signal.SIGKILL


class Command:
    def __init__(self, options: Options, progress: Progress) -> None:
        self._options = options
        self._variables, ignored_signals = inheritance.recover()
        self.processes = Processes(ignored_signals)
        self.output = Output()
        self._log_end = LogEnd()
        self.output.observers.append(self._log_end.add)
        self.progress = progress
        self.output.observers.append(progress.lines.add)
        self.pythons = Pythons(options.state_folder)
        self.termination_log = TerminationLog(options.termination_log)
        self._memory_kills = MemoryKills()
        self.is_ordered_to_stop = False
        self._has_pods_signal = False
        self._kill_at: float | None = None
        self.exit: Exit | None = None
        self.may_lack_memory = False
        """True if the command was killed, and only the runtime can tell whether for memory."""

    def start(self, attempt: int) -> None:
        options, variables = self._options, dict(self._variables)
        self.exit, self._kill_at, self.is_ordered_to_stop = None, None, False
        if attempt != options.attempt:
            self.output.begin_attempt(attempt_marker(attempt))
            self._log_end.clear()
            self.termination_log.clear()
            if options.in_group and variables.get(b"MUSTER_ATTEMPT") == b"%d" % options.attempt:
                variables[b"MUSTER_ATTEMPT"] = b"%d" % attempt
        self._memory_kills.reset()
        self.progress.begin(attempt, variables)
        self.pythons.add_hook(variables)
        try:
            self.processes.start(options.command, variables, self.output.stdout, self.output.stderr)
        except OSError as error:
            program, why = options.command[0].decode(errors="replace"), error.strerror
            if isinstance(error, FileNotFoundError) and os.sep not in program:
                why = "executable file not found in $PATH"
            self.exit = Exit(128, time.time(), "StartError", message=f'exec: "{program}": {why}')

    def stop(self) -> None:
        """Carry out an order to stop."""
        if self.processes.command_runs and not self.is_ordered_to_stop:
            self.is_ordered_to_stop = True
            self._signal(signal.SIGTERM)

    def pass_on_stop_signal(self, number: int) -> None:
        """A second signal could interrupt the handler of the first, in the middle of a save."""
        if self.processes.command_runs and not self.is_ordered_to_stop:
            self._has_pods_signal = True
            self._signal(number)

    def _signal(self, number: int) -> None:
        self._kill_at = self._kill_at or time.monotonic() + self._options.grace_seconds
        self.processes.signal_command(number)

    @property
    def has_grace(self) -> bool:
        """True from a stop signal until the end of the grace period."""
        return self._kill_at is not None and time.monotonic() < self._kill_at

    def advance(self) -> bool:
        """Note an exit, and send the signals that are due. Return True once no process is left."""
        has_children = self.processes.reap()
        has_grace = self.has_grace
        if self.processes.command_runs:
            # If the pod itself is being stopped, the kubelet knows best how long it may take.
            if self.is_ordered_to_stop and not has_grace:
                self.processes.signal_command(signal.SIGKILL)
            return False
        self.note_exit()
        # A container's processes die with its first. But as process 1, a shell that wraps the real
        # program would have survived SIGTERM, so its children get the rest of the grace period.
        if has_children and has_grace and self.processes.status == -signal.SIGTERM:
            self.processes.terminate_orphans()
            return False
        return self.processes.kill_all()

    def note_exit(self) -> None:
        status = self.processes.status
        if self.exit or status is None:
            return
        code, now = exit_code(status), time.time()
        lacked_memory = self._memory_kills.happened() if code else False
        is_ordered = self.is_ordered_to_stop
        self.may_lack_memory = lacked_memory is None and code == _KILLED and not is_ordered
        reason = "OOMKilled" if lacked_memory else "Error" if code else "Completed"
        self.output.drain()
        self.progress.look(is_last=True)
        message = self.termination_log.read()
        if code and not message and self._options.falls_back_to_log:
            message = self._log_end.tail()
        # The operator of a wide job would otherwise get thousands of logs that it has no use for.
        log = self._log_end.for_report() if code or is_ordered else ()
        if is_ordered and not any("Traceback" in text for _, text in log):
            log = ()
        if self._options.in_group and (code or is_ordered):
            self.output.end_lines()  # The log is saved while the container still runs.
        text = message.decode(errors="replace")
        self.exit = Exit(code, now, reason, is_ordered, text, self._has_pods_signal, log)


def exit_code(status: int) -> int:
    return status if status >= 0 else 128 - status
