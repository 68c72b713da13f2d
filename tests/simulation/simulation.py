"""One story from start to end: faults and meddling, then calm, until nothing more happens."""

import asyncio
import math
from dataclasses import dataclass, replace
from unittest import mock

import structlog

from muster.kinds.registry import KINDS
from muster.plan.failures.disruptions import EVENT_LIFETIME
from tests.simulation import steps
from tests.simulation.invariants import Auditor, BrokenInvariantError, require
from tests.simulation.kubelet import Nodes
from tests.simulation.operators import Operators
from tests.simulation.transcript import transcript
from tests.support.store import Store, name_of, owner_of
from tests.support.timeline import Timeline

# The faults go on for this long after the last step, which is also the longest that a watch lags.
AFTERMATH_SECONDS = 40
# This is longer than any delay before a retry.
QUIET_SECONDS = 400
AUDIT_SECONDS = 5
MOST_REQUESTS = 10_000


@dataclass(frozen=True)
class Story:
    manifests: list
    steps: list = ()
    """Each is the seconds to wait first, the name of a function in `steps`, and its arguments."""
    faults: list = ()
    """Each is a number of writes that go well, and what becomes of the next."""
    delays: list = ()
    """For the leader, the standby and each operator after them: how many seconds its watches are
    always behind. The order is pods, the story's kinds by name, and Services."""
    seed: int = 0

    def undisturbed(self):
        return replace(self, steps=(), faults=(), delays=())


class Simulation:
    def __init__(self, story, log, nodes=Nodes, auditor=Auditor):
        self.log, self.exceptions = log, []
        self.story = story
        self.timeline = Timeline(story.seed)
        self.timeline.set_exception_handler(lambda _, context: self.exceptions.append(context))
        self.store = Store("sim", self.timeline.now, self.timeline.time)
        self.store.listeners.append(self._collect_garbage_soon)
        self.nodes = nodes(self.timeline, self.store)
        jumps = sum(each[2] for each in story.steps if each[1] == "jump_clocks")
        self.auditor = auditor(events_expire=jumps >= EVENT_LIFETIME.total_seconds())
        templates = (job for each in story.manifests for job in _templates(each))
        self.kinds = tuple(sorted({each["kind"] for each in [*story.manifests, *templates]}))
        self.operators = None

    def _collect_garbage_soon(self, change):
        if not change.new or (not change.old and owner_of(change.new)):
            self.timeline.call_later(self.timeline.about(1, "collect"), self.store.collect_garbage)

    async def run(self):
        story = self.story
        self.operators = Operators(
            self.timeline, self.store, self.kinds, story.faults, story.delays
        )
        await asyncio.sleep(1)  # So that the jobs come by watch, and not in the first list.
        for manifest in story.manifests:
            self.store.create("user", manifest)
        for seconds, step, *arguments in story.steps:
            await self._pass_time(seconds)
            self.take_step(step, *arguments)
        await self._pass_time(AFTERMATH_SECONDS)

        self._calm_down()
        await self._wait_for_the_writes_to_stop()
        self.auditor.check_the_end(self.store)
        await self._ask_a_new_operator()

    def transcript(self):
        return transcript(self.store.history)

    def take_step(self, name, *arguments):
        getattr(steps, name)(self, *arguments)

    def _calm_down(self):
        self.operators.faults.clear()
        self.operators.failing_reads = self.operators.skew = 0
        self.nodes.set_ready("b", True)
        for schedule in self.store.list("ScheduledJob"):
            steps.set_suspended(self, schedule, True)
        for job in self.store.list(*KINDS):
            steps.set_suspended(self, job, False)

    async def _wait_for_the_writes_to_stop(self):
        calm_since = self.timeline.time()
        while self.timeline.time() < max(calm_since, self.operators.last_write[0]) + QUIET_SECONDS:
            await self._pass_time(AUDIT_SECONDS)

    async def _ask_a_new_operator(self):
        """A new operator must find nothing to do, except to reword why a job waits."""
        before = len(self.store.history)
        self.operators.crash(cold=True)
        await self._pass_time(5)
        for change in self.store.history[before:]:
            waits = change.latest.get("status", {}).get("reason") == "WaitingForDependency"
            require(waits, "work left undone", f"{change.kind} {name_of(change.latest)}")

    async def _pass_time(self, seconds):
        for done in range(math.ceil(seconds / AUDIT_SECONDS)):
            await asyncio.sleep(min(seconds - done * AUDIT_SECONDS, AUDIT_SECONDS))
            self.exceptions += [entry for entry in self.log if entry["log_level"] == "error"]
            for context in self.exceptions:
                if isinstance(context.get("exception"), BrokenInvariantError):
                    raise context["exception"]
            require(not self.exceptions, "exception", self.exceptions[:1])
            self.auditor.go_through(self.store.history)
            few = self.operators.tally["requests"] < MOST_REQUESTS
            require(few, "endless requests", f"the latest write is {self.operators.last_write}")


def simulate(story, simulation=Simulation):
    """Raises `BrokenInvariantError`, with the store's history in a note."""
    with structlog.testing.capture_logs([structlog.processors.format_exc_info]) as log:
        sim = simulation(story, log)
        with (
            mock.patch("time.monotonic", sim.timeline.time),
            mock.patch("random.uniform", lambda low, high: low),
            asyncio.Runner(loop_factory=lambda: sim.timeline) as runner,
        ):
            try:
                runner.run(sim.run())
            except BrokenInvariantError as error:
                error.add_note(sim.transcript())
                raise
    return sim


def _templates(manifest):
    spec = manifest["spec"]
    return [spec["jobTemplate"]] if "jobTemplate" in spec else spec.get("jobTemplates", [])
