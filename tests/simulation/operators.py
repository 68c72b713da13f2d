"""A leader and a standby: the production control loop, on a wire to the store."""

import asyncio
from collections import Counter, deque
from datetime import timedelta

from muster.api.settings import Settings
from muster.controller.operator import Operator
from muster.controller.options import Options
from tests.simulation.wire import Wire
from tests.support.memory_api import client_on

TAKEOVER_SECONDS = 0.5
# A wake-up that is missed must show as a job that is stuck.
NO_RESYNC = 10**9
SETTINGS = Settings(supervisor_url="http://muster", supervisor_files=(("start.sh", ""),))


class OperatorProcess:
    def __init__(self, wire, kinds, clock):
        self.wire = wire
        options = Options(SETTINGS, kinds=kinds, resync_seconds=NO_RESYNC)
        self.operator, self._clock = Operator(client_on(wire), options, clock), clock
        self.died = asyncio.get_running_loop().create_future()
        self._tasks = [asyncio.create_task(self.operator.watch())]

    def lead(self):
        if not self.wire.dead:
            self.operator.supervisors.listening_since = self._clock()
            self._tasks.append(asyncio.create_task(self.operator.work()))

    def kill(self):
        self.wire.dead = True
        self.died.cancel()
        for task in self._tasks:
            if not task.cancel():
                task.result()


class Operators:
    def __init__(self, timeline, store, kinds, faults, delays):
        self.tally = Counter()
        self.last_write = 0, None
        """The time and request of the latest write, even if it changed nothing."""
        self.skew = 0
        """How many seconds their clocks are ahead of the cluster's."""
        self.faults = deque(each for gap, fault in faults for each in [*[None] * gap, fault])
        """The fault, or None, for each of the next writes."""
        self.failing_reads = 0
        self._timeline = timeline
        self._store = store
        self._kinds = kinds
        self._delays = iter(delays)
        self.leader, self.standby = self._start(), self._start()
        self.leader.lead()

    def crash(self, seconds=TAKEOVER_SECONDS, cold=False):
        """Kill the leader. After a delay the standby leads, or a new operator does if `cold`."""
        self.tally["crashes"] += 1
        self.leader.kill()
        if cold:
            self.standby.kill()
        self.leader, self.standby = self._start() if cold else self.standby, self._start()
        self._timeline.call_later(seconds, self.leader.lead)

    def _start(self):
        self.tally["operators"] += 1
        name = self.tally["operators"]
        wire = Wire(self._timeline, self._store, name, self._next_fault, self.crash)
        wire.delays = dict(
            zip(("Pod", *self._kinds, "Service"), next(self._delays, ()), strict=False)
        )
        return OperatorProcess(wire, self._kinds, self._now)

    def _now(self):
        return self._timeline.now() + timedelta(seconds=self.skew)

    def _next_fault(self, request):
        fault = None
        self.tally["requests"] += 1
        if request[0] != "GET":
            self.tally["writes"] += 1
            self.last_write = self._timeline.time(), request
            fault = self.faults.popleft() if self.faults else None
        elif self.failing_reads:
            self.failing_reads -= 1
            fault = "refused"
        self.tally["faulty requests"] += fault is not None
        return fault
