"""One supervised container: a played supervisor, and the time that its command takes to end."""

from msgspec import structs

from muster.api.progress_sample import Sample
from tests.simulation.kubelet import UNFINISHED, program_of
from tests.simulation.supervised.invariants import Run
from tests.support.supervisors import PlayedSupervisor


class Container:
    def __init__(self, pod, timeline, node):
        """`node` is told of each command that starts, each new report, and the container's end."""
        self.pod, self.order, self.run = pod, None, None
        self.began, self.ended = timeline.timestamp(), None
        self._timeline, self._node = timeline, node
        self._supervisor = PlayedSupervisor.of(pod, self._now())
        self._has_leftovers = False
        """The command has failed, and the processes that it left behind are being stopped."""
        self._reported = None

    @property
    def is_alive(self):
        return self.ended is None

    @property
    def is_at_work(self):
        return self.is_alive and self._supervisor.is_running and not self._supervisor.is_stopping

    @property
    def is_signalled(self):
        return self._supervisor.is_signalled

    @property
    def ending(self):
        return self._supervisor.ending

    @property
    def report(self):
        report = self._supervisor.report
        return structs.replace(report, state="stopping") if self._has_leftovers else report

    @property
    def progress(self):
        """Each command takes two steps a second, and begins again from the first."""
        report = self._supervisor.report
        if report.started_at is None:
            return None
        time = report.exit.time if report.exit else self._now()
        step = int(2 * (time - report.started_at)) + 1
        return Sample(report.attempt, report.started_at, step, time, step, 100, pace=0.5, origin=0)

    def is_on_ready_node(self):
        return self._node.is_ready(self.pod)

    def receive(self, order):
        self.order = order
        self._node.note(self.pod, f"is told to {order.verb} attempt {order.attempt}")
        if not self._has_leftovers:
            self._supervisor.hear(order, self._now())
            self.go_on()

    def signal(self):
        self._supervisor.signal(self._now())
        self.go_on()

    def exit(self, code, message=""):
        """The command exits by itself."""
        self.run.has_failed = code != 0
        self.run.has_finished_its_work = code == 0 and message != UNFINISHED
        self._supervisor.command_exits(code, self._now(), log=message)
        if self._supervisor.ending is None:
            self._has_leftovers = True
            self._timeline.call_later(program_of(self.pod).stop_seconds / 2, self._leftovers_die)
        self.go_on()

    def end_at_once(self):
        self.signal()
        self._obey_sigterm(self.run, 143)

    def go_on(self):
        """Do what follows from the supervisor's state."""
        supervisor, run = self._supervisor, self.run
        if not self.is_alive:
            return
        if run and not supervisor.is_running:
            run.is_alive = self._has_leftovers and supervisor.ending is None
        if supervisor.is_running and not (run and run.attempt == supervisor.report.attempt):
            run = self.run = Run(self.pod, supervisor.report.attempt)
            self._node.command_starts(self)
        if supervisor.is_stopping and not run.was_told_to_stop:
            run.was_told_to_stop, program = True, program_of(self.pod)
            code = 0 if program.saves_work else 143
            seconds = self._timeline.about(program.stop_seconds, str(run))
            self._timeline.call_later(seconds, self._obey_sigterm, run, code)
        if supervisor.ending:
            self.ended = self._timeline.timestamp()
            self._node.container_ends(self)
        elif self.report != self._reported:
            self._reported = self.report
            self._node.reports(self)
            if supervisor.gives_up_at:
                self._timeline.call_later(supervisor.gives_up_at - self._now() + 0.1, self._give_up)

    def _obey_sigterm(self, run, code):
        if run is self.run and self._supervisor.is_running:
            self._supervisor.command_exits(code, self._now(), log=UNFINISHED)
            self.go_on()

    def _leftovers_die(self):
        self._has_leftovers = False
        if self.order:
            self._supervisor.hear(self.order, self._now())
        self.go_on()

    def _give_up(self):
        self._supervisor.pass_time(self._now())
        self.go_on()

    def _now(self):
        return self._timeline.now().timestamp()
